//! Where a job's output goes: the tables of Google's "Dataproc job output and logs" page.

use super::JobRow;
use super::launch::cluster_of;
use crate::sim::platform::logs::{Line, Log, Source};
use crate::sim::platform::program::Role;
use crate::sim::platform::storage::Printed;
use crate::sim::{Txn, World};

const LOGGING: &str = "dataproc:dataproc.logging.stackdriver.enable";
const FILE_BACKED_OUTPUT: &str = "dataproc:jobs.file-backed-output.enable";
const DRIVER_LOGS: &str = "dataproc:dataproc.logging.stackdriver.job.driver.enable";
const CONTAINER_LOGS: &str = "dataproc:dataproc.logging.stackdriver.job.yarn.container.enable";

impl JobRow {
    pub fn log_source(&self) -> Source {
        Source {
            name: self.name.key().clone(),
            uuid: self.uuid,
            cluster: Some(self.host.cluster.clone()),
        }
    }

    /// What the emulator has to say, in the job driver's output.
    pub(super) fn report(&mut self, txn: &mut Txn, line: &str) {
        let text = self.program().report(self.output(), self.is_real(), line);
        self.print_in_driver(txn, Printed::Text(&text));
    }

    /// What the program prints. In cluster mode it runs in a container, out of the job driver's sight.
    pub(super) fn print(&mut self, txn: &mut Txn, printed: Printed) {
        if self.requests().iter().any(|request| request.role == Role::ClusterModeDriver) {
            self.log_printed(txn, Log::UserLogs, printed);
        } else {
            self.print_in_driver(txn, printed);
        }
    }

    fn print_in_driver(&mut self, txn: &mut Txn, printed: Printed) {
        if self.is_external {
            return;
        }
        self.output_mut().print(txn, printed);
        if self.has_setting(txn, DRIVER_LOGS, "true")
            && !self.has_setting(txn, FILE_BACKED_OUTPUT, "false")
        {
            self.log_printed(txn, Log::JobDriver, printed);
        }
    }

    fn log_printed(&self, txn: &mut Txn, log: Log, printed: Printed) {
        let text = printed.read(txn);
        self.log(txn, Line::printed(log, &text));
    }

    pub(super) fn log(&self, txn: &mut Txn, lines: impl IntoIterator<Item = Line>) {
        if self.has_setting(txn, LOGGING, "false") {
            return;
        }
        let owns_containers = !self.is_external && self.has_setting(txn, CONTAINER_LOGS, "true");
        let application = self.application().map_or(0, |it| it.number);
        let routed = lines.into_iter().map(|line| match line.log {
            Log::JobDriver => line,
            Log::UserLogs if owns_containers => {
                Line { log: Log::JobContainer, ..line }.of_application(application)
            }
            _ => line.of_application(application),
        });
        txn.log(&self.log_source(), routed);
    }

    fn has_setting(&self, world: &World, key: &str, value: &str) -> bool {
        cluster_of(world, self).property(key).is_some_and(|it| it.eq_ignore_ascii_case(value))
    }
}
