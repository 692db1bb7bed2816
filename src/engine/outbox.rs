//! What has yet to reach `--storage-endpoint`. An entry commits with the change that it stands for,
//! and stays until the other server has that change, so neither an outage nor a crash loses output.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::Engine;
use crate::sim::kernel::Record;
use crate::sim::platform::storage::{is_volume, split_uri};
use crate::store::{Change, OUTBOX_KIND, OUTBOX_SCOPE};

#[derive(Default)]
pub(super) struct Outbox {
    buckets: Mutex<BTreeMap<Arc<str>, PendingByUri>>,
    last_number: AtomicU64,
    pub added: watch::Sender<()>,
    attempted: watch::Sender<()>,
}

/// That order puts an output's text before its end marker.
type PendingByUri = BTreeMap<Arc<str>, Pending>;

/// Says that a bucket (as `gs://BUCKET/`) or an object is not yet at the other server as it is here.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Export {
    pub project: Arc<str>,
    pub uri: Arc<str>,
}

#[derive(Clone)]
pub(super) struct Pending {
    pub export: Export,
    /// Of its records: one for each change since it was last sent.
    numbers: Vec<u64>,
    pub has_failed: bool,
}

/// The exports of one commit, each with its record's number.
pub(super) struct Exports(Vec<(u64, Export)>);

impl Exports {
    pub fn records(&self) -> impl Iterator<Item = Change> {
        self.0.iter().map(|(number, export)| record(*number, Some(export)))
    }
}

impl Pending {
    /// The records that take it out of the store.
    pub fn removals(&self) -> impl Iterator<Item = Change> {
        self.numbers.iter().map(|number| record(*number, None))
    }
}

fn record(number: u64, export: Option<&Export>) -> Change {
    (OUTBOX_SCOPE.into(), Record::new(OUTBOX_KIND, &number.to_string().into(), export))
}

impl Outbox {
    pub fn load(&self, key: &str, json: &str) -> serde_json::Result<()> {
        let number = serde_json::from_str(key)?;
        self.last_number.fetch_max(number, Relaxed);
        self.add(Exports(vec![(number, serde_json::from_str(json)?)]));
        Ok(())
    }

    /// Once the change is published, so that the exporter finds it.
    pub fn add(&self, Exports(exports): Exports) {
        if exports.is_empty() {
            return;
        }
        let mut buckets = self.buckets.lock();
        for (number, export) in exports {
            let bucket =
                buckets.entry(split_uri(&export.uri).unwrap_or_default().0.into()).or_default();
            let mut numbers = bucket.remove(&export.uri).map(|it| it.numbers).unwrap_or_default();
            numbers.push(number);
            bucket.insert(export.uri.clone(), Pending { export, numbers, has_failed: false });
        }
        self.added.send_replace(());
    }

    pub fn buckets(&self) -> Vec<Arc<str>> {
        self.buckets.lock().keys().cloned().collect()
    }

    pub fn pending(&self, bucket: &str) -> Vec<Pending> {
        self.buckets.lock().get(bucket).map(|it| it.values().cloned().collect()).unwrap_or_default()
    }

    /// Notes how an attempt went. An entry that has changed again since stays as it is.
    pub fn settle(&self, bucket: &str, tried: &Pending, is_done: bool) {
        let mut buckets = self.buckets.lock();
        let Some(entries) = buckets.get_mut(bucket) else { return };
        let Some(entry) = entries.get_mut(&tried.export.uri) else { return };
        entry.has_failed = entry.numbers == tried.numbers;
        entry.numbers.retain(|number| !is_done || !tried.numbers.contains(number));
        if entry.numbers.is_empty() {
            entries.remove(&tried.export.uri);
        }
        if entries.is_empty() {
            buckets.remove(bucket);
        }
        self.attempted.send_replace(());
    }

    /// The project's entries up to `last_number` that have not been tried.
    fn has_untried(&self, project: &str, last_number: u64) -> bool {
        let is_awaited = |it: &Pending| {
            !it.has_failed && *it.export.project == *project && it.numbers[0] <= last_number
        };
        self.buckets.lock().values().flat_map(BTreeMap::values).any(is_awaited)
    }
}

impl Engine {
    /// Waits until the other server has been offered what the project shows now, so that a client
    /// who sees a job as done can read its output there. What it does not take is not waited for.
    pub async fn exported(&self, project: &str) {
        let outbox = &self.0.outbox;
        let last_number = outbox.last_number.load(Relaxed);
        let mut attempts = outbox.attempted.subscribe();
        while self.settings().storage_endpoint.is_some()
            && outbox.has_untried(project, last_number)
            && attempts.changed().await.is_ok()
        {}
    }

    /// `uris` is asked only if there is another server.
    pub(super) fn exports(
        &self,
        project: &Arc<str>,
        uris: impl FnOnce() -> BTreeSet<Arc<str>>,
    ) -> Exports {
        let mut uris =
            self.settings().storage_endpoint.as_ref().map(|_| uris()).unwrap_or_default();
        uris.retain(|uri| !split_uri(uri).is_some_and(|(bucket, _)| is_volume(bucket)));
        let numbered = |uri| {
            (
                self.0.outbox.last_number.fetch_add(1, Relaxed) + 1,
                Export { project: project.clone(), uri },
            )
        };
        Exports(uris.into_iter().map(numbered).collect())
    }
}
