//! A workflow in flight: its cluster comes up, its steps run, and its cluster goes. A step costs
//! the same however many there are, because the metadata is built only when it is read.

use std::sync::Arc;
use std::time::Duration;

use imbl::Vector;
use serde::{Deserialize, Serialize};

use crate::api::longrunning::Operation;
use crate::api::names::{ClusterName, JobName, OperationName};
use crate::api::v1::workflow_metadata::State;
use crate::api::v1::workflow_node::NodeState;
use crate::api::v1::{
    ClusterOperation, Job, WorkflowGraph, WorkflowMetadata, WorkflowNode, cluster_status,
};
use crate::api::{CachedMessage, Code, Status, StringMap, Time, from_proto_duration, pack};
use crate::sim::dataproc::{clusters, jobs};
use crate::sim::platform::operations::{self, About, Owner};
use crate::sim::{Row, Txn};

/// It exists only while its operation runs.
#[derive(Clone, Serialize, Deserialize)]
pub struct WorkflowRow {
    operation: OperationName,
    cluster: ClusterName,
    plans: Arc<[Plan]>,
    steps: Vector<Step>,
    /// How many steps have not ended.
    open: usize,
    /// Everything but the graph.
    metadata: CachedMessage<WorkflowMetadata>,
    phase: Phase,
    /// Steps whose jobs have ended, with the error of each that failed.
    news: Vector<(usize, Option<String>)>,
    /// Why the workflow will fail, once that is known.
    failure: Option<Status>,
    due: Option<Time>,
    deadline: Option<Time>,
}

