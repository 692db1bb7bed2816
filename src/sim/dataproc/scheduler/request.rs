use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{NodeName, Partition};
use crate::sim::platform::checks;
use crate::sim::platform::program::Role;
use crate::yarn::Resources;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lane {
    Masters,
    Drivers,
    Workers,
}

impl Lane {
    pub const ALL: [Self; 3] = [Self::Masters, Self::Drivers, Self::Workers];
}

/// Containers of one size that a job holds or waits for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContainerRequest {
    pub role: Role,
    pub lane: Lane,
    pub size: Resources,
    pub waiting: u64,
    /// How many are running on each node.
    pub placed: BTreeMap<NodeName, u64>,
}

impl ContainerRequest {
    pub fn new(role: Role, lane: Lane, size: Resources, count: u64) -> Self {
        Self { role, lane, size, waiting: count, placed: BTreeMap::new() }
    }

    /// Keeps the sums over all jobs far from overflow.
    pub fn check(&self) -> Result<(), String> {
        let count =
            self.placed.values().fold(self.waiting, |sum, count| sum.saturating_add(*count));
        let is_sane = count <= 1 << 20 && self.size.memory_mb.max(self.size.vcores) <= 1 << 31;
        checks::stored(is_sane, "it asks for too many containers, or too large ones")
    }

    pub(super) fn enter(&self, partition: &mut Partition, serial: u64) {
        partition.enqueue((serial, self.role), self.size, self.waiting);
        for (node, count) in &self.placed {
            partition.occupy(node, (serial, self.role), self.size, *count);
        }
    }

    pub(super) fn leave(&self, partition: &mut Partition, serial: u64) {
        partition.withdraw(&(serial, self.role));
        for (node, count) in &self.placed {
            partition.release(node, &(serial, self.role), self.size, *count);
        }
    }
}
