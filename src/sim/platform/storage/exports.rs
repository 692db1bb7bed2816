//! The outbox for `--storage-endpoint`. An entry commits with the change that it stands for, and
//! stays until the other server has that change, so neither an outage nor a crash loses output.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::sim::{Row, Txn, World};

/// Says that a bucket or an object is not yet at the other server as it is here.
#[derive(Clone, Serialize, Deserialize)]
pub struct ExportRow {
    key: Arc<str>,
    /// `gs://BUCKET/` or `gs://BUCKET/NAME`.
    pub uri: String,
    version: u64,
}

impl Row for ExportRow {
    fn key(&self) -> &Arc<str> {
        &self.key
    }
}

pub(super) fn note(txn: &mut Txn, bucket: &str, name: &str) {
    if txn.settings.storage_endpoint.is_some() {
        let version = txn.serial();
        put(txn, bucket, name, version);
    }
}

/// For a reset or a restore, which changes rows wholesale. These take no serial, so that the ids
/// that follow them repeat.
pub fn export_changes(txn: &mut Txn, before: &World, version: u64) {
    if txn.settings.storage_endpoint.is_none() {
        return;
    }
    let after = World::clone(txn);
    for bucket in after.buckets.changes_since(&before.buckets).filter_map(|(_, row)| row) {
        put(txn, bucket.name(), "", version);
    }
    let objects = after.objects.changes_since(&before.objects);
    for object in objects.filter_map(|(key, row)| row.or(before.objects.find(key))) {
        put(txn, object.bucket(), object.name(), version);
    }
}

fn put(txn: &mut Txn, bucket: &str, name: &str, version: u64) {
    let uri = format!("gs://{bucket}/{name}");
    let key = format!("projects/{}/{uri}", txn.project()).into();
    txn.put(ExportRow { key, uri, version });
}

/// Removes an entry that was sent, unless the object has changed again since.
pub fn acknowledge(txn: &mut Txn, sent: &ExportRow) {
    if txn.exports.find(&sent.key).is_some_and(|row| row.version == sent.version) {
        txn.delete_row::<ExportRow>(&sent.key);
    }
}
