package dataproc.emulator.storage;

import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import org.apache.hadoop.fs.FSInputStream;
import org.apache.hadoop.fs.FileSystem.Statistics;

/** An object's bytes. The first read after a seek starts a new download. */
final class ObjectInput extends FSInputStream {
  private final Bucket bucket;
  private final String name;
  private final long length;
  private final Statistics statistics;
  private long position;
  private InputStream download;

  ObjectInput(Bucket bucket, String name, long length, Statistics statistics) {
    this.bucket = bucket;
    this.name = name;
    this.length = length;
    this.statistics = statistics;
  }

  @Override
  public long getPos() {
    return position;
  }

  @Override
  public void seek(long to) throws IOException {
    if (to != position) {
      close();
      position = to;
    }
  }

  @Override
  public boolean seekToNewSource(long to) {
    return false;
  }

  @Override
  public int available() {
    return (int) Math.max(0, Math.min(length - position, Integer.MAX_VALUE));
  }

  @Override
  public int read() throws IOException {
    var one = new byte[1];
    return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
  }

  @Override
  public int read(byte[] into, int offset, int wanted) throws IOException {
    if (position >= length) {
      return -1;
    }
    if (download == null) {
      download = bucket.read(name, position);
    }
    int count = download.read(into, offset, wanted);
    if (count < 0) {
      throw new EOFException(name + " changed while it was read");
    }
    position += count;
    statistics.incrementBytesRead(count);
    return count;
  }

  @Override
  public void close() throws IOException {
    if (download != null) {
      download.close();
      download = null;
    }
  }
}
