package org.apache.hadoop.examples;

import java.util.Arrays;

/** The main class of hadoop-mapreduce-examples.jar, whose first argument names an example. */
public final class ExampleDriver {
  private ExampleDriver() {}

  public static void main(String[] args) throws Exception {
    if (args.length == 0 || !args[0].equals("wordcount")) {
      throw new UnsupportedOperationException(
          "Of Hadoop's examples the emulator has only wordcount. For the others, put"
              + " hadoop-mapreduce-examples.jar in the directory that --spark-jars names.");
    }
    WordCount.main(Arrays.copyOfRange(args, 1, args.length));
  }
}
