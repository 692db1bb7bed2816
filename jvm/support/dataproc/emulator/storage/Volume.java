package dataproc.emulator.storage;

import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.net.UnknownHostException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.util.Progressable;

/** A cluster's {@code hdfs://}, and the {@code scratch:} space of a workload that has no HDFS. */
public final class Volume extends BucketFileSystem {
  static final int NAME_NODE_PORT = 8020;

  @Override
  public void initialize(URI uri, Configuration conf) throws IOException {
    boolean isHdfs = uri.getScheme().equals("hdfs");
    String root = isHdfs ? "hdfs://" + nameNode(uri, conf) + "/" : "scratch:/";
    URI mountPoint = URI.create(isHdfs ? root.replaceFirst("/$", "") : "scratch:///");
    mount(mountPoint, Bucket.volume(conf, root), isHdfs ? "/user/root" : "/", conf);
  }

  /** It fails as HDFS's own client would for any host but the cluster's. */
  private static String nameNode(URI uri, Configuration conf) throws IOException {
    var hosts = conf.getTrimmedStringCollection("fs.hdfs.emulator.hosts");
    if (uri.getAuthority() == null) {
      return hosts.stream()
          .findFirst()
          .orElseThrow(() -> new IOException("Incomplete HDFS URI, no host: " + uri));
    }
    if (!hosts.contains(uri.getAuthority().split("[.:]")[0])) {
      throw new IllegalArgumentException(new UnknownHostException(uri.getAuthority()));
    }
    return uri.getAuthority();
  }

  @Override
  protected int getDefaultPort() {
    return NAME_NODE_PORT;
  }

  @Override
  public Path getHomeDirectory() {
    return makeQualified(new Path("/user/root"));
  }

  @Override
  public FSDataOutputStream append(Path path, int bufferSize, Progressable progress)
      throws IOException {
    try (InputStream present = open(path)) {
      var output = new ObjectOutput(bucket, nameOf(path), true);
      return new FSDataOutputStream(output, statistics, present.transferTo(output));
    }
  }

  @Override
  boolean canReceive(Path directory) throws IOException {
    return isDirectoryAt(directory);
  }
}
