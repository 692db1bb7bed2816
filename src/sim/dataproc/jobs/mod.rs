//! Jobs: submitted to a cluster, placed by its scheduler, and ended by their script.

mod containers;
pub mod external;
pub mod launch;
pub mod lifecycle;
mod methods;
mod routing;
mod submit;

use std::sync::Arc;

pub use methods::{cancel_job, delete_job, get_job, list_jobs, on_cluster, update_job};
use serde::{Deserialize, Serialize};
pub use submit::{admit, check_workload, select_cluster, submit_job, submit_job_as_operation};

use super::clusters::ClusterRow;
use super::scheduler::{ContainerRequest, NodeName};
use crate::api::filter::{Field, Source};
use crate::api::names::{ClusterName, JobName, Jobs, OperationName};
use crate::api::v1::job_status::State;
use crate::api::v1::yarn_application::State as AppState;
use crate::api::v1::{Job, JobStatus};
use crate::api::{CachedMessage, Time};
use crate::sim::platform::output::Output;
use crate::sim::platform::program::Program;
use crate::sim::platform::script::ScriptedOutcome;
use crate::sim::{Index, Resource, Row, Txn};

#[derive(Clone, Serialize, Deserialize)]
pub struct JobRow {
    pub name: JobName,
    pub serial: u64,
    pub cluster: ClusterName,
    pub job: CachedMessage<Job>,
    /// Where its driver last started.
    pub driver_node: Option<NodeName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    operation: Option<OperationName>,
    /// Gone once the job has ended, which keeps finished jobs small.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    run: Option<Box<ActiveJob>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct ActiveJob {
    /// When the job leaves its present state by itself.
    due: Option<Time>,
    /// When its `scheduling.ttl` cancels it.
    expires: Option<Time>,
    /// When each earlier attempt failed.
    failures: Vec<Time>,
    script: ScriptedOutcome,
    /// Whether Spark runs this attempt.
    is_real: bool,
    /// When this attempt's program started.
    started: Option<Time>,
    #[serde(rename = "claims")]
    requests: Vec<ContainerRequest>,
    /// This attempt's, which is the last of `yarnApplications`.
    application: Option<Application>,
    /// The workflow that waits for it, and its position there.
    step: Option<(OperationName, usize)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Application {
    pub number: u32,
    pub started: Time,
}

impl Row for JobRow {
    const FIELDS: &'static [Field<Self>] = &[
        Field::indexed(
            "status.state",
            Source::State {
                values: &[
                    "ACTIVE",
                    "NON_ACTIVE",
                    "PENDING",
                    "SETUP_DONE",
                    "RUNNING",
                    "CANCEL_PENDING",
                    "CANCEL_STARTED",
                    "CANCELLED",
                    "DONE",
                    "ERROR",
                    "ATTEMPT_FAILURE",
                ],
                of: |row| {
                    [
                        row.state().as_str_name(),
                        if row.is_active() { "ACTIVE" } else { "NON_ACTIVE" },
                    ]
                },
            },
        ),
        Field::indexed("placement.cluster_name", Source::Text(|row| row.cluster.id())),
        Field::indexed("labels", Source::Labels(|row| &row.job.labels)),
        Field::new("insert_time", Source::Time(JobRow::submitted)),
    ];

    fn key(&self) -> &Arc<str> {
        self.name.key()
    }

    fn serial(&self) -> Option<u64> {
        Some(self.serial)
    }

    fn wake_at(&self) -> Option<Time> {
        let run = self.run.as_ref()?;
        run.due.into_iter().chain(run.expires).min()
    }

    fn wake(self, txn: &mut Txn) {
        lifecycle::wake(txn, self);
    }

    fn reindex(index: &mut Index, old: Option<&Self>, new: Option<&Self>) {
        index.schedulers.job_changed(old, new);
    }

    fn compact(&mut self) {
        if !self.is_active() {
            self.job.compact();
        }
    }
}

impl Resource for JobRow {
    type Kind = Jobs;
}

impl JobRow {
    pub fn state(&self) -> State {
        self.job.status.as_ref().map_or(State::Unspecified, JobStatus::state)
    }

    pub fn in_workflow(mut self, workflow: &OperationName, step: usize) -> Self {
        self.run().step = Some((workflow.clone(), step));
        self
    }

    pub fn is_active(&self) -> bool {
        self.run.is_some()
    }

    pub fn submitted(&self) -> Time {
        let first = self.job.status_history.first().or(self.job.status.as_ref());
        first.and_then(|status| status.state_start_time).map(Time::from).unwrap_or_default()
    }

    pub fn ended(&self) -> Option<Time> {
        self.job.status.as_ref().filter(|_| !self.is_active())?.state_start_time.map(Time::from)
    }

    pub fn cluster_uuid(&self) -> &str {
        self.job.placement.as_ref().map_or("", |placement| &placement.cluster_uuid)
    }

    /// As opposed to an earlier cluster of the same name.
    pub fn is_on(&self, cluster: &ClusterRow) -> bool {
        self.cluster_uuid() == cluster.cluster.cluster_uuid
    }

    pub fn application(&self) -> Option<Application> {
        self.run.as_ref()?.application
    }

    pub fn requests(&self) -> &[ContainerRequest] {
        self.run.as_ref().map_or(&[], |run| &run.requests)
    }

    /// The state of the present attempt's YARN application.
    pub fn application_state(&self) -> Option<AppState> {
        self.application()?;
        Some(self.job.yarn_applications.last()?.state())
    }

    pub fn program(&self) -> Program<'_> {
        Program::of_job(self.job.type_job.as_ref().expect("a job without a type is refused"))
    }

    pub fn is_real(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.is_real)
    }

    pub fn started(&self) -> Option<Time> {
        self.run.as_ref()?.started
    }

    pub fn output(&self) -> Output<'_> {
        Output { base: &self.job.driver_output_resource_uri }
    }

    fn run(&mut self) -> &mut ActiveJob {
        self.run.as_mut().expect("only an active job changes state")
    }

    fn status(&mut self) -> &mut JobStatus {
        self.job.status.get_or_insert_default()
    }

    fn enter(&mut self, state: State, now: Time) {
        let status =
            JobStatus { state: state.into(), state_start_time: now.stamp(), ..Default::default() };
        let job = &mut *self.job;
        job.status_history.reserve_exact(1);
        job.status_history.extend(job.status.replace(status));
    }
}
