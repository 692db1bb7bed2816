package dataproc.emulator;

import org.apache.spark.launcher.JavaModuleOptions;

/** Prints Java's release, its exact build, its home, and the options that Spark starts it with. */
public final class Probe {
  private Probe() {}

  public static void main(String[] unused) {
    System.out.println(Runtime.version().feature());
    System.out.println(Runtime.version());
    System.out.println(System.getProperty("java.home"));
    System.out.println(JavaModuleOptions.defaultModuleOptions());
  }
}
