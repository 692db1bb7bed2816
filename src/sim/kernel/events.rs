//! A module calls those below it, and tells those above it through events. It declares the event's
//! type, and `sim/reactions.rs` says who reacts.

use std::sync::Arc;

use super::Txn;

pub trait Event {
    /// Runs inside [`Txn::emit`], so the emitter sees the effects at once.
    fn react(self, txn: &mut Txn);
}

/// A call or a timer has made its change. What follows from it at the same instant is due now.
pub struct StepEnded;

/// The clock is about to leave a minute, or the transaction is about to end within one.
pub struct MinuteLeft;

pub struct TransactionEnding;

pub struct ClockSetBack;

pub struct ResourceDeleted<'a>(pub &'a Arc<str>);
