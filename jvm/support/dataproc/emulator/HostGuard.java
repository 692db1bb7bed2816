package dataproc.emulator;

import java.io.File;
import java.util.regex.Pattern;
import org.apache.spark.SparkConf;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.SparkSessionExtensionsProvider;
import org.apache.spark.sql.catalyst.plans.logical.InsertIntoDir;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.rules.Rule;
import scala.runtime.BoxedUnit;

/**
 * {@code INSERT OVERWRITE LOCAL DIRECTORY} empties a directory of the driver's machine. On Dataproc
 * that is a VM, and here it is the user's own, so a directory with files in it is refused.
 */
public final class HostGuard implements SparkSessionExtensionsProvider {
  private static final Pattern LOCAL = Pattern.compile("(?is)\\bOVERWRITE\\b.*\\bLOCAL\\b.*\\bDIRECTORY\\b");

  @Override
  public BoxedUnit apply(SparkSessionExtensions extensions) {
    extensions.injectResolutionRule(session -> new Check());
    return BoxedUnit.UNIT;
  }

  /**
   * PySpark 3.5 loads only the extensions that its setting names, which a job's own code may set.
   * Spark makes its listeners after that, and before any session.
   */
  public static final class Installer extends SparkListener {
    public Installer(SparkConf conf) {
      String others = conf.get("spark.sql.extensions", "");
      conf.set("spark.sql.extensions", (others.isEmpty() ? "" : others + ",") + HostGuard.class.getName());
    }
  }

  private static final class Check extends Rule<LogicalPlan> {
    @Override
    public LogicalPlan apply(LogicalPlan plan) {
      plan.foreach(HostGuard::check);
      return plan;
    }
  }

  private static BoxedUnit check(LogicalPlan node) {
    if (node instanceof InsertIntoDir && saysLocal((InsertIntoDir) node)) {
      var target = new File(((InsertIntoDir) node).storage().locationUri().get().getPath());
      boolean isJobsOwn = !target.isAbsolute() && !target.toPath().normalize().startsWith("..");
      String[] files = target.list();
      if (!isJobsOwn && (target.isFile() || files != null && files.length > 0)) {
        throw new UnsupportedOperationException(
            "INSERT OVERWRITE LOCAL DIRECTORY would delete what is in "
                + target
                + " on the emulator's own machine. Empty it first, or leave out LOCAL.");
      }
    }
    return BoxedUnit.UNIT;
  }

  /** With USING, the parser turns LOCAL into a file: URI, so that only the text tells them apart. */
  private static boolean saysLocal(InsertIntoDir insert) {
    var text = insert.origin().sqlText();
    boolean isFile = insert.storage().locationUri().exists(uri -> "file".equals(uri.getScheme()));
    return insert.isLocal() || isFile && text.forall(sql -> LOCAL.matcher(sql).find());
  }
}
