package dataproc.emulator.storage;

import java.io.IOException;
import java.net.URI;
import java.net.URISyntaxException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.DelegateToFileSystem;

/** The same file systems under Hadoop's other interface, which streaming checkpoints use. */
public final class FileContextAdapter extends DelegateToFileSystem {
  public FileContextAdapter(URI uri, Configuration conf) throws IOException, URISyntaxException {
    super(uri, isCloudStorage(uri) ? new CloudStorage() : new Volume(), conf, uri.getScheme(), false);
  }

  private static boolean isCloudStorage(URI uri) {
    return uri.getScheme().equals("gs");
  }
}
