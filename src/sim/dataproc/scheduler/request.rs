use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{NodeName, Partition};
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

/// In the order in which a job's requests are served.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Role {
    /// The process that Dataproc starts, such as `spark-submit`.
    Driver,
    /// Spark's own driver, when `spark.submit.deployMode` is `cluster`.
    ClusterModeDriver,
    ApplicationMaster,
    Executor,
}

impl Role {
    /// Whether the job runs only once this container does, and fails with it.
    pub fn is_vital(self) -> bool {
        matches!(self, Self::Driver | Self::ClusterModeDriver)
    }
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
