//! Which nodes a cluster gives to each partition, and under which limits.

use std::collections::BTreeSet;

use super::ClusterRow;
use super::changes::Change;
use super::pools::Pool;
use crate::api::v1::ClusterConfig;
use crate::sim::dataproc::scheduler::{NodeName, Yarn};
use crate::yarn::{Calculator, NodeSpec, Resources};

/// A master admits drivers by count, not by size; this is room for any count.
const UNLIMITED: NodeSpec =
    NodeSpec { capacity: Resources { vcores: 1 << 40, memory_mb: 1 << 50 }, draining: false };

/// Whether anything that [`configure`] reads has changed.
pub(super) fn differs(old: &ClusterRow, new: &ClusterRow) -> bool {
    old.config() != new.config()
        || old.down != new.down
        || !leaving(old).flatten().eq(leaving(new).flatten())
}

fn leaving(row: &ClusterRow) -> impl Iterator<Item = &BTreeSet<String>> {
    row.changes.iter().filter_map(Change::reshape).map(|reshape| &reshape.leaving)
}

pub(super) fn configure(yarn: &mut Yarn, row: &ClusterRow) {
    if row.is_virtual() {
        return yarn.masters.configure([("gke".into(), UNLIMITED)], Calculator::MemoryOnly, None);
    }
    let config = row.config();
    let calculator = match config
        .property("capacity-scheduler:yarn.scheduler.capacity.resource-calculator")
    {
        Some(class) if class.ends_with("DominantResourceCalculator") => Calculator::MemoryAndCores,
        _ => Calculator::MemoryOnly,
    };
    let masters = config.nodes_of(&Pool::Master);
    let agent_threads =
        config.number("dataproc:agent.process.threads.job.max").unwrap_or(100).max(1)
            * masters.len() as u64;
    let master_limit = max_concurrent_jobs(config).min(agent_threads);
    let up = nodes(row, |pool| *pool == Pool::Master).map(|(name, _)| (name, UNLIMITED));
    yarn.masters.configure(up, Calculator::MemoryOnly, Some(master_limit));
    yarn.drivers.configure(nodes(row, Pool::is_driver), calculator, Some(agent_threads));
    yarn.workers.configure(
        nodes(row, |pool| config.worker_pools().contains(pool)),
        calculator,
        None,
    );
}

fn nodes(
    row: &ClusterRow,
    include: impl Fn(&Pool) -> bool,
) -> impl Iterator<Item = (NodeName, NodeSpec)> {
    let is_leaving = |name: &String| leaving(row).any(|nodes| nodes.contains(name));
    row.config().groups().filter(move |(pool, _)| include(pool)).flat_map(move |(_, group)| {
        let capacity = row.config().node_capacity(group);
        group.instance_names.iter().filter(|name| !row.down.contains_key(*name)).map(move |name| {
            (name.as_str().into(), NodeSpec { capacity, draining: is_leaving(name) })
        })
    })
}

fn max_concurrent_jobs(config: &ClusterConfig) -> u64 {
    config
        .number("dataproc:dataproc.scheduler.max-concurrent-jobs")
        .filter(|limit| *limit > 0)
        .unwrap_or_else(|| {
            let memory_mb =
                config.group(&Pool::Master).map_or(0, |masters| masters.machine().memory_mb);
            let per_master =
                (memory_mb.saturating_sub(3584) / config.master_driver_size().memory_mb).max(5);
            per_master * config.size_of(&Pool::Master) as u64
        })
}

impl ClusterConfig {
    /// What the job agent assumes that a driver on a master takes.
    pub fn master_driver_size(&self) -> Resources {
        Resources {
            memory_mb: self
                .number("dataproc:dataproc.scheduler.driver-size-mb")
                .unwrap_or(1024)
                .max(1),
            vcores: 1,
        }
    }
}
