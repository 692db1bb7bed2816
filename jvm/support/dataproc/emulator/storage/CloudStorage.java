package dataproc.emulator.storage;

import java.io.IOException;
import java.net.URI;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.util.Progressable;

/** {@code gs://} */
public final class CloudStorage extends BucketFileSystem {
  @Override
  public void initialize(URI uri, Configuration conf) throws IOException {
    String name = uri.getAuthority();
    if (name == null) {
      throw new IllegalArgumentException("No bucket specified in GCS URI: " + uri);
    }
    mount(URI.create("gs://" + name), Bucket.named(conf, name), "/", conf);
  }

  @Override
  public FSDataOutputStream append(Path path, int bufferSize, Progressable progress)
      throws IOException {
    throw new IOException("Cloud Storage objects cannot be appended to.");
  }

  @Override
  boolean canReceive(Path directory) {
    return true;
  }
}
