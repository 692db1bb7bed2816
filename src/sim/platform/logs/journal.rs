//! Where lines are kept: in chunks, each from one source at one instant, keyed by time.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use imbl::OrdSet;
use serde::{Deserialize, Serialize};

use super::Message;
use super::{Line, Log, Severity, Source};
use crate::api::Time;
use crate::api::names::last_segment;
use crate::sim::kernel::index_hash;
use crate::sim::platform::{checks, retention};
use crate::sim::{Index, Row, Txn, World};

const MAX_ENTRIES: u64 = 1_000_000;
const MAX_TEXT_BYTES: u64 = 32 * 1024 * 1024;
/// These keep the unit in which old entries are dropped small.
const MAX_CHUNK_LINES: usize = 1000;
const MAX_CHUNK_BYTES: u64 = 256 * 1024;

#[derive(Clone, Serialize, Deserialize)]
pub struct ChunkRow {
    /// The time and then a number, in hexadecimal.
    key: Arc<str>,
    pub time: Time,
    pub source: Source,
    pub lines: Box<[Line]>,
}

#[derive(Clone, Default)]
pub struct Journal {
    /// Each chunk, under the ids that a query can ask for.
    by_id: OrdSet<(u64, Arc<str>)>,
    /// The logs that have been written to. A log stays when its entries roll over.
    logs: OrdSet<Log>,
    last_number: u64,
    entries: u64,
    text_bytes: u64,
    /// Only while a transaction is in the making.
    open: Option<OpenChunk>,
}

#[derive(Clone)]
struct OpenChunk {
    time: Time,
    source: Source,
    lines: Vec<Line>,
    text_bytes: u64,
}

/// Queries ignore case, so this does too.
fn id_hash(id: &str) -> u64 {
    index_hash(id.to_lowercase())
}

/// Sorts before the key of every chunk written at `time`.
pub(super) fn key_at(time: Time) -> String {
    format!("{:015x}", time.micros())
}

impl Row for ChunkRow {
    fn key(&self) -> &Arc<str> {
        &self.key
    }

    fn reindex(index: &mut Index, old: Option<&Self>, new: Option<&Self>) {
        let journal = &mut index.journal;
        if let Some(chunk) = old {
            chunk.places().for_each(|place| drop(journal.by_id.remove(&place)));
            journal.entries -= chunk.lines.len() as u64;
            journal.text_bytes -= chunk.text_bytes();
        }
        if let Some(chunk) = new {
            journal.by_id.extend(chunk.places());
            journal.entries += chunk.lines.len() as u64;
            journal.text_bytes += chunk.text_bytes();
            journal.last_number = journal.last_number.max(chunk.number().unwrap_or(0));
            for line in &chunk.lines {
                if !journal.logs.contains(&line.log) {
                    journal.logs.insert(line.log);
                }
            }
        }
    }

    fn share_with(&mut self, world: &World) {
        let Some(last) = world.log_chunks.all().next_back() else { return };
        if self.source.cluster == last.source.cluster {
            self.source.cluster.clone_from(&last.source.cluster);
        }
        let mut nodes: BTreeSet<_> = last.lines.iter().filter_map(Line::node).cloned().collect();
        for line in &mut self.lines {
            if let Message::ContainerStarted { node, .. } = &mut line.message {
                match nodes.get(node) {
                    Some(known) => *node = known.clone(),
                    None => drop(nodes.insert(node.clone())),
                }
            }
        }
    }

    fn check(&self, _: &World) -> Result<(), String> {
        checks::stored(
            self.key.len() == 24 && self.number().is_some(),
            "its key is not a time and a number",
        )
    }
}

impl ChunkRow {
    fn number(&self) -> Option<u64> {
        u64::from_str_radix(self.key.get(15..)?, 16).ok()
    }

    fn text_bytes(&self) -> u64 {
        self.lines.iter().map(Line::text_bytes).sum()
    }

    /// An entry on a cluster has its job's id only if it is in one of the job's own logs.
    fn places(&self) -> impl Iterator<Item = (u64, Arc<str>)> {
        let cluster = self.source.cluster.as_ref().map(|cluster| cluster.name.id());
        let is_jobs = |line: &Line| matches!(line.log, Log::JobDriver | Log::JobContainer);
        let has_own_id = cluster.is_none() || self.lines.iter().any(is_jobs);
        let own = has_own_id.then(|| last_segment(&self.source.name));
        cluster.into_iter().chain(own).map(|id| (id_hash(id), self.key.clone()))
    }
}

impl Journal {
    pub fn logs(&self) -> impl Iterator<Item = Log> {
        self.logs.iter().copied()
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
        let Some(id) = id.map(id_hash) else { return Box::new(self.log_chunks.between(keys)) };
        let (first, last) = keys.into_inner();
        let places = self.index.journal.by_id.range((id, first)..=(id, last));
        Box::new(places.filter_map(|(_, key)| self.log_chunks.find(key)))
    }
}

impl Txn<'_> {
    pub fn log(&mut self, source: &Source, lines: impl IntoIterator<Item = Line>) {
        let time = self.now();
        let mut lines = lines.into_iter().peekable();
        let is_another = |open: &OpenChunk| open.time != time || open.source != *source;
        if lines.peek().is_some() && self.index.journal.open.as_ref().is_some_and(is_another) {
            flush(self);
        }
        for line in lines {
            let empty = || OpenChunk {
                time,
                source: source.clone(),
                lines: Vec::with_capacity(8),
                text_bytes: 0,
            };
            let open = self.index_mut().journal.open.get_or_insert_with(empty);
            open.text_bytes += line.text_bytes();
            open.lines.push(line);
            if open.lines.len() >= MAX_CHUNK_LINES || open.text_bytes >= MAX_CHUNK_BYTES {
                flush(self);
            }
        }
    }

    pub fn log_text(&mut self, source: &Source, log: Log, severity: Severity, text: &str) {
        self.log(source, [Line::text(log, severity, text)]);
    }
}

/// Stores the open chunk, and drops the oldest ones to stay within the caps.
pub fn flush(txn: &mut Txn) {
    let Some(OpenChunk { time, source, lines, .. }) = txn.index_mut().journal.open.take() else {
        return;
    };
    let key = format!("{}{:09x}", key_at(time), txn.index.journal.last_number + 1).into();
    txn.put(ChunkRow { key, time, source, lines: lines.into() });
    let is_over =
        |journal: &Journal| journal.entries > MAX_ENTRIES || journal.text_bytes > MAX_TEXT_BYTES;
    while is_over(&txn.index.journal) {
        let oldest = txn.log_chunks.all().next().expect("the totals are those of the chunks");
        let (key, count) = (oldest.key.clone(), oldest.lines.len() as u64);
        txn.delete_row::<ChunkRow>(&key);
        retention::note_dropped(txn, retention::LOG_ENTRIES, count);
    }
}
