package dataproc.emulator;

import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.fs.FileSystem;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.SparkSession;

/**
 * What a spare JVM does while it waits for its job: it runs some Spark, so that the job finds that
 * code initialised and compiled. It stops after the step during which the job arrives.
 */
final class Warmup {
  private static final Map<String, String> SILENCE =
      Map.of(
          "appender.none.type", "Null",
          "appender.none.name", "none",
          "rootLogger.appenderRef.none.ref", "none",
          "rootLogger.level", "OFF");

  /** Nearly every job needs what this one does. */
  private static final String FIRST = "SELECT id % 3, sum(id) FROM range(9) GROUP BY 1";

  /** These wait for a lull, since they would take the processor from a job that is running. */
  private static final List<String> FURTHER =
      List.of(
          "INSERT OVERWRITE DIRECTORY 'DIR/p' USING parquet SELECT id, string(id) s FROM range(9)",
          "SELECT rank() OVER (PARTITION BY s ORDER BY id) FROM parquet.`DIR/p` JOIN range(3) USING (id)",
          "INSERT OVERWRITE DIRECTORY 'DIR/c' USING csv SELECT id FROM range(9)",
          "SELECT DISTINCT explode(split(_c0, ' ')) FROM csv.`DIR/c` WHERE _c0 > 1 ORDER BY 1 LIMIT 5");

  /** The emulator sends this on stdin when no job is running. Anything else starts a plan. */
  private static final int LULL = '\n';

  private static boolean hasHadLull;

  private Warmup() {}

  static void runUntilJobArrives() throws IOException {
    if (hasJob()) {
      return;
    }
    var quiet = new Plan();
    quiet.log4j = SILENCE;
    quiet.installSettings();
    String directory = Files.createTempDirectory("warmup").toUri().toString();
    // Adaptive plans and broadcasts use shared pools, whose threads would miss the job's own classes.
    SparkConf conf =
        new SparkConf()
            .setMaster("local[1]")
            .setAppName("warm-up")
            .set("spark.ui.enabled", "false")
            .set("spark.sql.warehouse.dir", directory)
            .set("spark.sql.shuffle.partitions", "1")
            .set("spark.sql.adaptive.enabled", "false")
            .set("spark.sql.autoBroadcastJoinThreshold", "-1");
    if (hasJob()) {
      return;
    }
    var context = new SparkContext(conf);
    if (!hasJob()) {
      SparkSession spark = SparkSession.builder().getOrCreate();
      if (!hasJob()) {
        spark.sql(FIRST).collectAsList();
      }
      if (!hasHadLull) {
        peek();
      }
      for (String statement : FURTHER) {
        if (!hasJob()) {
          spark.sql(statement.replace("DIR/", directory)).collectAsList();
        }
      }
    }
    context.stop();
    SparkSession.clearActiveSession();
    SparkSession.clearDefaultSession();
    FileSystem.closeAll();
  }

  private static boolean hasJob() throws IOException {
    while (System.in.available() > 0) {
      if (peek() != LULL) {
        return true;
      }
      hasHadLull = System.in.read() == LULL;
    }
    return false;
  }

  /** Waits for the next byte of stdin, and leaves it there. */
  private static int peek() throws IOException {
    System.in.mark(1);
    int next = System.in.read();
    System.in.reset();
    return next;
  }
}
