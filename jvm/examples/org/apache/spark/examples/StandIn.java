package org.apache.spark.examples;

import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;

/** pyspark lacks spark-examples.jar, so this package has the two classes that Google's pages run. */
final class StandIn {
  private StandIn() {}

  static JavaSparkContext start(String name) {
    System.out.printf(
        "[dataproc-emulator] This %s is the emulator's stand-in for the one in spark-examples.jar.%n",
        name);
    return new JavaSparkContext(new SparkConf().setAppName(name));
  }
}
