package org.apache.spark.examples;

import java.util.List;

/** Prints how often each word of a file occurs. */
public final class JavaWordCount {
  private JavaWordCount() {}

  public static void main(String[] args) {
    try (var context = StandIn.start("JavaWordCount")) {
      var words = context.textFile(args[0]).flatMap(line -> List.of(line.split(" ")).iterator());
      words.countByValue().forEach((word, count) -> System.out.println(word + ": " + count));
    }
  }
}
