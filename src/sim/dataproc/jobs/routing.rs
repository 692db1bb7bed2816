//! Where a job's output goes: the tables of Google's "Dataproc job output and logs" page.

use super::JobRow;
use crate::sim::dataproc::scheduler::Role;
use crate::sim::platform::logs::{Line, Log, Source};
use crate::sim::{Txn, World};

const LOGGING: &str = "dataproc:dataproc.logging.stackdriver.enable";
const FILE_BACKED_OUTPUT: &str = "dataproc:jobs.file-backed-output.enable";
const DRIVER_LOGS: &str = "dataproc:dataproc.logging.stackdriver.job.driver.enable";
const CONTAINER_LOGS: &str = "dataproc:dataproc.logging.stackdriver.job.yarn.container.enable";

impl JobRow {
    pub fn log_source(&self, world: &World) -> Source {
        let cluster = world.clusters.find(self.cluster.key()).filter(|row| self.is_on(row));
        Source::new(self.name.key(), &self.job.job_uuid, cluster)
    }

    /// What the emulator has to say, in the job driver's output.
    pub(super) fn report(&self, txn: &mut Txn, line: &str) {
        let text = self.output().report(txn, &self.program(), self.is_real(), line);
        self.log_printed(txn, Log::JobDriver, &text);
    }

    /// What the program prints. In cluster mode it runs in a container, out of the job driver's sight.
    pub(in crate::sim) fn print(&self, txn: &mut Txn, text: Option<&str>) {
        let Some(text) = text else { return };
        if self.requests().iter().any(|request| request.role == Role::ClusterModeDriver) {
            return self.log_printed(txn, Log::UserLogs, text);
        }
        self.output().print(txn, text);
        self.log_printed(txn, Log::JobDriver, text);
    }

    fn log_printed(&self, txn: &mut Txn, log: Log, text: &str) {
        self.log(txn, Line::printed(log, text));
    }

    pub(super) fn log(&self, txn: &mut Txn, lines: impl IntoIterator<Item = Line>) {
        let Some(cluster) = txn.clusters.find(self.cluster.key()) else { return };
        let is =
            |key, value| cluster.property(key).is_some_and(|it| it.eq_ignore_ascii_case(value));
        if is(LOGGING, "false") {
            return;
        }
        let has_id = !self.is_external();
        let keeps_driver = has_id && is(DRIVER_LOGS, "true") && !is(FILE_BACKED_OUTPUT, "false");
        let owns_containers = has_id && is(CONTAINER_LOGS, "true");
        let application = self.application().map_or(0, |it| it.number);
        let routed = lines.into_iter().filter_map(|line| match line.log {
            Log::JobDriver => keeps_driver.then_some(line),
            Log::UserLogs if owns_containers => {
                Some(Line { log: Log::JobContainer, ..line }.of_application(application))
            }
            _ => Some(line.of_application(application)),
        });
        let mut routed = routed.peekable();
        if routed.peek().is_some() {
            txn.log(&self.log_source(txn), routed);
        }
    }
}
