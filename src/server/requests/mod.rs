//! The request log. It lives in memory, and keeps each request as the bytes that it came as.

mod entry;
mod method_call;
mod path_call;

use std::collections::VecDeque;

use bytes::{Bytes, BytesMut};
pub use entry::{Called, LoggedCall, RequestBody};
use foldhash::HashMap;
use itertools::Itertools;
pub use method_call::MethodCall;
use parking_lot::Mutex;
pub use path_call::PathCall;

const MAX_ENTRIES: usize = 10_000;
const BLOCK: usize = 4096;
const MAX_BYTES: usize = 32 * 1024 * 1024;

#[derive(Default)]
pub struct RequestLog(Mutex<Logs>);

#[derive(Default)]
struct Logs {
    by_project: HashMap<String, ProjectLog>,
    /// Calls that name no project, such as one for a token. They could be any project's.
    strays: Ring,
    last_serial: u64,
}

#[derive(Default)]
struct ProjectLog {
    methods: Ring,
    /// Apart, so that a flood of uploads does not push Dataproc's calls out.
    paths: Ring,
    /// Strays up to this serial are hidden from the project.
    cleared_at: u64,
    /// The serial of its first call since then.
    first_call: Option<u64>,
}

/// The latest calls, each with its serial.
#[derive(Default)]
struct Ring {
    entries: VecDeque<(u64, LoggedCall)>,
    bytes: usize,
    dropped: u64,
    /// What is left of the block that the latest requests were copied into.
    room: BytesMut,
}

/// Which calls to list. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Methods,
    Project,
    /// Also the strays that came after the project's first call, as those of its test would.
    SinceFirstCall,
    All,
}

impl RequestLog {
    fn record(&self, project: Option<&str>, call: LoggedCall) {
        let logs = &mut *self.0.lock();
        logs.last_serial += 1;
        let Some(project) = project else { return logs.strays.push(logs.last_serial, call) };
        let log = match logs.by_project.get_mut(project) {
            Some(log) => log,
            None => logs.by_project.entry(project.into()).or_default(),
        };
        log.first_call.get_or_insert(logs.last_serial);
        let ring = if call.method().is_some() { &mut log.methods } else { &mut log.paths };
        ring.push(logs.last_serial, call);
    }

    /// Up to `limit` of the wanted calls, newest first, after the first `skip`.
    pub fn newest(
        &self,
        project: &str,
        reach: Reach,
        skip: usize,
        limit: usize,
        is_wanted: impl Fn(&LoggedCall) -> bool,
    ) -> Vec<LoggedCall> {
        let logs = self.0.lock();
        let newest_first = logs.rings(project, reach).map(|(ring, after)| {
            ring.entries.iter().rev().take_while(move |(serial, _)| *serial > after)
        });
        let calls = newest_first.kmerge_by(|a, b| a.0 > b.0).map(|(_, call)| call);
        calls.filter(|call| is_wanted(call)).skip(skip).take(limit).cloned().collect()
    }

    /// How many of the project's calls went to keep the log within its limits.
    pub fn dropped(&self, project: &str, reach: Reach) -> u64 {
        self.0.lock().rings(project, reach.min(Reach::Project)).map(|(ring, _)| ring.dropped).sum()
    }

    pub fn clear(&self, project: &str) {
        let logs = &mut *self.0.lock();
        let empty = ProjectLog { cleared_at: logs.last_serial, ..Default::default() };
        logs.by_project.insert(project.into(), empty);
    }
}

impl Logs {
    /// Each with the serial after which its calls count.
    fn rings(&self, project: &str, reach: Reach) -> impl Iterator<Item = (&Ring, u64)> {
        let log = self.by_project.get(project);
        let strays_after = match reach {
            Reach::Methods | Reach::Project => None,
            Reach::SinceFirstCall => log.and_then(|log| log.first_call),
            Reach::All => Some(log.map_or(0, |log| log.cleared_at)),
        };
        let rings = [
            log.map(|log| (&log.methods, 0)),
            log.map(|log| (&log.paths, 0)).filter(|_| reach >= Reach::Project),
            strays_after.map(|serial| (&self.strays, serial)),
        ];
        rings.into_iter().flatten()
    }
}

impl Ring {
    fn push(&mut self, serial: u64, mut call: LoggedCall) {
        if let Called::Method(_, RequestBody::Protobuf(bytes) | RequestBody::AsSent(bytes)) =
            &mut call.called
        {
            *bytes = self.copy(bytes);
        }
        self.bytes += call.size();
        while (self.entries.len() >= MAX_ENTRIES || self.bytes > MAX_BYTES)
            && let Some((_, oldest)) = self.entries.pop_front()
        {
            self.bytes -= oldest.size();
            self.dropped += 1;
        }
        self.entries.push_back((serial, call));
    }

    /// A copy, because the original may keep a much larger buffer alive. Small ones share a block.
    fn copy(&mut self, request: &[u8]) -> Bytes {
        if self.room.capacity() < request.len() {
            self.room = BytesMut::with_capacity(request.len().max(BLOCK));
        }
        self.room.extend_from_slice(request);
        self.room.split().freeze()
    }
}
