//! `requestId`: a repeated request is ignored and gets the first one's result.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use imbl::OrdSet;
use serde::{Deserialize, Serialize};

use super::checks;
use crate::api::longrunning::Operation;
use crate::api::names::Location;
use crate::api::{CachedMessage, Result, Time};
use crate::sim::{Index, Row, Txn};

/// Far longer than any client retries.
const LIFETIME: Duration = Duration::from_hours(7 * 24);
const MAX_IDS: usize = 100_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct RequestIdRow {
    key: Arc<str>,
    /// The key of the operation that the request made, or the key and UUID of the job.
    result: Arc<str>,
    made: Time,
}

#[derive(Clone, Default)]
pub struct RequestIdsByAge(OrdSet<(Time, Arc<str>)>);

impl Row for RequestIdRow {
    fn key(&self) -> &Arc<str> {
        &self.key
    }

    fn reindex(index: &mut Index, old: Option<&Self>, new: Option<&Self>) {
        let place = |row: &Self| (row.made, row.key.clone());
        old.inspect(|old| drop(index.request_ids.0.remove(&place(old))));
        index.request_ids.0.extend(new.map(place));
    }
}

/// An id counts for one method in one region: Airflow sends the same id to create and to delete.
pub struct RequestId(Option<Arc<str>>);

impl RequestId {
    pub fn new(location: Location, method: &str, request_id: &str) -> Result<Self> {
        checks::token("Request ID", request_id, 40)?;
        let key = || [location.region, method, request_id].join("/").into();
        Ok(Self((!request_id.is_empty()).then(key)))
    }

    /// What an earlier request with this id made.
    pub fn earlier<'a>(&self, txn: &'a Txn) -> Option<&'a str> {
        let row = txn.request_ids.find(self.0.as_ref()?)?;
        (txn.now().since(row.made) < LIFETIME).then_some(&row.result)
    }

    pub fn keep(self, txn: &mut Txn, result: impl Display) {
        if let Some(key) = self.0 {
            txn.put(RequestIdRow { key, result: result.to_string().into(), made: txn.now() });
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

pub fn expire(txn: &mut Txn) {
    while let Some((made, key)) = txn.index.request_ids.0.get_min().cloned()
        && (txn.now().since(made) >= LIFETIME || txn.request_ids.len() > MAX_IDS)
    {
        txn.delete_row::<RequestIdRow>(&key);
    }
}
