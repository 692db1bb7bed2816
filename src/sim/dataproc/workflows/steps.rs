//! A workflow's steps. What never changes is one row and each step's state is another, so a step
//! stores the same amount however many there are.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::api::names::{JobName, OperationName};
use crate::api::v1::workflow_node::NodeState;
use crate::api::v1::{Job, WorkflowNode};
use crate::api::{CachedMessage, StringMap};
use crate::sim::platform::checks;
use crate::sim::{Row, Txn, World};

#[derive(Clone, Serialize, Deserialize)]
pub struct PlanRow {
    pub(super) workflow: OperationName,
    pub(super) steps: Arc<[PlannedStep]>,
    pub(super) parameters: StringMap,
}

#[derive(Serialize, Deserialize)]
pub struct PlannedStep {
    pub id: String,
    pub prerequisites: Vec<String>,
    /// The positions of the steps that wait for it.
    pub dependants: Vec<usize>,
    pub job: CachedMessage<Job>,
}

impl Row for PlanRow {
    fn key(&self) -> &Arc<str> {
        self.workflow.key()
    }

    fn check(&self, _: &World) -> Result<(), String> {
        let mut dependants = self.steps.iter().flat_map(|step| &step.dependants);
        checks::stored(
            dependants.all(|it| *it < self.steps.len()),
            "a step leads to one that it lacks",
        )?;
        checks::stored(
            self.steps.iter().all(|step| step.job.type_job.is_some()),
            "a step has no type, such as sparkJob",
        )
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StepRow {
    /// The workflow's id and the step's position.
    key: Arc<str>,
    state: StepState,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum StepState {
    /// For this many prerequisites.
    Waiting(usize),
    Running(JobName),
    Ended {
        job: Option<JobName>,
        error: Option<Arc<str>>,
    },
}

impl Row for StepRow {
    fn key(&self) -> &Arc<str> {
        &self.key
    }
}

/// The steps of one workflow.
pub(super) struct Steps {
    workflow: OperationName,
    pub planned: Arc<[PlannedStep]>,
}

impl Steps {
    pub fn of(world: &World, workflow: &OperationName) -> Self {
        let plan = world.workflow_plans.find(workflow.key()).expect("a workflow has a plan");
        Self { workflow: workflow.clone(), planned: plan.steps.clone() }
    }

    /// A step has no row until something happens to it.
    pub fn state(&self, world: &World, position: usize) -> StepState {
        let untouched = || StepState::Waiting(self.planned[position].prerequisites.len());
        world
            .workflow_steps
            .find(&self.key(position))
            .map_or_else(untouched, |row| row.state.clone())
    }

    pub fn set(&self, txn: &mut Txn, position: usize, state: StepState) {
        txn.put(StepRow { key: self.key(position), state });
    }

    pub fn delete(self, txn: &mut Txn) {
        (0..self.planned.len()).for_each(|position| txn.delete_row::<StepRow>(&self.key(position)));
        txn.delete_row::<PlanRow>(self.workflow.key());
    }

    pub fn nodes(&self, world: &World) -> Vec<WorkflowNode> {
        let node = |(position, step): (usize, &PlannedStep)| {
            let (state, job, error) = match self.state(world, position) {
                StepState::Waiting(0) => (NodeState::Runnable, None, None),
                StepState::Waiting(_) => (NodeState::Blocked, None, None),
                StepState::Running(job) => (NodeState::Running, Some(job), None),
                StepState::Ended { job, error: None } => (NodeState::Completed, job, None),
                StepState::Ended { job, error } => (NodeState::Failed, job, error),
            };
            WorkflowNode {
                step_id: step.id.clone(),
                prerequisite_step_ids: step.prerequisites.clone(),
                job_id: job.as_ref().map_or("", JobName::id).into(),
                state: state.into(),
                error: error.as_deref().unwrap_or_default().into(),
            }
        };
        self.planned.iter().enumerate().map(node).collect()
    }

    fn key(&self, position: usize) -> Arc<str> {
        format!("{}/{position}", self.workflow.id()).into()
    }
}
