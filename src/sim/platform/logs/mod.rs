//! Cloud Logging. The simulation notes what it does as compact [`Line`]s, which become log entries
//! only when someone reads them.

mod entry;
mod journal;
mod methods;
mod query;

use std::fmt;
use std::sync::Arc;

pub use entry::Entry;
pub use journal::{ChunkRow, Journal, JournalIndex, Tally, flush};
pub use methods::{list_log_entries, list_logs};
pub use query::Query;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::api::Time;
pub use crate::api::logging_type::LogSeverity as Severity;
use crate::api::names::ClusterName;
use crate::sim::dataproc::clusters::ClusterRow;
use crate::sim::dataproc::scheduler::{NodeName, Role};
use crate::sim::{Txn, World};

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
    pub fn new(name: &Arc<str>, uuid: &str, cluster: Option<&ClusterRow>) -> Self {
        let uuid = uuid.parse().unwrap_or_default();
        Self { name: name.clone(), uuid, cluster: cluster.map(ClusterRow::incarnation) }
    }

    pub fn named(name: &Arc<str>) -> Self {
        Self { name: name.clone(), uuid: Uuid::nil(), cluster: None }
    }

    fn find(world: &World, name: &Arc<str>) -> Self {
        if let Some(job) = world.jobs.find(name) {
            return job.log_source(world);
        }
        world.clusters.find(name).map_or_else(|| Self::named(name), ClusterRow::log_source)
    }
}

impl ClusterRow {
    pub fn incarnation(&self) -> Incarnation {
        let uuid = self.cluster.cluster_uuid.parse().unwrap_or_default();
        Incarnation { name: self.name.clone(), uuid, created: self.created }
    }

    pub fn log_source(&self) -> Source {
        Source::new(self.name.key(), &self.cluster.cluster_uuid, Some(self))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Line {
    pub log: Log,
    #[serde(with = "severity_number")]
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
    ContainerStarted { role: Role, node: NodeName, memory_mb: u32 },
    Call(Box<Call>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Call {
    /// The short name.
    pub method: Box<str>,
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

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Driver => "job driver",
            Self::ClusterModeDriver => "Spark driver",
            Self::ApplicationMaster => "application master",
            Self::Executor => "executor",
        })
    }
}

/// Runs an admin call, and records it if it succeeds.
pub fn audited<T>(
    txn: &mut Txn,
    method: &str,
    resource: &str,
    work: impl FnOnce(&mut Txn) -> crate::api::Result<T>,
) -> crate::api::Result<T> {
    let addressed = Source::find(txn, &resource.into());
    let (reply, created) = txn.noting_first_row_in(resource, work);
    let source = created.map_or(addressed, |name| Source::find(txn, &name));
    let principal = txn.caller.principal.as_ref().map(|_| txn.caller.email("").into());
    let call = Message::Call(Box::new(Call { method: method.into(), principal }));
    txn.log(&source, [Line::new(Log::Audit, Severity::Notice, call)]);
    reply
}

mod severity_number {
    use serde::{Deserialize, Deserializer, Serializer, de};

    use super::Severity;

    pub fn serialize<S: Serializer>(severity: &Severity, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_i32((*severity).into())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Severity, D::Error> {
        i32::deserialize(input)?.try_into().map_err(de::Error::custom)
    }
}
