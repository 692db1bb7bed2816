package dataproc.emulator;

import java.io.IOException;
import java.io.OutputStream;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.hadoop.conf.Configuration;
import org.apache.logging.log4j.core.LoggerContext;

/** What the emulator tells a JVM to do. {@code src/runner/plan.rs} has the other side. */
public final class Plan {
  /** Last on the class path, where Hadoop, Hive and Log4j look for their settings. */
  private static final Path SETTINGS = Path.of("../conf");

  /** Without one, the first jar says. */
  public String mainClass;

  public List<String> args = List.of();
  public List<URI> jars = List.of();

  /** Each is unpacked into the directory that its fragment names. */
  public List<URI> archives = List.of();

  public Map<String, String> hadoop = Map.of();
  public Map<String, String> hive = Map.of();
  public Map<String, String> log4j = Map.of();

  /** Writes the settings, and has whatever has already read some read them again. */
  void installSettings() throws IOException {
    var properties = new Properties();
    properties.putAll(log4j);
    try (OutputStream file = Files.newOutputStream(SETTINGS.resolve("log4j2.properties"))) {
      properties.store(file, null);
    }
    LoggerContext.getContext(false).reconfigure();
    writeSite("core-site.xml", hadoop);
    // MapReduce's defaults override core-site.xml, and only this file overrides those.
    writeSite("mapred-site.xml", hadoop);
    writeSite("hive-site.xml", hive);
    Configuration.reloadExistingConfigurations();
  }

  private static void writeSite(String name, Map<String, String> settings) throws IOException {
    var site = new Configuration(false);
    settings.forEach(site::set);
    try (OutputStream file = Files.newOutputStream(SETTINGS.resolve(name))) {
      site.writeXml(file);
    }
  }
}
