//! Interactive sessions.

mod create;
pub mod lifecycle;

use std::borrow::Cow;
use std::sync::Arc;

pub use create::create_session;
use serde::{Deserialize, Serialize};

use super::usage::Rate;
use crate::api::filter::{Dialect, Field, Filter, Source};
use crate::api::longrunning::Operation;
use crate::api::names::{Location, OperationName, SessionName, Sessions};
use crate::api::paging::{Page, Pager};
use crate::api::v1::session::State;
use crate::api::v1::session_operation_metadata::SessionOperationType as Kind;
use crate::api::v1::{
    DeleteSessionRequest, GetSessionRequest, ListSessionsRequest, Session, TerminateSessionRequest,
};
use crate::api::{CachedMessage, Result, Status, Time};
use crate::sim::platform::checks;
use crate::sim::platform::idempotency::RequestId;
use crate::sim::platform::quotas::Footprint;
use crate::sim::platform::script::ScriptedOutcome;
use crate::sim::platform::wait::Wait;
use crate::sim::{Index, Resource, Row, Txn, View, World};

#[derive(Clone, Serialize, Deserialize)]
pub struct SessionRow {
    pub name: SessionName,
    serial: u64,
    pub session: CachedMessage<Session>,
    /// The operations that wait on it, and what each asked for.
    operations: Vec<(OperationName, Goal)>,
    /// When it leaves its present state by itself.
    due: Option<Time>,
    expires: Option<Time>,
    started: Option<Time>,
    script: ScriptedOutcome,
    rate: Rate,
    footprint: Footprint,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Goal {
    Create,
    Terminate,
    Delete,
}

impl Goal {
    fn describe(self) -> (Kind, &'static str) {
        match self {
            Self::Create => (Kind::Create, "Create session"),
            Self::Terminate => (Kind::Terminate, "Terminate session"),
            Self::Delete => (Kind::Delete, "Delete session"),
        }
    }
}

impl Row for SessionRow {
    const FIELDS: &'static [Field<Self>] = &[
        Field::indexed("session_id", Source::Text(|row| row.name.id())),
        Field::indexed("session_uuid", Source::Text(|row| &row.session.uuid)),
        Field::indexed(
            "state",
            Source::State {
                values: &["CREATING", "ACTIVE", "TERMINATING", "TERMINATED", "FAILED"],
                of: |row| [row.session.state().as_str_name(); 2],
            },
        ),
        Field::new(
            "create_time",
            Source::Time(|row| row.session.create_time.map(Time::from).unwrap_or_default()),
        ),
        Field::indexed("labels", Source::Labels(|row| Cow::Borrowed(&row.session.labels))),
    ];

    fn key(&self) -> &Arc<str> {
        self.name.key()
    }

    fn serial(&self) -> Option<u64> {
        Some(self.serial)
    }

    fn wake_at(&self) -> Option<Time> {
        self.due.into_iter().chain(self.expires).min()
    }

    fn wake(self, txn: &mut Txn) {
        lifecycle::wake(txn, self);
    }

    fn reindex(index: &mut Index, old: Option<&Self>, new: Option<&Self>) {
        index.usage.replace(old.and_then(Self::usage), new.and_then(Self::usage));
    }

    fn check(&self, world: &World) -> Result<(), String> {
        let has_operations =
            self.operations.iter().all(|(name, _)| world.operations.contains(name));
        checks::stored(has_operations, "one of its operations is missing")?;
        self.footprint.check().and(self.script.check(world))
    }
}

impl Resource for SessionRow {
    type Kind = Sessions;
}

impl SessionRow {
    /// An active session is not work in flight.
    pub fn wait(&self) -> Option<Wait> {
        let is_changing = matches!(self.session.state(), State::Creating | State::Terminating);
        is_changing.then(|| Wait::of_run(self.due, self.script.is_empty()))
    }

    /// Its region and its VMs, while it has any.
    fn usage(&self) -> Option<(&str, Footprint)> {
        (self.session.state() == State::Active)
            .then(|| (self.name.location().region, self.footprint))
    }

    fn is_finished(&self) -> bool {
        matches!(self.session.state(), State::Terminated | State::Failed)
    }
}

pub fn get_session(view: &View, request: GetSessionRequest) -> Result<CachedMessage<Session>> {
    Ok(view.sessions.get(&SessionName::parse(&request.name)?)?.session.clone())
}

pub fn list_sessions(view: &View, request: ListSessionsRequest) -> Result<Page<Session>> {
    let ListSessionsRequest { parent, page_size, page_token, filter } = &request;
    let location = Location::parse(parent)?;
    let pager =
        Pager::new(*page_size, 20, page_token, &[location.project, location.region, filter])?;
    let filter = Filter::new(filter, SessionRow::FIELDS, Dialect::Full)?;
    let (rows, token) = view.sessions.page_by_age(location, &filter, &pager)?;
    Ok(Page::new("sessions", rows.iter().map(|row| row.session.clone()), token))
}

pub fn terminate_session(
    txn: &mut Txn,
    request: TerminateSessionRequest,
) -> Result<CachedMessage<Operation>> {
    let name = SessionName::parse(&request.name)?;
    RequestId::new(name.location(), "TerminateSession", &request.request_id)?.once(txn, |txn| {
        let row = txn.sessions.get(&name)?.clone();
        if row.is_finished() {
            let state = row.session.state().as_str_name();
            return Err(Status::precondition(format!(
                "Cannot terminate session '{name}' in state {state}."
            )));
        }
        Ok(lifecycle::pursue(txn, row, Goal::Terminate, Vec::new()))
    })
}

/// A session that is still up is terminated first.
pub fn delete_session(
    txn: &mut Txn,
    request: DeleteSessionRequest,
) -> Result<CachedMessage<Operation>> {
    let name = SessionName::parse(&request.name)?;
    RequestId::new(name.location(), "DeleteSession", &request.request_id)?.once(txn, |txn| {
        let row = txn.sessions.get(&name)?.clone();
        Ok(lifecycle::pursue(txn, row, Goal::Delete, Vec::new()))
    })
}
