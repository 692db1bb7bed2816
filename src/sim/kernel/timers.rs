use std::sync::Arc;

use imbl::OrdSet;

use super::Stored;
use crate::api::Time;
use crate::sim::tables::TableId;

/// The time at which a row wakes.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timer {
    pub at: Time,
    /// Orders the timers of one instant.
    rank: u64,
    pub table: TableId,
    pub key: Arc<str>,
}

impl Timer {
    pub fn of<R: Stored>(row: &R) -> Option<Self> {
        let at = row.wake_at()?;
        let rank = row.serial().unwrap_or(u64::MAX);
        Some(Self { at, rank, table: R::TABLE, key: row.key().clone() })
    }
}

/// Every row's `wake_at`, earliest first.
#[derive(Clone, Default)]
pub struct Timers(OrdSet<Timer>);

impl Timers {
    pub fn first(&self) -> Option<&Timer> {
        self.0.get_min()
    }

    pub fn replace(&mut self, old: Option<Timer>, new: Option<Timer>) {
        if old != new {
            self.0.extend(new);
            old.inspect(|old| drop(self.0.remove(old)));
        }
    }
}
