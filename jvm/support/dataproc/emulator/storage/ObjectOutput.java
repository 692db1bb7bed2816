package dataproc.emulator.storage;

import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;

/** An object in the making. It gathers in a local file, and appears whole when it is closed. */
final class ObjectOutput extends BufferedOutputStream {
  private final Path staged;
  private final Bucket bucket;
  private final String name;
  private final boolean overwrite;

  ObjectOutput(Bucket bucket, String name, boolean overwrite) throws IOException {
    this(Files.createTempFile("upload", null), bucket, name, overwrite);
  }

  private ObjectOutput(Path staged, Bucket bucket, String name, boolean overwrite)
      throws IOException {
    super(Files.newOutputStream(staged));
    this.staged = staged;
    this.bucket = bucket;
    this.name = name;
    this.overwrite = overwrite;
  }

  @Override
  public void close() throws IOException {
    if (!Files.exists(staged)) {
      return;
    }
    try (InputStream content = Files.newInputStream(staged)) {
      super.close();
      bucket.write(name, content, Files.size(staged), overwrite);
    } finally {
      Files.delete(staged);
    }
  }
}
