//! Where lines are kept: in chunks, each from one source at one instant, keyed by time.

use std::ops::RangeInclusive;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use serde::{Deserialize, Serialize};

use super::{Line, Log, Severity, Source};
use crate::api::Time;
use crate::api::names::{last_segment, project_of};
use crate::sim::{Index, Row, Txn, World, index_hash_within};

const MAX_ENTRIES: u64 = 1_000_000;
/// Keeps the unit in which old entries are dropped small.
const MAX_CHUNK: usize = 1000;

#[derive(Clone, Serialize, Deserialize)]
pub struct ChunkRow {
    key: Arc<str>,
    pub time: Time,
    pub source: Source,
    pub lines: Box<[Line]>,
}

/// The lines of a transaction that are not rows yet.
#[derive(Default)]
pub struct Journal(Vec<(Time, Source, Vec<Line>)>);

/// A project's running totals.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tally {
    chunks: u64,
    entries: u64,
    pub dropped_entries: u64,
    pub dropped_samples: u64,
}

#[derive(Clone, Default)]
pub struct JournalIndex {
    /// Each chunk, under the id of its source and under the name of its cluster.
    by_id: OrdSet<(u64, Arc<str>)>,
    /// The logs that a project has written to. A log stays when its entries roll over.
    logs: OrdMap<Arc<str>, OrdSet<Log>>,
}

/// Queries ignore case, so this does too.
fn shelf(project: &str, id: &str) -> u64 {
    index_hash_within(project, id.to_lowercase())
}

/// Sorts before the key of every chunk written at `time`.
pub(super) fn key_at(project: &str, time: Time) -> String {
    format!("projects/{project}/logs/{:015x}", time.micros())
}

impl Row for ChunkRow {
    fn key(&self) -> &Arc<str> {
        &self.key
    }

    fn reindex(index: &mut Index, old: Option<&Self>, new: Option<&Self>) {
        let JournalIndex { by_id, logs } = &mut index.journal;
        old.into_iter().flat_map(Self::places).for_each(|place| drop(by_id.remove(&place)));
        let Some(chunk) = new else { return };
        by_id.extend(chunk.places());
        let project = project_of(&chunk.key);
        for line in &chunk.lines {
            if logs.get(project).is_none_or(|known| !known.contains(&line.log)) {
                logs.entry(project.into()).or_default().insert(line.log);
            }
        }
    }
}

impl ChunkRow {
    fn places(&self) -> impl Iterator<Item = (u64, Arc<str>)> {
        let cluster = self.source.cluster.iter().map(|cluster| cluster.name.id());
        let ids = cluster.chain([last_segment(&self.source.name)]);
        ids.map(|id| (shelf(project_of(&self.key), id), self.key.clone()))
    }
}

impl JournalIndex {
    pub fn logs_of(&self, project: &str) -> impl Iterator<Item = Log> {
        self.logs.get(project).into_iter().flatten().copied()
    }

    pub fn forget(&mut self, project: &str) {
        self.logs.remove(project);
    }
}

impl World {
    /// The chunks with these keys, oldest first. An `id` narrows them to one resource's.
    pub(super) fn chunks<'a>(
        &'a self,
        keys: RangeInclusive<Arc<str>>,
        id: Option<&str>,
    ) -> Box<dyn DoubleEndedIterator<Item = &'a ChunkRow> + 'a> {
        if keys.is_empty() {
            return Box::new(std::iter::empty());
        }
        let Some(id) = id else { return Box::new(self.log_chunks.between(keys)) };
        let (first, last) = keys.into_inner();
        let shelf = shelf(project_of(&first), id);
        let places = self.index.journal.by_id.range((shelf, first)..=(shelf, last));
        Box::new(places.filter_map(|(_, key)| self.log_chunks.find(key)))
    }
}

impl Txn<'_> {
    pub fn log(&mut self, source: &Source, lines: impl IntoIterator<Item = Line>) {
        let now = self.now();
        for line in lines {
            match self.journal.0.last_mut() {
                Some((time, own, lines))
                    if *time == now && own == source && lines.len() < MAX_CHUNK =>
                {
                    lines.push(line)
                }
                _ => self.journal.0.push((now, source.clone(), vec![line])),
            }
        }
    }

    pub fn log_text(&mut self, source: &Source, log: Log, severity: Severity, text: &str) {
        self.log(source, [Line::text(log, severity, text)]);
    }
}

/// Stores the transaction's lines, and drops the oldest chunks to stay within the cap.
pub fn flush(txn: &mut Txn) {
    for (time, source, lines) in std::mem::take(&mut txn.journal.0) {
        let tally = txn.tally();
        (tally.chunks, tally.entries) = (tally.chunks + 1, tally.entries + lines.len() as u64);
        let number = tally.chunks;
        let key = format!("{}{number:09x}", key_at(txn.project(), time)).into();
        txn.put(ChunkRow { key, time, source, lines: lines.into() });
    }
    while txn.tally().entries > MAX_ENTRIES {
        let oldest = txn.log_chunks.under(&format!("projects/{}/", txn.project())).next();
        let Some((key, count)) = oldest.map(|it| (it.key.clone(), it.lines.len() as u64)) else {
            break;
        };
        txn.delete_row::<ChunkRow>(&key);
        txn.tally().entries -= count;
        txn.tally().dropped_entries += count;
    }
}
