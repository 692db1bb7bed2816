//! For resources that are too many to keep their replies: only those of the latest reads are kept.

use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{CachedMessage, Encoding, Message};

/// Of protobuf. That is two full pages of ordinary jobs, and their JSON is a few times as much.
const MAX_BYTES: usize = 1536 * 1024;

pub struct Recent<M>(Mutex<Queue<M>>);

struct Queue<M> {
    messages: VecDeque<CachedMessage<M>>,
    /// The ticket of the first message. The others follow in order.
    first_ticket: u64,
    bytes: usize,
}

/// Where a row's message is in a [`Recent`]. A copy has none, since it is about to differ.
#[derive(Default)]
pub struct RecentTicket(AtomicU64);

impl Clone for RecentTicket {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl<M: Message> Recent<M> {
    pub const fn empty() -> Self {
        Self(Mutex::new(Queue { messages: VecDeque::new(), first_ticket: 1, bytes: 0 }))
    }

    pub fn get_or_make(&self, ticket: &RecentTicket, make: impl FnOnce() -> M) -> CachedMessage<M> {
        if let Some(kept) = self.0.lock().get(ticket.0.load(Relaxed)) {
            return kept;
        }
        let message = CachedMessage::<M>::from_protobuf(make().encode_to_vec());
        ticket.0.store(self.0.lock().push(message.clone()), Relaxed);
        message
    }
}

impl<M: Message> Queue<M> {
    fn get(&self, ticket: u64) -> Option<CachedMessage<M>> {
        self.messages.get(ticket.checked_sub(self.first_ticket)? as usize).cloned()
    }

    /// Returns the message's ticket.
    fn push(&mut self, message: CachedMessage<M>) -> u64 {
        let size = |message: &CachedMessage<M>| message.bytes(Encoding::Protobuf).len();
        while self.bytes > MAX_BYTES
            && let Some(oldest) = self.messages.pop_front()
        {
            self.bytes -= size(&oldest);
            self.first_ticket += 1;
        }
        self.bytes += size(&message);
        self.messages.push_back(message);
        self.first_ticket + self.messages.len() as u64 - 1
    }
}
