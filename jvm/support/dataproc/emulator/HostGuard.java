package dataproc.emulator;

import java.io.File;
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
  @Override
  public BoxedUnit apply(SparkSessionExtensions extensions) {
    extensions.injectResolutionRule(session -> new Check());
    return BoxedUnit.UNIT;
  }

  private static final class Check extends Rule<LogicalPlan> {
    @Override
    public LogicalPlan apply(LogicalPlan plan) {
      plan.foreach(HostGuard::check);
      return plan;
    }
  }

  private static BoxedUnit check(LogicalPlan node) {
    if (node instanceof InsertIntoDir && ((InsertIntoDir) node).isLocal()) {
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
}
