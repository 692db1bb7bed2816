//! How much a project has lost to the caps on what it keeps.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::sim::{Row, Txn, World};

#[derive(Clone, Serialize, Deserialize)]
pub struct DroppedRow {
    kind: Arc<str>,
    count: u64,
}

impl Row for DroppedRow {
    fn key(&self) -> &Arc<str> {
        &self.kind
    }
}

pub const LOG_ENTRIES: &str = "log_entries";
pub const METRIC_SAMPLES: &str = "metric_samples";

pub fn dropped(world: &World, kind: &str) -> u64 {
    world.dropped.find(kind).map_or(0, |row| row.count)
}

pub fn note_dropped(txn: &mut Txn, kind: &str, count: u64) {
    txn.put(DroppedRow { kind: kind.into(), count: dropped(txn, kind).saturating_add(count) });
}
