//! Cloud Logging. The simulation notes what it does as compact [`Line`]s, which become log entries
//! only when someone reads them.

mod entry;
mod journal;
mod methods;
mod query;

use std::borrow::Cow;
use std::sync::Arc;

pub use entry::Entry;
pub use journal::{ChunkRow, Journal, flush};
pub use methods::{list_log_entries, list_logs};
pub use query::Query;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::program::Role;
use crate::api::Time;
pub use crate::api::logging_type::LogSeverity as Severity;
use crate::api::names::ClusterName;

/// Longer lines are cut, as Cloud Logging's limit on an entry would cut them.
const MAX_LINE: usize = 256 * 1024;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Log {
    JobDriver,
    JobContainer,
    UserLogs,
    ResourceManager,
    NodeManager,
    Autoscaler,
    Output,
    Spark,
    Agent,
    Container,
    Audit,
}

impl Log {
    pub fn id(self) -> &'static str {
        match self {
            Self::JobDriver => "dataproc.job.driver",
            Self::JobContainer => "dataproc.job.yarn.container",
            Self::UserLogs => "yarn-userlogs",
            Self::ResourceManager => "hadoop-yarn-resourcemanager",
            Self::NodeManager => "hadoop-yarn-nodemanager",
            Self::Autoscaler => "dataproc.googleapis.com/autoscaler",
            Self::Output => "dataproc.googleapis.com/output",
            Self::Spark => "dataproc.googleapis.com/spark",
            Self::Agent => "dataproc.googleapis.com/agent",
            Self::Container => "dataproc.googleapis.com/container",
            Self::Audit => "cloudaudit.googleapis.com/activity",
        }
    }

    pub fn name(self, project: &str) -> String {
        format!("projects/{project}/logs/{}", self.id().replace('/', "%2F"))
    }
}

/// The resource that lines are about. It holds all that an entry shows, so entries outlive it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub name: Arc<str>,
    pub uuid: Uuid,
    pub cluster: Option<Incarnation>,
}

/// One of the clusters that have had a name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Incarnation {
    pub name: ClusterName,
    pub uuid: Uuid,
    pub created: Time,
}

impl Incarnation {
    /// YARN's id for the cluster: the millisecond at which it started. Under a frozen clock that
    /// would be the same for all, whose event logs would then overwrite each other.
    pub fn yarn_id(&self) -> u64 {
        const SPREAD: u128 = 100_000_000;
        self.created.micros().unsigned_abs() / 1000 + (self.uuid.as_u128() % SPREAD) as u64
    }

    pub fn application_id(&self, number: u32) -> String {
        format!("application_{}_{number:04}", self.yarn_id())
    }
}

impl Source {
    pub fn named(name: &Arc<str>) -> Self {
        Self { name: name.clone(), uuid: Uuid::nil(), cluster: None }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Line {
    pub log: Log,
    #[serde(with = "crate::api::enum_number")]
    pub severity: Severity,
    /// The number of the YARN application that it belongs to, or zero.
    pub application: u32,
    pub message: Message,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Message {
    Text(Box<str>),
    ApplicationAccepted,
    ApplicationFinished,
    ApplicationFailed,
    ApplicationKilled,
    ContainerStarted { role: Role, node: Arc<str>, memory_mb: u32 },
    Call(Box<Call>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Call {
    /// The short name.
    pub method: Cow<'static, str>,
    pub principal: Option<Box<str>>,
}

impl Line {
    pub fn new(log: Log, severity: Severity, message: Message) -> Self {
        Self { log, severity, application: 0, message }
    }

    pub fn text(log: Log, severity: Severity, text: &str) -> Self {
        Self::new(log, severity, Message::Text(text[..text.floor_char_boundary(MAX_LINE)].into()))
    }

    /// What a program printed, a line at a time.
    pub fn printed(log: Log, text: &str) -> impl Iterator<Item = Self> {
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        lines.map(move |line| Self::text(log, severity_of(line), line))
    }

    /// What counts towards the cap on a project's logs: its text, and the allocation that holds it.
    fn text_bytes(&self) -> u64 {
        if let Message::Text(text) = &self.message { text.len() as u64 + 32 } else { 0 }
    }

    fn node(&self) -> Option<&Arc<str>> {
        if let Message::ContainerStarted { node, .. } = &self.message { Some(node) } else { None }
    }

    pub fn of_application(self, application: u32) -> Self {
        Self { application, ..self }
    }
}

/// Reads a log4j level near the start of a line, or the name of an exception at its start.
fn severity_of(line: &str) -> Severity {
    let mut words = line.split([' ', ':']).filter(|word| !word.is_empty()).take(6).enumerate();
    let level = words.find_map(|(position, word)| match word {
        "DEBUG" => Some(Severity::Debug),
        "INFO" => Some(Severity::Info),
        "WARN" | "WARNING" => Some(Severity::Warning),
        "ERROR" | "FATAL" | "Traceback" => Some(Severity::Error),
        _ => (position == 0 && (word.ends_with("Exception") || word.ends_with("Error")))
            .then_some(Severity::Error),
    });
    level.unwrap_or(Severity::Info)
}
