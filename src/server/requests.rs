//! The request log. It lives in memory, and keeps each request as the protobuf that it came as.

use std::collections::VecDeque;

use bytes::{Bytes, BytesMut};
use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::methods::{Method, Transport};
use crate::api::{Status, Time};

const MAX_ENTRIES: usize = 10_000;
const BLOCK: usize = 4096;
const MAX_BYTES: usize = 32 * 1024 * 1024;

#[derive(Default)]
pub struct RequestLog(Mutex<HashMap<String, ProjectLog>>);

#[derive(Default)]
struct ProjectLog {
    entries: VecDeque<LoggedCall>,
    bytes: usize,
    dropped: u64,
    /// What is left of the block that the latest requests were copied into.
    room: BytesMut,
}

impl ProjectLog {
    /// A copy, because the original may keep a much larger buffer alive. Small ones share a block.
    fn copy(&mut self, request: &[u8]) -> Bytes {
        if self.room.capacity() < request.len() {
            self.room = BytesMut::with_capacity(request.len().max(BLOCK));
        }
        self.room.extend_from_slice(request);
        self.room.split().freeze()
    }
}

#[derive(Clone)]
pub struct LoggedCall {
    pub time: Time,
    pub method: &'static Method,
    pub transport: Transport,
    request: Bytes,
    pub error: Option<Box<Status>>,
}

impl RequestLog {
    pub fn record(
        &self,
        project: &str,
        time: Time,
        method: &'static Method,
        transport: Transport,
        request: &[u8],
        error: Option<&Status>,
    ) {
        let mut logs = self.0.lock();
        let log = match logs.get_mut(project) {
            Some(log) => log,
            None => logs.entry(project.into()).or_default(),
        };
        let (request, error) = (log.copy(request), error.cloned().map(Box::new));
        let entry = LoggedCall { time, method, transport, request, error };
        log.bytes += entry.size();
        while (log.entries.len() >= MAX_ENTRIES || log.bytes > MAX_BYTES)
            && let Some(oldest) = log.entries.pop_front()
        {
            log.bytes -= oldest.size();
            log.dropped += 1;
        }
        log.entries.push_back(entry);
    }

    /// Oldest first, with the number that were dropped to stay within the limits.
    pub fn of(&self, project: &str) -> (Vec<LoggedCall>, u64) {
        self.0
            .lock()
            .get(project)
            .map(|log| (log.entries.iter().cloned().collect(), log.dropped))
            .unwrap_or_default()
    }

    /// A page of the wanted entries, newest first.
    pub fn newest(
        &self,
        project: &str,
        skip: usize,
        count: usize,
        is_wanted: impl Fn(&LoggedCall) -> bool,
    ) -> Vec<LoggedCall> {
        let logs = self.0.lock();
        let entries = logs.get(project).into_iter().flat_map(|log| log.entries.iter().rev());
        entries.filter(|entry| is_wanted(entry)).skip(skip).take(count).cloned().collect()
    }

    pub fn clear(&self, project: &str) {
        self.0.lock().remove(project);
    }
}

impl LoggedCall {
    pub fn size(&self) -> usize {
        self.request.len() + self.error.as_ref().map_or(0, |error| error.message.len())
    }

    pub fn request(&self) -> Value {
        self.method.request_as_json(&self.request)
    }

    pub fn to_json(&self) -> Value {
        let status = self.error.as_ref().map_or(json!("OK"), |error| json!(error.code));
        let mut json = json!({"method": self.method.name, "transport": self.transport, "request": self.request(), "status": status, "time": self.time});
        if let Some(error) = &self.error {
            json["message"] = json!(error.message);
        }
        json
    }
}
