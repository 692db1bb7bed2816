//! `requestId`: a repeated request is ignored and gets the first one's result.

use std::fmt::Display;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::checks;
use crate::api::longrunning::Operation;
use crate::api::names::Location;
use crate::api::{CachedMessage, Result};
use crate::sim::{Row, Txn, World};

#[derive(Clone, Serialize, Deserialize)]
pub struct RequestIdRow {
    key: Arc<str>,
    /// The key of the operation that the request made, or the key and UUID of the job.
    result: Arc<str>,
}

impl Row for RequestIdRow {
    fn key(&self) -> &Arc<str> {
        &self.key
    }
}

/// An id counts for one method in one region: Airflow sends the same id to create and to delete.
pub struct RequestId(Option<Arc<str>>);

impl RequestId {
    pub fn new(location: Location, method: &str, request_id: &str) -> Result<Self> {
        checks::token("Request ID", request_id, 40)?;
        let Location { project, region } = location;
        let key = || format!("projects/{project}/regions/{region}/{method}/{request_id}").into();
        Ok(Self((!request_id.is_empty()).then(key)))
    }

    /// What an earlier request with this id made.
    pub fn earlier<'a>(&self, world: &'a World) -> Option<&'a str> {
        Some(&world.receipts.find(self.0.as_ref()?)?.result)
    }

    pub fn keep(self, txn: &mut Txn, result: impl Display) {
        if let Some(key) = self.0 {
            txn.put(RequestIdRow { key, result: result.to_string().into() });
        }
    }

    /// Runs `start`, unless an earlier request's operation still exists.
    pub fn once(
        self,
        txn: &mut Txn,
        start: impl FnOnce(&mut Txn) -> Result<CachedMessage<Operation>>,
    ) -> Result<CachedMessage<Operation>> {
        if let Some(first) = self.earlier(txn).and_then(|key| txn.operations.find(key)) {
            return Ok(first.present(&txn.view()));
        }
        let operation = start(txn)?;
        self.keep(txn, &operation.name);
        Ok(operation)
    }
}
