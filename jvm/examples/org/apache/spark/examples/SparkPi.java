package org.apache.spark.examples;

import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Finds the area under a quarter circle, by the midpoint rule. */
public final class SparkPi {
  private static final int STRIPS_PER_SLICE = 100_000;

  private SparkPi() {}

  public static void main(String[] args) {
    int count = args.length > 0 ? Integer.parseInt(args[0]) : 2;
    var slices = IntStream.range(0, count).boxed().collect(Collectors.toList());
    try (var context = StandIn.start("Spark Pi")) {
      double area = context.parallelize(slices, count).mapToDouble(it -> areaOf(it, count)).sum();
      System.out.println("Pi is roughly " + 4 * area);
    }
  }

  private static double areaOf(int slice, int count) {
    double width = 1.0 / count / STRIPS_PER_SLICE;
    return IntStream.range(0, STRIPS_PER_SLICE)
        .mapToDouble(strip -> (double) slice / count + (strip + 0.5) * width)
        .map(x -> Math.sqrt(1 - x * x) * width)
        .sum();
  }
}
