//! What a project is doing: its work in flight, why each piece waits, and what has failed lately.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use itertools::{Itertools, chain};
use serde::{Deserialize, Serialize};

use crate::api::Time;
use crate::api::v1::{
    ClusterOperationMetadata, NodeGroupOperationMetadata, WorkflowMetadata, batch, job_status,
    session,
};
use crate::sim::platform::operations::{OperationRow, Owner};
use crate::sim::platform::storage::Output;
use crate::sim::platform::wait::Wait;
use crate::sim::{Row, View, World};

const MAX_WORK: usize = 50;
const MAX_FAILURES: usize = 5;
const OUTPUT_BYTES: usize = 4096;

#[derive(Serialize, Deserialize)]
pub struct Work {
    pub kind: String,
    pub name: Arc<str>,
    pub state: String,
    pub reason: String,
}

#[derive(Serialize, Deserialize)]
pub struct Failure {
    pub kind: String,
    pub name: Arc<str>,
    pub time: Time,
    pub message: String,
    /// The end of the driver's output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
}

/// The first pieces of work, and how many more there are. Jobs come last, as they can be many.
pub fn work_in_flight(view: &View) -> (Vec<Work>, usize) {
    let clusters = view.clusters.all().flat_map(|row| {
        row.changes
            .iter()
            .map(|change| ("cluster", row.key(), row.state().as_str_name(), change.wait()))
    });
    let workflows = view.workflows.all().map(|row| ("workflow", row.key(), "RUNNING", row.wait()));
    let sessions = view.sessions.all().filter_map(|row| {
        Some(("session", row.key(), row.session.state().as_str_name(), row.wait()?))
    });
    let batches = view
        .batches
        .all()
        .filter_map(|row| Some(("batch", row.key(), row.batch.state().as_str_name(), row.wait()?)));
    let jobs =
        view.clusters.all().flat_map(|cluster| view.index.schedulers.of(&cluster.name).jobs());
    let jobs = jobs.filter_map(|name| view.jobs.find(name.key())).filter_map(|row| {
        let kind = if row.is_external { "application" } else { "job" };
        Some((kind, row.key(), row.state().as_str_name(), row.wait(view)?))
    });
    let mut all = chain!(clusters, workflows, sessions, batches, jobs);
    let first = all.by_ref().take(MAX_WORK).map(|(kind, name, state, wait)| Work {
        kind: kind.into(),
        name: name.clone(),
        state: state.into(),
        reason: reason(view, wait),
    });
    (first.collect(), all.count())
}

fn reason(view: &View, wait: Wait) -> String {
    match wait {
        Wait::For(reason) => reason,
        Wait::Held => "A label or a rule holds it forever.".into(),
        Wait::Until(due) => {
            let left = Duration::from_secs(due.since(view.now()).as_secs_f64().ceil() as u64);
            let due = format!("It moves on in {}, at {due}", humantime::format_duration(left));
            if view.project.clock.is_frozen() {
                format!("{due}, but the clock is frozen. Advance or resume it.")
            } else {
                format!("{due}.")
            }
        }
    }
}

/// A failure, before its texts are copied.
struct Failed<'a> {
    kind: &'static str,
    name: &'a Arc<str>,
    time: Time,
    message: &'a str,
    output: Option<&'a Output>,
}

/// Newest first.
pub fn latest_failures(world: &World) -> Vec<Failure> {
    let jobs = world.jobs.all().filter(|row| row.state() == job_status::State::Error).map(|row| {
        let status = row.status();
        let message = status.details.as_deref().unwrap_or_default();
        Failed {
            kind: "job",
            name: row.key(),
            time: status.since,
            message,
            output: Some(row.output()),
        }
    });
    let batches =
        world.batches.all().filter(|row| row.batch.state() == batch::State::Failed).map(|row| {
            let time = row.batch.state_time.map(Time::from).unwrap_or_default();
            Failed {
                kind: "batch",
                name: row.key(),
                time,
                message: &row.batch.state_message,
                output: Some(&row.output),
            }
        });
    let sessions =
        world.sessions.all().filter(|row| row.session.state() == session::State::Failed).map(
            |row| {
                let time = row.session.state_time.map(Time::from).unwrap_or_default();
                Failed {
                    kind: "session",
                    name: row.key(),
                    time,
                    message: &row.session.state_message,
                    output: None,
                }
            },
        );
    let operations = world.operations.all().filter_map(failed_operation);
    let latest = chain!(jobs, batches, sessions, operations)
        .k_smallest_by_key(MAX_FAILURES, |it| Reverse(it.time));
    let copy = |Failed { kind, name, time, message, output }| Failure {
        kind: kind.into(),
        name: name.clone(),
        time,
        message: message.into(),
        output: output.map(|output| output.last_lines(world, OUTPUT_BYTES)),
    };
    latest.map(copy).collect()
}

/// A cluster or a workflow has the cause of its failure only in its operation.
fn failed_operation(row: &OperationRow) -> Option<Failed<'_>> {
    let message = row.error()?;
    let metadata = row.operation.metadata.as_ref()?;
    let (kind, name, ended) = match &row.about.owner {
        Owner::Cluster(cluster) => {
            let own = metadata.to_msg::<ClusterOperationMetadata>().map(|it| it.status);
            let status = own
                .or_else(|_| metadata.to_msg::<NodeGroupOperationMetadata>().map(|it| it.status));
            ("cluster", cluster.key(), status.ok()??.state_start_time)
        }
        Owner::Workflow => {
            ("workflow", row.key(), metadata.to_msg::<WorkflowMetadata>().ok()?.end_time)
        }
        Owner::Job(_) | Owner::Batch(_) | Owner::Session(_) => return None,
    };
    Some(Failed { kind, name, time: ended?.into(), message, output: None })
}
