//! The audit log's entry for each call that changes something.

use super::clusters::ClusterRow;
use super::jobs::JobRow;
use crate::api::Result;
use crate::sim::platform::logs::{Call, Line, Log, Message, Severity, Source};
use crate::sim::{Txn, World};

/// Runs an admin call, and records it if it succeeds.
pub fn audited<T>(
    txn: &mut Txn,
    method: &'static str,
    resource: &str,
    work: impl FnOnce(&mut Txn) -> Result<T>,
) -> Result<T> {
    // A delete leaves nothing to find afterwards.
    let addressed = source(txn, resource);
    let (reply, created) = txn.noting_first_row_in(resource, work);
    let name = created.as_deref().unwrap_or(resource);
    let source =
        addressed.or_else(|| source(txn, name)).unwrap_or_else(|| Source::named(&name.into()));
    let principal = txn.caller.principal.as_ref().map(|_| txn.caller.email("").into());
    let call = Message::Call(Box::new(Call { method: method.into(), principal }));
    txn.log(&source, [Line::new(Log::Audit, Severity::Notice, call)]);
    reply
}

/// Of the resources whose entries say more than their name.
fn source(world: &World, name: &str) -> Option<Source> {
    let job = world.jobs.find(name).map(JobRow::log_source);
    job.or_else(|| world.clusters.find(name).map(ClusterRow::log_source))
}
