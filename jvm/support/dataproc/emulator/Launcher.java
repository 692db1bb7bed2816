package dataproc.emulator;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.net.URI;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.jar.JarFile;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.util.RunJar;

/** Where each of the emulator's JVMs starts. It runs one plan, which comes on stdin. */
public final class Launcher {
  private Launcher() {}

  public static void main(String[] unused) throws Throwable {
    Warmup.runUntilJobArrives();
    Plan plan = new ObjectMapper().readValue(System.in.readAllBytes(), Plan.class);
    plan.installSettings();
    for (URI archive : plan.archives) {
      unpack(new File(archive.getPath()), new File(archive.getFragment()));
    }
    List<File> jars = plan.jars.stream().map(File::new).collect(Collectors.toList());
    if (!jars.isEmpty()) {
      Thread.currentThread().setContextClassLoader(loaderOf(jars));
    }
    var args = new ArrayList<>(plan.args);
    String name = plan.mainClass != null ? plan.mainClass : mainClassOf(jars.get(0), args);
    var program = Class.forName(name, true, Thread.currentThread().getContextClassLoader());
    var main = program.getMethod("main", String[].class);
    // As for the `java` command, the class need not be public.
    main.setAccessible(true);
    try {
      main.invoke(null, (Object) args.toArray(String[]::new));
    } catch (InvocationTargetException failed) {
      throw failed.getCause();
    }
  }

  private static void unpack(File archive, File directory) throws IOException {
    if (archive.getName().matches("(?i).*\\.(zip|jar)")) {
      FileUtil.unZip(archive, directory);
    } else {
      FileUtil.unTar(archive, directory);
    }
  }

  /** As for {@code hadoop jar}, the first jar may carry others in its {@code lib} folder. */
  private static ClassLoader loaderOf(List<File> jars) throws IOException {
    var files = new ArrayList<>(jars);
    File unpacked = Files.createTempDirectory("jar").toFile();
    RunJar.unJar(files.get(0), unpacked, Pattern.compile("lib/[^/]+\\.jar"));
    File[] carried = new File(unpacked, "lib").listFiles();
    files.addAll(carried == null ? List.of() : List.of(carried));
    var urls = new ArrayList<URL>();
    for (File file : files) {
      urls.add(file.toURI().toURL());
    }
    return new URLClassLoader(urls.toArray(URL[]::new));
  }

  /** The class that the jar's manifest names, or else the first argument, which it takes. */
  private static String mainClassOf(File jar, List<String> args) throws IOException {
    try (var file = new JarFile(jar)) {
      var manifest = file.getManifest();
      String named = manifest == null ? null : manifest.getMainAttributes().getValue("Main-Class");
      if (named == null && args.isEmpty()) {
        throw new IOException(jar.getName() + " names no main class, and nor does the job");
      }
      return named != null ? named : args.remove(0);
    }
  }
}
