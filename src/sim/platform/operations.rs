//! Long-running operations. The resource that an operation works on drives it; this module keeps
//! the record.

use std::borrow::Cow;
use std::sync::Arc;

use prost_types::Any;
use serde::{Deserialize, Serialize};

use super::{checks, gateway};
use crate::api::filter::{Field, Source};
use crate::api::longrunning::{Operation, operation};
use crate::api::names::{
    BatchName, ClusterName, JobName, Location, OperationName, Operations, SessionName,
};
use crate::api::{CachedMessage, Code, Message, Result, Status, StringMap, pack};
use crate::sim::{Resource, Row, Txn, View, World};

#[derive(Clone, Serialize, Deserialize)]
pub struct OperationRow {
    pub name: OperationName,
    serial: u64,
    pub about: Arc<About>,
    pub operation: CachedMessage<Operation>,
    /// Whether the response holds gateway links, which depend on who reads them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_links: bool,
    /// The workflow that waits for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    parent: Option<OperationName>,
}

/// What cancelling and filtering need to know, whatever the type of the metadata.
#[derive(Serialize, Deserialize)]
pub struct About {
    pub owner: Owner,
    pub operation_type: String,
    pub cluster_name: String,
    pub labels: StringMap,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Owner {
    Cluster(ClusterName),
    Job(JobName),
    Batch(BatchName),
    Session(SessionName),
    Workflow,
}

pub struct OperationEnded {
    /// The workflow that waits for it.
    pub parent: Option<OperationName>,
}

impl Row for OperationRow {
    const FIELDS: &'static [Field<Self>] = &[
        Field::indexed(
            "status.state",
            Source::State {
                values: &["ACTIVE", "NON_ACTIVE", "PENDING", "RUNNING", "DONE"],
                of: |row| {
                    if row.operation.done { ["DONE", "NON_ACTIVE"] } else { ["RUNNING", "ACTIVE"] }
                },
            },
        ),
        Field::indexed("cluster_name", Source::Text(|row| &row.about.cluster_name)),
        Field::indexed("operation_type", Source::Text(|row| &row.about.operation_type)),
        Field::new("labels", Source::Labels(|row| Cow::Borrowed(&row.about.labels))),
    ];

    fn key(&self) -> &Arc<str> {
        self.name.key()
    }

    fn serial(&self) -> Option<u64> {
        Some(self.serial)
    }

    fn check(&self, _: &World) -> Result<(), String> {
        checks::stored(
            self.operation.name == self.name.to_string(),
            "its operation has another name",
        )
    }
}

impl Resource for OperationRow {
    type Kind = Operations;
}

impl OperationRow {
    pub fn present(&self, view: &View) -> CachedMessage<Operation> {
        let mut operation = self.operation.clone();
        if self.has_links
            && let Some(operation::Result::Response(response)) = &mut operation.result
        {
            gateway::localize_packed(response, view.caller);
        }
        operation
    }

    pub fn error(&self) -> Option<&str> {
        match &self.operation.result {
            Some(operation::Result::Error(error)) => Some(&error.message),
            _ => None,
        }
    }
}

pub fn new_name(txn: &mut Txn, location: Location) -> OperationName {
    OperationName::at(location, &txn.uuid().to_string())
}

/// Records a new operation, and returns the reply to the call that started it.
pub fn start(
    txn: &mut Txn,
    name: &OperationName,
    about: About,
    metadata: &impl Message,
) -> CachedMessage<Operation> {
    let operation = CachedMessage::from(Operation {
        name: name.to_string(),
        metadata: Some(pack(metadata)),
        ..Default::default()
    });
    let serial = txn.serial();
    txn.put(OperationRow {
        name: name.clone(),
        serial,
        about: about.into(),
        operation: operation.clone(),
        has_links: false,
        parent: None,
    });
    operation
}

/// Changes the metadata, if it is an `M`.
pub fn update<M: Message>(txn: &mut Txn, name: &OperationName, edit: impl FnOnce(&mut M)) {
    let metadata = txn.operations.find(name.key()).and_then(|row| row.operation.metadata.as_ref());
    if let Some(mut metadata) = metadata.and_then(|any| any.to_msg::<M>().ok()) {
        edit(&mut metadata);
        txn.edit(name.key(), |row: &mut OperationRow| {
            row.operation.metadata = Some(pack(&metadata))
        });
    }
}

pub fn adopt(txn: &mut Txn, name: &OperationName, workflow: &OperationName) {
    txn.edit(name.key(), |row: &mut OperationRow| row.parent = Some(workflow.clone()));
}

pub fn finish(txn: &mut Txn, name: &OperationName, result: Result<Any>) {
    txn.edit(name.key(), |row: &mut OperationRow| {
        row.has_links = result.as_ref().is_ok_and(gateway::has_links);
        row.operation.done = true;
        row.operation.result = Some(match result {
            Ok(response) => operation::Result::Response(response),
            Err(status) => operation::Result::Error(status.into()),
        });
    });
    let parent = txn.operations.find(name.key()).and_then(|row| row.parent.clone());
    txn.emit(OperationEnded { parent });
}

pub fn cancelled() -> Status {
    Code::Cancelled.with("Operation was cancelled.")
}
