package dataproc.emulator.storage;

import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.net.UnknownHostException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hive.shims.Hadoop23Shims;
import org.apache.hadoop.util.Progressable;

/** A cluster's {@code hdfs://}, and the {@code scratch:} space of a workload that has no HDFS. */
public final class Volume extends BucketFileSystem {
  private static final int NAME_NODE_PORT = 8020;

  // To ask about encryption zones, Hive would cast whatever serves hdfs:// to HDFS's own client.
  // It has no setting for that, only this memo of whether Hadoop has such zones.
  static {
    try {
      var hasZones = Hadoop23Shims.class.getDeclaredField("hdfsEncryptionSupport");
      hasZones.setAccessible(true);
      hasZones.set(null, false);
    } catch (ReflectiveOperationException unknownHive) {
      throw new IllegalStateException(unknownHive);
    }
  }

  @Override
  public void initialize(URI uri, Configuration conf) throws IOException {
    if (uri.getScheme().equals("hdfs")) {
      String root = "hdfs://" + nameNode(uri, conf);
      mount(URI.create(root), Bucket.volume(conf, root + "/"), "/user/root", conf);
    } else {
      mount(URI.create("scratch:///"), Bucket.volume(conf, "scratch:/"), "/", conf);
    }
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

  /** {@code hdfs:///x} is the cluster's even where another file system is the default. */
  @Override
  protected void checkPath(Path path) {
    if (path.toUri().getAuthority() != null || !getScheme().equals(path.toUri().getScheme())) {
      super.checkPath(path);
    }
  }

  /** HDFS keeps its root, and here that also holds the metastore's catalog. */
  @Override
  public boolean delete(Path path, boolean recursive) throws IOException {
    return !nameOf(path).isEmpty() && super.delete(path, recursive);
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