/// The part of a step that never changes.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub id: String,
    pub prerequisites: Vec<String>,
    pub dependants: Vec<usize>,
    pub job: CachedMessage<Job>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Step {
    /// For this many prerequisites.
    Waiting(usize),
    Running(JobName),
    Ended {
        job: Option<JobName>,
        error: Option<Arc<str>>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
enum Phase {
    /// With the operation that creates a managed cluster.
    Starting(Option<OperationName>),
    Running,
    DeletingCluster(OperationName),
}

pub struct Target {
    pub cluster: ClusterName,
    pub creation: Option<OperationName>,
}

impl Row for WorkflowRow {
    fn key(&self) -> &Arc<str> {
        self.operation.key()
    }

    fn wake_at(&self) -> Option<Time> {
        self.due.into_iter().chain(self.deadline).min()
    }

    fn wake(mut self, txn: &mut Txn) {
        self.due = None;
        while let Some((step, error)) = self.news.pop_front() {
            self.end_step(txn, step, error);
        }
        if self.deadline.take_if(|deadline| *deadline <= txn.now()).is_some() && self.open > 0 {
            self.stop(txn, Code::DeadlineExceeded.with("Workflow timed out"));
        }
        self.advance(txn);
    }
}

pub(super) fn begin(
    txn: &mut Txn,
    operation: OperationName,
    target: Target,
    plans: Vec<Plan>,
    labels: StringMap,
    metadata: WorkflowMetadata,
) -> CachedMessage<Operation> {
    let Target { cluster, creation } = target;
    let metadata = WorkflowMetadata {
        state: State::Pending.into(),
        start_time: txn.now().stamp(),
        cluster_name: cluster.id().into(),
        cluster_uuid: txn
            .clusters
            .find(cluster.key())
            .map(|row| row.cluster.cluster_uuid.clone())
            .unwrap_or_default(),
        create_cluster: creation.as_ref().map(|child| watch(txn, &operation, child)),
        ..metadata
    };
    let about = About {
        owner: Owner::Workflow,
        operation_type: "WORKFLOW".into(),
        cluster_name: cluster.id().into(),
        labels,
    };
    let row = WorkflowRow {
        operation,
        cluster,
        steps: plans.iter().map(|plan| Step::Waiting(plan.prerequisites.len())).collect(),
        open: plans.len(),
        plans: plans.into(),
        metadata: metadata.into(),
        phase: Phase::Starting(creation),
        news: Vector::new(),
        failure: None,
        due: Some(txn.now()),
        deadline: None,
    };
    let reply = operations::start(txn, &row.operation, about, &row.metadata());
    txn.put(row);
    reply
}

/// Tells a workflow that one of its cluster operations or, with `news`, one of its jobs has ended.
pub fn notify(txn: &mut Txn, workflow: &OperationName, news: Option<(usize, Option<String>)>) {
    let now = txn.now();
    txn.edit(workflow.key(), |row: &mut WorkflowRow| {
        row.news.extend(news);
        row.due = Some(now);
    });
}

pub fn cancel(txn: &mut Txn, workflow: &OperationName) {
    if let Some(mut row) = txn.workflows.find(workflow.key()).cloned().filter(|row| row.open > 0) {
        row.stop(txn, Code::Cancelled.with("Workflow cancelled"));
        row.advance(txn);
    }
}

impl WorkflowRow {
    pub fn metadata(&self) -> WorkflowMetadata {
        let node = |(plan, step): (&Plan, &Step)| {
            let (state, job, error) = match step {
                Step::Waiting(0) => (NodeState::Runnable, None, None),
                Step::Waiting(_) => (NodeState::Blocked, None, None),
                Step::Running(job) => (NodeState::Running, Some(job), None),
                Step::Ended { job, error: None } => (NodeState::Completed, job.as_ref(), None),
                Step::Ended { job, error } => (NodeState::Failed, job.as_ref(), error.as_deref()),
            };
            WorkflowNode {
                step_id: plan.id.clone(),
                prerequisite_step_ids: plan.prerequisites.clone(),
                job_id: job.map_or("", JobName::id).into(),
                state: state.into(),
                error: error.unwrap_or_default().into(),
            }
        };
        let nodes = self.plans.iter().zip(&self.steps).map(node).collect();
        WorkflowMetadata { graph: Some(WorkflowGraph { nodes }), ..(*self.metadata).clone() }
    }

    /// Goes as far as it can, then stores or removes the row.
    fn advance(mut self, txn: &mut Txn) {
        if self.metadata.state() == State::Pending {
            self.metadata.set_state(State::Running);
        }
        if let Phase::Starting(creation) = self.phase.clone() {
            let outcome = creation.map_or(Some(Ok(())), |creation| {
                follow(txn, &creation, &mut self.metadata.create_cluster)
            });
            match outcome {
                _ if self.open == 0 => self.phase = Phase::Running,
                Some(Ok(())) => self.start_steps(txn),
                Some(Err(cause)) => {
                    self.stop(txn, cause);
                    self.phase = Phase::Running;
                }
                None => {}
            }
        }
        match self.phase.clone() {
            Phase::Running if self.open == 0 => self.clean_up(txn),
            Phase::DeletingCluster(deletion)
                if follow(txn, &deletion, &mut self.metadata.delete_cluster).is_some() =>
            {
                self.finish(txn)
            }
            _ => txn.put(self),
        }
    }

    fn start_steps(&mut self, txn: &mut Txn) {
        (self.phase, self.metadata.dag_start_time) = (Phase::Running, txn.now().stamp());
        self.deadline =
            self.metadata.dag_timeout.map(|timeout| txn.now() + from_proto_duration(timeout));
        for step in 0..self.steps.len() {
            self.submit_if_ready(txn, step);
        }
    }

    fn submit_if_ready(&mut self, txn: &mut Txn, step: usize) {
        if !matches!(self.steps[step], Step::Waiting(0)) {
            return;
        }
        match jobs::admit(txn, self.operation.location(), (*self.plans[step].job).clone()) {
            Ok(job) => {
                self.steps[step] = Step::Running(job.name.clone());
                txn.put(job.in_workflow(&self.operation, step));
            }
            Err(refusal) => self.end_step(txn, step, Some(refusal.message)),
        }
    }

    fn end_step(&mut self, txn: &mut Txn, step: usize, error: Option<String>) {
        let (plans, failed) = (self.plans.clone(), error.is_some());
        self.close(step, error.map(Into::into));
        if !failed {
            for &next in &plans[step].dependants {
                if let Step::Waiting(blockers) = &mut self.steps[next] {
                    *blockers -= 1;
                    self.submit_if_ready(txn, next);
                }
            }
            return;
        }
        self.failure.get_or_insert_with(|| Code::Aborted.with("Workflow failed"));
        let reason: Arc<str> = format!("Skipped, node {} failed", plans[step].id).into();
        let mut doomed = plans[step].dependants.clone();
        while let Some(next) = doomed.pop() {
            if matches!(self.steps[next], Step::Waiting(_)) {
                self.close(next, Some(reason.clone()));
                doomed.extend(&plans[next].dependants);
            }
        }
    }

    fn close(&mut self, step: usize, error: Option<Arc<str>>) {
        let job = match &self.steps[step] {
            Step::Running(job) => Some(job.clone()),
            _ => None,
        };
        self.steps[step] = Step::Ended { job, error };
        self.open -= 1;
    }

    /// Skips the steps that have not started, and cancels the jobs of those that have.
    fn stop(&mut self, txn: &mut Txn, cause: Status) {
        let reason: Arc<str> = format!("Skipped: {cause}").into();
        for (position, step) in self.steps.clone().iter().enumerate() {
            match step {
                Step::Waiting(_) => self.close(position, Some(reason.clone())),
                Step::Running(job) => jobs::lifecycle::cancel(txn, job),
                Step::Ended { .. } => {}
            }
        }
        self.failure = Some(cause);
    }

    fn clean_up(mut self, txn: &mut Txn) {
        self.deadline = None;
        self.metadata.dag_end_time = self.metadata.dag_start_time.and(txn.now().stamp());
        let is_own = |row: &&clusters::ClusterRow| {
            self.metadata.create_cluster.is_some()
                && row.cluster.cluster_uuid == self.metadata.cluster_uuid
                && row.state() != cluster_status::State::Deleting
        };
        let Some(cluster) = txn.clusters.find(self.cluster.key()).filter(is_own).cloned() else {
            return self.finish(txn);
        };
        let deletion = OperationName::parse(&clusters::delete(txn, cluster, Duration::ZERO).name)
            .expect("a name that was just made");
        // Deleting has ended a creation that was still under way.
        if let Some(creation) = &mut self.metadata.create_cluster {
            creation.done = true;
        }
        self.metadata.delete_cluster = Some(watch(txn, &self.operation, &deletion));
        self.phase = Phase::DeletingCluster(deletion);
        txn.put(self);
    }

    fn finish(self, txn: &mut Txn) {
        let done = WorkflowMetadata {
            state: State::Done.into(),
            end_time: txn.now().stamp(),
            ..self.metadata()
        };
        operations::update(txn, &self.operation, |metadata| *metadata = done);
        operations::finish(txn, &self.operation, self.failure.map_or(Ok(pack(&())), Err));
        txn.delete_row::<Self>(self.operation.key());
    }
}

fn watch(txn: &mut Txn, workflow: &OperationName, child: &OperationName) -> ClusterOperation {
    operations::adopt(txn, child, workflow);
    ClusterOperation { operation_id: child.to_string(), ..Default::default() }
}

/// How a cluster operation ended, if it has, which is also noted in `summary`.
fn follow(
    txn: &Txn,
    operation: &OperationName,
    summary: &mut Option<ClusterOperation>,
) -> Option<Result<(), Status>> {
    let error = txn.operations.find(operation.key()).filter(|row| row.operation.done)?.error();
    let summary = summary.get_or_insert_default();
    (summary.done, summary.error) = (true, error.unwrap_or_default().into());
    Some(error.map_or(Ok(()), |error| {
        Err(Code::Aborted.with(format!("Workflow failed to create its cluster: {error}")))
    }))
}
