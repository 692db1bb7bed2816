//! A project's status: what the simulation is doing, and what the request log has to add.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Control;
use crate::api::{Result, Time};
use crate::engine::off_the_workers;
use crate::server::requests::{LoggedCall, Reach};
use crate::sim::controls::status::{self, Failure, Work};

const MAX_FAILED_CALLS: usize = 5;
const MAX_WARNINGS: usize = 20;

/// Each list is newest first, except `work`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProjectStatus {
    pub project: String,
    pub time: Time,
    pub frozen: bool,
    pub work: Vec<Work>,
    pub more_work: usize,
    pub failures: Vec<Failure>,
    pub failed_calls: Vec<CallNote>,
    pub warnings: Vec<CallNote>,
}

#[derive(Serialize, Deserialize)]
pub struct CallNote {
    pub method: String,
    pub time: Time,
    pub status: String,
    pub message: String,
}

pub async fn of(control: &Control<'_>) -> Result<ProjectStatus> {
    let Control { server, project, caller, .. } = control;
    let world = server.engine.world(project).await?;
    Ok(off_the_workers(|| {
        let view = server.engine.view(&world, caller);
        let (work, more_work) = status::work_in_flight(&view);
        let is_notable = |call: &LoggedCall| call.is_telling_failure() || !call.warnings.is_empty();
        let calls =
            server.requests.newest(project, Reach::SinceFirstCall, 0, usize::MAX, is_notable);
        let errors = calls.iter().filter_map(|call| Some((call, &call.error.as_ref()?.message)));
        let warnings = calls.iter().flat_map(|call| call.warnings.iter().map(move |it| (call, it)));
        ProjectStatus {
            project: (*project).into(),
            time: view.now(),
            frozen: world.project.clock.is_frozen(),
            work,
            more_work,
            failures: status::latest_failures(&world),
            failed_calls: notes(errors, MAX_FAILED_CALLS),
            warnings: notes(warnings, MAX_WARNINGS),
        }
    }))
}

/// A client that retries or polls would fill the list with one message.
fn notes<'a>(
    messages: impl Iterator<Item = (&'a LoggedCall, &'a String)>,
    limit: usize,
) -> Vec<CallNote> {
    let note = |(call, message): (&LoggedCall, &String)| CallNote {
        method: call.name().into(),
        time: call.time,
        status: call.status().into(),
        message: message.clone(),
    };
    messages.unique_by(|(_, message)| *message).take(limit).map(note).collect()
}
