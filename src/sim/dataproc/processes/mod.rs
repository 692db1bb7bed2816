//! Real Spark, as the simulation sees it. A row says that a process should be running; the runner
//! makes that so, and reports back through the functions here. Once a row is gone, its process is
//! killed and its reports are ignored.

mod submission;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
pub use submission::Submission;

use super::history::{Application, records};
use super::jobs;
use super::serverless::{batches, sessions};
use crate::api::names::{BatchName, JobName, Location, SessionName};
use crate::sim::platform::output::Exit;
use crate::sim::platform::program::Program;
use crate::sim::platform::script::ScriptedOutcome;
use crate::sim::platform::storage::Content;
use crate::sim::{ProjectRow, Row, Txn};

#[derive(Clone, Serialize, Deserialize)]
pub struct ProcessRow {
    key: Arc<str>,
    pub owner: Owner,
    pub submission: Arc<Submission>,
    /// Where Spark's event log goes when it ends.
    pub event_log: Option<String>,
    /// The loopback port of a session's Connect server, once it listens.
    pub port: Option<u16>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Owner {
    Job(JobName),
    Batch(BatchName),
    Session(SessionName),
}

impl Owner {
    pub fn location(&self) -> Location<'_> {
        match self {
            Self::Job(name) => name.location(),
            Self::Batch(name) => name.location(),
            Self::Session(name) => name.location(),
        }
    }

    fn prefix(&self) -> String {
        let key = match self {
            Self::Job(name) => name.key(),
            Self::Batch(name) => name.key(),
            Self::Session(name) => name.key(),
        };
        format!("{key}/")
    }
}

impl Row for ProcessRow {
    fn key(&self) -> &Arc<str> {
        &self.key
    }
}

/// Whether a workload's code runs. A script stands in for the code, so it keeps a workload simulated.
pub fn is_real(txn: &Txn, program: &Program, script: &ScriptedOutcome) -> bool {
    txn.settings.runs_spark
        && matches!(program.kind, "SPARK" | "PYSPARK" | "SPARK_SQL")
        && *script == ScriptedOutcome::default()
}

pub fn start(txn: &mut Txn, owner: Owner, submission: Submission, event_log: Option<String>) {
    // Not the serial, which starts again after a reset.
    let key = format!("{}{}-{}", owner.prefix(), txn.now().micros(), txn.uuid()).into();
    txn.put(ProcessRow { key, owner, submission: submission.into(), event_log, port: None });
}

pub fn stop(txn: &mut Txn, owner: &Owner) {
    if !txn.processes.is_empty() {
        let key = txn.processes.under(&owner.prefix()).next().map(|row| row.key.clone());
        key.inspect(|key| txn.delete_row::<ProcessRow>(key));
    }
}

/// Adds to the driver's output. Returns its URI and text when a part has grown enough to be sealed.
pub fn print(txn: &mut Txn, key: &str, text: &str) -> Option<(String, Arc<str>)> {
    match txn.processes.find(key)?.owner.clone() {
        Owner::Job(name) => {
            let row = txn.jobs.find(name.key())?.clone();
            row.print(txn, Some(text));
            row.output().full_part(txn)
        }
        Owner::Batch(name) => {
            let row = txn.batches.find(name.key())?.clone();
            row.print(txn, Some(text));
            row.output().full_part(txn)
        }
        Owner::Session(name) => {
            sessions::lifecycle::print(txn, &name, text);
            None
        }
    }
}

pub fn listening(txn: &mut Txn, key: &str, port: u16) {
    if let Some(row @ ProcessRow { owner: Owner::Session(name), .. }) =
        &txn.processes.find(key).cloned()
    {
        txn.put(ProcessRow { port: Some(port), ..row.clone() });
        sessions::lifecycle::serve(txn, name, port);
    }
}

/// How a process ended.
#[derive(Default)]
pub struct Report {
    /// Absent if it never started, or was killed.
    pub code: Option<i32>,
    /// The exception in its output, or the runner's own reason.
    pub cause: Option<String>,
    pub event_log: Option<(Content, Application)>,
}

/// Returns whether the event log was stored.
pub fn exited(txn: &mut Txn, key: &str, report: Report) -> bool {
    let Some(row) = txn.processes.find(key).cloned() else { return false };
    txn.delete_row::<ProcessRow>(&row.key);
    let (content, application) = report.event_log.unzip();
    let is_stored =
        row.event_log.zip(content).is_some_and(|(uri, log)| records::store(txn, &uri, log));
    let exit = match report.code {
        Some(0) => Exit::Succeeded,
        code => Exit::Failed { code: code.unwrap_or(1), message: report.cause.clone() },
    };
    match &row.owner {
        Owner::Job(name) => jobs::lifecycle::process_exited(txn, name, exit),
        Owner::Batch(name) => batches::lifecycle::process_exited(txn, name, &exit, application),
        Owner::Session(name) => sessions::lifecycle::process_exited(txn, name, report.cause),
    }
    is_stored
}

/// Fails the project's workloads whose rows have outlived their processes. Starting those again
/// would repeat what they had already written.
pub fn abandon(txn: &mut Txn, cause: &str) {
    for row in txn.processes.clone().under(&ProjectRow::key_for(txn.project())) {
        exited(txn, &row.key, Report { cause: Some(cause.into()), ..Report::default() });
    }
}

/// The last exception in the output so far. Running out of memory causes others, so it stands.
pub fn cause_of_failure(earlier: Option<String>, output: &str) -> Option<String> {
    output.lines().filter_map(exception_in).fold(earlier, |cause, next| {
        cause.filter(|it| it.contains("OutOfMemoryError")).or_else(|| Some(next.into()))
    })
}

/// The exception that a line of Java's or Python's output starts with.
fn exception_in(line: &str) -> Option<&str> {
    let named_thread = line
        .strip_prefix("Exception in thread \"")
        .and_then(|rest| Some(rest.split_once("\" ")?.1));
    let text = named_thread.unwrap_or(line).trim_start_matches(": ").trim_end();
    let name = text.split(':').next()?;
    let is_name = name.chars().all(|c| c.is_alphanumeric() || "._$".contains(c));
    (is_name && (name.ends_with("Error") || name.ends_with("Exception")))
        .then(|| &text[..text.floor_char_boundary(1000)])
}
