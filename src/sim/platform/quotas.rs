//! Compute Engine quotas. Each holds in every region of a project by itself.

use std::ops::Add;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::api::filter::Filter;
use crate::api::names::Location;
use crate::api::v1::cluster_status::State;
use crate::api::{Result, Violations};
use crate::sim::dataproc::clusters::ClusterRow;
use crate::sim::dataproc::clusters::changes::Change;
use crate::sim::{ProjectRow, Row, Txn, World};

#[derive(Clone, Copy, Default, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "UPPERCASE")]
pub struct Quotas {
    #[serde(alias = "cpus", skip_serializing_if = "Option::is_none")]
    cpus: Option<u64>,
    #[serde(alias = "instances", skip_serializing_if = "Option::is_none")]
    instances: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct QuotaRow {
    key: Arc<str>,
    quotas: Quotas,
    is_seeded: bool,
}

impl Row for QuotaRow {
    fn key(&self) -> &Arc<str> {
        &self.key
    }
}

/// Some VMs.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Footprint {
    pub cpus: u64,
    pub instances: u64,
}

impl Add for Footprint {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { cpus: self.cpus + other.cpus, instances: self.instances + other.instances }
    }
}

pub fn of(world: &World, project: &str) -> Option<Quotas> {
    Some(world.quotas.find(&ProjectRow::key_for(project))?.quotas)
}

pub fn set(txn: &mut Txn, quotas: Quotas) {
    let key = ProjectRow::key_for(txn.project()).into();
    txn.put(QuotaRow { key, quotas, is_seeded: txn.is_seeding });
}

pub fn remove_seeded(txn: &mut Txn) {
    let key: Arc<str> = ProjectRow::key_for(txn.project()).into();
    if txn.quotas.find(&key).is_some_and(|row| row.is_seeded) {
        txn.delete_row::<QuotaRow>(&key);
    }
}

/// Refuses `wanted` more VMs if they do not fit beside those that are stored.
pub fn check(txn: &Txn, location: Location, wanted: Footprint) -> Result<()> {
    let Some(quotas) = of(txn, location.project).filter(|_| !txn.is_seeding) else { return Ok(()) };
    let (used, mut violations) = (in_use(txn, location), Violations::default());
    for (metric, limit, used, wanted) in [
        ("CPUS", quotas.cpus, used.cpus, wanted.cpus),
        ("INSTANCES", quotas.instances, used.instances, wanted.instances),
    ] {
        if let Some(available) =
            limit.map(|limit| limit.saturating_sub(used)).filter(|available| wanted > *available)
        {
            violations.add(format!(
                "Insufficient '{metric}' quota. Requested {wanted}.0, available {available}.0. Your resource request exceeds \
                 your available quota. See https://cloud.google.com/compute/resource-usage. Use \
                 https://cloud.google.com/docs/quotas/view-manage#requesting_higher_quota to request additional quota."
            ));
        }
    }
    violations.finish()
}

fn in_use(world: &World, location: Location) -> Footprint {
    fn in_state<R: Row>(state: &str) -> Filter<R> {
        let mut filter = Filter::everything(R::FIELDS);
        filter.require("state", state);
        filter
    }
    let clusters = world
        .clusters
        .in_location(location)
        .filter(|row| !matches!(row.state(), State::Stopped | State::Error));
    let (running, active) = (in_state("RUNNING"), in_state("ACTIVE"));
    let batches = world.batches.newest_first(location, &running).map(|row| row.footprint());
    let sessions = world.sessions.newest_first(location, &active).map(|row| row.footprint);
    clusters
        .map(ClusterRow::footprint)
        .chain(batches)
        .chain(sessions)
        .fold(Footprint::default(), Add::add)
}

impl ClusterRow {
    /// Its VMs, and those that it is about to gain.
    pub fn footprint(&self) -> Footprint {
        let coming = |pool| {
            self.changes
                .iter()
                .filter_map(Change::reshape)
                .flat_map(|it| &it.pools)
                .filter(move |(own, _)| *own == pool)
        };
        let footprints = self.config().groups().map(|(pool, group)| {
            let instances = (group.instance_names.len()
                + coming(pool).map(|(_, count)| count).sum::<usize>())
                as u64;
            Footprint { cpus: instances * group.machine().vcpus, instances }
        });
        footprints.fold(Footprint::default(), Add::add)
    }
}
