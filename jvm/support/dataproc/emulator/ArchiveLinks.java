package dataproc.emulator;

import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkFiles;
import org.apache.spark.scheduler.SparkListener;

/**
 * On YARN an archive is unpacked in the working directory, and in local mode it is not. Spark makes
 * its listeners after unpacking.
 */
public final class ArchiveLinks extends SparkListener {
  public ArchiveLinks(SparkConf conf) throws IOException {
    for (String archive : conf.get("spark.archives").split(",")) {
      URI uri = URI.create(archive);
      String name = uri.getFragment() == null ? uri.getPath() : uri.getFragment();
      Path link = Path.of(name).getFileName();
      // An earlier context of the same job has left it.
      if (Files.isSymbolicLink(link)) {
        Files.delete(link);
      }
      Files.createSymbolicLink(link, Path.of(SparkFiles.get(link.toString())));
    }
  }
}
