//! Real Spark, as the simulation sees it. A row says that a process should be running; the runner
//! makes that so, and reports back through the functions here. Once a row is gone, its process is
//! killed and its reports are ignored.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Application, Submission};
use crate::api::Time;
use crate::api::names::{BatchName, ClusterName, JobName, Location, SessionName};
use crate::sim::kernel::Blob;
use crate::sim::platform::program::Exit;
use crate::sim::platform::script::ScriptedOutcome;
use crate::sim::platform::storage;
use crate::sim::settings::{LocalSpark, Settings};
use crate::sim::{Row, Txn};

#[derive(Clone, Serialize, Deserialize)]
pub struct ProcessRow {
    key: Arc<str>,
    pub owner: Workload,
    pub submission: Arc<Submission>,
    pub writes_event_log: bool,
    /// The loopback port of a session's Connect server, once it listens.
    pub port: Option<u16>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Workload {
    Job(JobName),
    Batch(BatchName),
    Session(SessionName),
    /// Installs the packages of a cluster that is being created.
    Cluster(ClusterName),
}

impl Workload {
    pub fn location(&self) -> Location<'_> {
        match self {
            Self::Job(name) => name.location(),
            Self::Batch(name) => name.location(),
            Self::Session(name) => name.location(),
            Self::Cluster(name) => name.location(),
        }
    }

    fn prefix(&self) -> String {
        let key = match self {
            Self::Job(name) => name.key(),
            Self::Batch(name) => name.key(),
            Self::Session(name) => name.key(),
            Self::Cluster(name) => name.key(),
        };
        format!("{key}/")
    }
}

impl Row for ProcessRow {
    fn key(&self) -> &Arc<str> {
        &self.key
    }
}

/// The Spark that runs a workload's code. A script stands in for the code, so it keeps a workload simulated.
pub fn spark_for<'a>(settings: &'a Settings, script: &ScriptedOutcome) -> Option<&'a LocalSpark> {
    settings.spark.as_ref().filter(|_| script.is_empty())
}

pub fn start(txn: &mut Txn, owner: Workload, submission: Submission, writes_event_log: bool) {
    submission.site.use_buckets(txn);
    // Not the serial, which starts again after a reset.
    let key = format!("{}{}-{}", owner.prefix(), txn.now().micros(), txn.uuid()).into();
    txn.put(ProcessRow { key, owner, submission: submission.into(), writes_event_log, port: None });
}

pub fn stop(txn: &mut Txn, owner: &Workload) {
    if !txn.processes.is_empty() {
        let row = txn.processes.under(&owner.prefix()).next().cloned();
        row.inspect(|row| remove(txn, row));
    }
}

/// A serverless workload's scratch space goes with its process.
fn remove(txn: &mut Txn, row: &ProcessRow) {
    txn.delete_row::<ProcessRow>(&row.key);
    if matches!(row.owner, Workload::Batch(_) | Workload::Session(_)) {
        storage::drop_volume(txn, &row.submission.site.disk.volume);
    }
}

pub struct ProcessPrinted<'a> {
    pub owner: Workload,
    pub text: &'a str,
}

/// A full part of the owner's output has been written to a blob.
pub struct OutputSealed {
    pub owner: Workload,
    pub part: Arc<Blob>,
}

pub struct ProcessListening {
    pub owner: Workload,
    pub port: u16,
}

pub struct ProcessExited {
    pub owner: Workload,
    pub report: Report,
}

/// How a process ended.
#[derive(Default)]
pub struct Report {
    /// Absent if it never started, or was killed.
    pub code: Option<i32>,
    /// The exception in its output, or the runner's own reason.
    pub cause: Option<String>,
    pub event_log: Option<(Arc<Blob>, Application)>,
}

impl Report {
    pub fn exit(&self) -> Exit {
        match self.code {
            Some(0) => Exit::Succeeded,
            code => Exit::Failed { code: code.unwrap_or(1), message: self.cause.clone() },
        }
    }
}

pub fn print(txn: &mut Txn, key: &str, text: &str) {
    if let Some(row) = txn.processes.find(key) {
        txn.emit(ProcessPrinted { owner: row.owner.clone(), text });
    }
}

pub fn seal_output(txn: &mut Txn, key: &str, part: Arc<Blob>) {
    if let Some(row) = txn.processes.find(key) {
        txn.emit(OutputSealed { owner: row.owner.clone(), part });
    }
}

pub fn listening(txn: &mut Txn, key: &str, port: u16) {
    if let Some(row) = txn.processes.find(key).cloned() {
        txn.put(ProcessRow { port: Some(port), ..row.clone() });
        txn.emit(ProcessListening { owner: row.owner, port });
    }
}

pub fn exited(txn: &mut Txn, key: &str, report: Report) {
    if let Some(row) = txn.processes.find(key).cloned() {
        remove(txn, &row);
        txn.emit(ProcessExited { owner: row.owner, report });
    }
}

/// Fails the workloads whose rows have outlived their processes. Starting those again would repeat
/// what they had already written.
pub fn abandon(txn: &mut Txn, cause: &str) {
    for row in txn.processes.clone().all() {
        exited(txn, &row.key, Report { cause: Some(cause.into()), ..Report::default() });
    }
}

/// When a real workload that is due now has to start instead, if timers are still catching up: a
/// process cannot run in the past, and its workload must not look as if it had.
pub fn postponed_start(txn: &Txn) -> Option<Time> {
    Some(txn.present()).filter(|present| *present > txn.now())
}
