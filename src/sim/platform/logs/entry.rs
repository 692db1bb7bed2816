//! A line as Cloud Logging shows it.

use std::borrow::Cow;

use prost_types::{Struct, Value};

use super::{ChunkRow, Line, Log, Message};
use crate::api::audit::{AuditLog, AuthenticationInfo};
use crate::api::common::MonitoredResource;
use crate::api::logging::LogEntry;
use crate::api::logging::log_entry::Payload;
use crate::api::names::project_of;
use crate::api::{ROUTES, StringMap, pack};
use crate::sim::{Caller, Row};

const SERVICE: &str = "dataproc.googleapis.com";

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub chunk: &'a ChunkRow,
    pub position: usize,
}

pub(super) type Fields<'a> = Vec<(&'static str, Cow<'a, str>)>;

impl<'a> Entry<'a> {
    pub fn line(self) -> &'a Line {
        &self.chunk.lines[self.position]
    }

    pub(super) fn project(self) -> &'a str {
        project_of(&self.chunk.source.name)
    }

    /// Sorts as entries do.
    pub(super) fn insert_id(self) -> String {
        format!("{}{:03x}", self.chunk.key(), self.position)
    }

    fn segment(self, position: usize) -> &'a str {
        self.chunk.source.name.split('/').nth(position).unwrap_or_default()
    }

    pub fn resource_type(self) -> &'static str {
        match (self.line().log, self.segment(4)) {
            (Log::JobDriver | Log::JobContainer, _) => "cloud_dataproc_job",
            _ if self.chunk.source.cluster.is_some() => "cloud_dataproc_cluster",
            (_, "batches") => "cloud_dataproc_batch",
            (_, "sessions") => "cloud_dataproc_session",
            _ => "audited_resource",
        }
    }

    pub(super) fn resource_labels(self) -> Fields<'a> {
        let (source, region, id) = (&self.chunk.source, self.segment(3), self.segment(5));
        let mut labels = match (self.resource_type(), &source.cluster) {
            ("cloud_dataproc_job", _) => vec![
                ("job_id", id.into()),
                ("job_uuid", source.uuid.to_string().into()),
                ("region", region.into()),
            ],
            (_, Some(cluster)) => vec![
                ("cluster_name", cluster.name.id().into()),
                ("cluster_uuid", cluster.uuid.to_string().into()),
                ("region", region.into()),
            ],
            ("cloud_dataproc_batch", _) => {
                vec![("batch_id", id.into()), ("location", region.into())]
            }
            ("cloud_dataproc_session", _) => {
                vec![("session_id", id.into()), ("location", region.into())]
            }
            _ => vec![("method", self.message()), ("service", SERVICE.into())],
        };
        labels.push(("project_id", self.project().into()));
        labels
    }

    /// Only a job's entries have labels, which name its cluster.
    pub(super) fn labels(self) -> Fields<'a> {
        match (self.resource_type(), &self.chunk.source.cluster) {
            ("cloud_dataproc_job", Some(cluster)) => vec![
                ("dataproc.googleapis.com/cluster_name", cluster.name.id().into()),
                ("dataproc.googleapis.com/cluster_uuid", cluster.uuid.to_string().into()),
            ],
            _ => Vec::new(),
        }
    }

    fn application(self) -> Option<String> {
        let number = Some(self.line().application).filter(|number| *number > 0)?;
        Some(self.chunk.source.cluster.as_ref()?.application_id(number))
    }

    /// For an audit entry, the method's full name.
    pub fn message(self) -> Cow<'a, str> {
        let state = |state| format!("{} is {state}", self.application().unwrap_or_default()).into();
        match &self.line().message {
            Message::Text(text) => Cow::Borrowed(text),
            Message::ApplicationAccepted => state("ACCEPTED"),
            Message::ApplicationFinished => state("FINISHED"),
            Message::ApplicationFailed => state("FAILED"),
            Message::ApplicationKilled => state("KILLED"),
            Message::ContainerStarted { role, node, memory_mb } => {
                format!("Started {role} on {node} with {memory_mb} MB").into()
            }
            Message::Call(call) => {
                let mut methods = ROUTES.iter().map(|route| route.method);
                let full = methods.find(|full| full.rsplit('.').next() == Some(&*call.method));
                full.unwrap_or(&call.method).into()
            }
        }
    }

    fn principal(self) -> Option<String> {
        let Message::Call(call) = &self.line().message else { return None };
        let own = call.principal.as_deref().map(String::from);
        Some(own.unwrap_or_else(|| Caller::default().email(self.project())))
    }

    pub(super) fn json_payload(self) -> Fields<'a> {
        let message = (self.line().log != Log::Audit).then(|| ("message", self.message()));
        message.into_iter().chain(self.application().map(|id| ("application", id.into()))).collect()
    }

    pub(super) fn proto_payload(self) -> Fields<'a> {
        let Some(principal) = self.principal() else { return Vec::new() };
        vec![
            ("@type", "type.googleapis.com/google.cloud.audit.AuditLog".into()),
            ("serviceName", SERVICE.into()),
            ("methodName", self.message()),
            ("resourceName", Cow::Borrowed(&self.chunk.source.name)),
            ("authenticationInfo.principalEmail", principal.into()),
        ]
    }

    pub(super) fn to_proto(self) -> LogEntry {
        let map = |fields: Fields| -> StringMap {
            fields.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
        };
        let payload = match self.principal() {
            Some(principal_email) => Payload::ProtoPayload(pack(&AuditLog {
                service_name: SERVICE.into(),
                method_name: self.message().into(),
                resource_name: self.chunk.source.name.to_string(),
                authentication_info: Some(AuthenticationInfo {
                    principal_email,
                    ..Default::default()
                }),
                ..Default::default()
            })),
            None => {
                let fields = map(self.json_payload()).into_iter();
                let fields = fields.map(|(key, text)| (key, Value::from(text))).collect();
                Payload::JsonPayload(Struct { fields })
            }
        };
        LogEntry {
            log_name: self.line().log.name(self.project()),
            resource: Some(MonitoredResource {
                r#type: self.resource_type().into(),
                labels: map(self.resource_labels()),
            }),
            timestamp: self.chunk.time.stamp(),
            receive_timestamp: self.chunk.time.stamp(),
            severity: self.line().severity.into(),
            insert_id: self.insert_id(),
            labels: map(self.labels()),
            payload: Some(payload),
            ..Default::default()
        }
    }
}
