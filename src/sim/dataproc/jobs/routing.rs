//! Where a job's output goes: the tables of Google's "Dataproc job output and logs" page.

use super::JobRow;
use super::launch::cluster_of;
use crate::sim::Txn;
use crate::sim::platform::logs::{Line, Log, Source};
use crate::sim::platform::program::Role;
use crate::sim::platform::storage::Printed;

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
        if cluster_of(txn, self).log_switches().has_driver_logs {
            self.log_printed(txn, Log::JobDriver, printed);
        }
    }

    fn log_printed(&self, txn: &mut Txn, log: Log, printed: Printed) {
        let text = printed.read(txn);
        self.log(txn, Line::printed(log, &text));
    }

    pub(super) fn log(&self, txn: &mut Txn, lines: impl IntoIterator<Item = Line>) {
        let switches = cluster_of(txn, self).log_switches();
        if !switches.is_on {
            return;
        }
        let owns_containers = !self.is_external && switches.has_container_logs;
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
}
