//! The controls of a project's clock.

use std::time::Duration;

use super::Txn;
use crate::api::{Result, Status, Time};
use crate::sim::World;
use crate::sim::dataproc::clusters::ClusterRow;

/// Stops the clock, at `time` if one is given.
pub fn freeze(txn: &mut Txn, time: Option<Time>) -> Result<()> {
    let time = time.unwrap_or(txn.now());
    if time < txn.now() && has_work_in_flight(txn) {
        return Err(Status::precondition(format!(
            "The clock shows {} and cannot go back to {time} while work is in flight. \
             Freeze it before starting work, or reset the project.",
            txn.now()
        )));
    }
    txn.set_clock(time, true)
}

/// Work that is held has no timer.
pub fn has_work_in_flight(world: &World) -> bool {
    let has_jobs = |row: &ClusterRow| world.index.schedulers.of(&row.name).has_jobs();
    world.index.timers.first().is_some()
        || world.clusters.all().any(has_jobs)
        || world.operations.all().any(|row| !row.operation.done)
}

pub fn resume(txn: &mut Txn) -> Result<()> {
    txn.set_clock(txn.now(), false)
}

/// A running clock keeps running from its new time.
pub fn advance(txn: &mut Txn, duration: Duration) -> Result<()> {
    let time = txn.now() + duration;
    if time == Time::MAX {
        return Err(Status::invalid("The clock cannot advance past the year 9999."));
    }
    txn.set_clock(time, txn.project.clock.is_frozen())
}
