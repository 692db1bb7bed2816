//! Each cluster's YARN. It is an index over the cluster's nodes and its jobs' requests, so a restart
//! or a rollback needs no code here, and [`settle`] writes its decisions back into the jobs.

mod memo;
mod request;
mod topology;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use imbl::{OrdMap, OrdSet};
use memo::Memo;
pub use request::{ContainerRequest, Lane, Role};

use super::autoscaling;
use super::clusters::{self, ClusterRow};
use super::jobs::{self, JobRow};
use super::metrics::samples;
use crate::api::Time;
use crate::api::names::{ClusterName, JobName};
use crate::api::v1::yarn_application::State as AppState;
use crate::sim::Txn;
use crate::yarn;

/// The queue that Google's documentation names for drivers on a driver node group.
pub const DRIVER_QUEUE: &str = "dataproc-driverpool-driver-queue";

pub type NodeName = Arc<str>;
/// A job's serial number, and which of its requests.
pub type RequestKey = (u64, Role);
pub type Partition = yarn::Partition<NodeName, RequestKey>;

#[derive(Clone, Default)]
pub struct Yarn {
    /// Not YARN's, but the job agent's: where drivers run without a driver group.
    pub masters: Partition,
    pub drivers: Partition,
    pub workers: Partition,
    /// The cluster's active jobs, by serial number.
    jobs: OrdMap<u64, JobName>,
    /// Those whose driver waits, and whose status does not say so yet.
    unannounced: OrdSet<u64>,
    pub apps_pending: u64,
    pub apps_running: u64,
    /// When each application that has not ended was submitted, by its job's serial number.
    pub app_starts: OrdMap<u64, Time>,
    /// How many of the active jobs came through the Jobs API.
    pub api_jobs: u64,
    /// The cluster as it was last read, until anything here changes.
    pub memo: Memo,
}

impl Yarn {
    pub fn lane(&self, lane: Lane) -> &Partition {
        match lane {
            Lane::Masters => &self.masters,
            Lane::Drivers => &self.drivers,
            Lane::Workers => &self.workers,
        }
    }

    fn lane_mut(&mut self, lane: Lane) -> &mut Partition {
        match lane {
            Lane::Masters => &mut self.masters,
            Lane::Drivers => &mut self.drivers,
            Lane::Workers => &mut self.workers,
        }
    }

    pub fn has_jobs(&self) -> bool {
        !self.jobs.is_empty()
    }

    /// Oldest first.
    pub fn jobs(&self) -> impl Iterator<Item = &JobName> {
        self.jobs.values()
    }

    pub fn job(&self, serial: u64) -> Option<&JobName> {
        self.jobs.get(&serial)
    }

    pub fn containers_on(&self, node: &str) -> u64 {
        self.lanes_of(node).map(|node| node.load.containers).sum()
    }

    /// The jobs that have a container on `node`.
    pub fn jobs_on(&self, node: &str) -> impl Iterator<Item = &JobName> {
        self.lanes_of(node).flat_map(|node| &node.tenants).map(|(serial, _)| &self.jobs[serial])
    }

    fn lanes_of(&self, node: &str) -> impl Iterator<Item = &yarn::Node<RequestKey>> + use<'_> {
        let name = NodeName::from(node);
        Lane::ALL.into_iter().filter_map(move |lane| self.lane(lane).node(&name))
    }

    fn count(&mut self, job: &JobRow, change: i64) {
        self.api_jobs =
            self.api_jobs.saturating_add_signed(if job.is_external() { 0 } else { change });
        match job.application() {
            Some(application) if change > 0 => {
                _ = self.app_starts.insert(job.serial, application.started)
            }
            Some(_) => drop(self.app_starts.remove(&job.serial)),
            None => {}
        }
        let counter = match job.application_state() {
            Some(AppState::Accepted) => &mut self.apps_pending,
            Some(AppState::Running) => &mut self.apps_running,
            _ => return,
        };
        *counter = counter.saturating_add_signed(change);
    }
}

#[derive(Clone, Default)]
pub struct Schedulers {
    by_cluster: OrdMap<ClusterName, Arc<Yarn>>,
    /// Clusters that have changed since they last settled.
    unsettled: OrdSet<ClusterName>,
}

impl Schedulers {
    pub fn of(&self, cluster: &ClusterName) -> &Yarn {
        static NONE: LazyLock<Yarn> = LazyLock::new(Yarn::default);
        self.by_cluster.get(cluster).map_or(&NONE, |yarn| yarn)
    }

    pub fn take_unsettled(&mut self) -> Option<ClusterName> {
        self.unsettled.remove_min()
    }

    pub(super) fn forget_memo(&mut self, cluster: &ClusterName) {
        self.edit(cluster);
    }

    fn edit(&mut self, cluster: &ClusterName) -> Option<&mut Yarn> {
        let yarn = Arc::make_mut(self.by_cluster.get_mut(cluster)?);
        yarn.memo = Memo::default();
        Some(yarn)
    }

    pub(super) fn cluster_changed(&mut self, old: Option<&ClusterRow>, new: Option<&ClusterRow>) {
        match (old, new) {
            (_, Some(row)) => {
                self.by_cluster.entry(row.name.clone()).or_default();
                if let Some(yarn) = self.edit(&row.name)
                    && old.is_none_or(|old| topology::differs(old, row))
                {
                    topology::configure(yarn, row);
                }
                self.unsettled.insert(row.name.clone());
            }
            (Some(row), None) => drop(self.by_cluster.remove(&row.name)),
            (None, None) => {}
        }
    }

    pub(super) fn job_changed(&mut self, old: Option<&JobRow>, new: Option<&JobRow>) {
        let [old, new] = [old, new].map(|job| job.filter(|job| job.is_active()));
        let Some(job) = new.or(old) else { return };
        let [old_requests, new_requests] =
            [old, new].map(|job| job.map_or(&[][..], JobRow::requests));
        let [old_state, new_state] = [old, new]
            .map(|job| job.map(|job| (job.application_state(), job.unannounced_wait().is_some())));
        if old_requests == new_requests && old_state == new_state {
            return;
        }
        let Some(yarn) = self.edit(&job.cluster) else { return };
        for request in old_requests.iter().filter(|request| !new_requests.contains(request)) {
            request.leave(yarn.lane_mut(request.lane), job.serial);
        }
        for request in new_requests.iter().filter(|request| !old_requests.contains(request)) {
            request.enter(yarn.lane_mut(request.lane), job.serial);
        }
        match new.and_then(JobRow::unannounced_wait) {
            Some(_) => yarn.unannounced.insert(job.serial),
            None => yarn.unannounced.remove(&job.serial),
        };
        old.inspect(|old| yarn.count(old, -1));
        new.inspect(|new| yarn.count(new, 1));
        match (old, new) {
            (None, _) => drop(yarn.jobs.insert(job.serial, job.name.clone())),
            (_, None) => drop(yarn.jobs.remove(&job.serial)),
            _ => {}
        }
        self.unsettled.insert(job.cluster.clone());
    }
}

/// Reacts to a change in a cluster or its jobs: starts the containers that now fit, and lets
/// whatever was waiting on them move on.
pub fn settle(txn: &mut Txn, cluster: &ClusterName) {
    let yarn = txn.index.schedulers.of(cluster);
    let mut grants: BTreeMap<u64, (JobName, Vec<(Role, NodeName)>)> = BTreeMap::new();
    for yarn::Grant { request: (serial, role), node } in
        Lane::ALL.into_iter().flat_map(|lane| yarn.lane(lane).plan())
    {
        grants
            .entry(serial)
            .or_insert_with(|| (yarn.jobs[&serial].clone(), Vec::new()))
            .1
            .push((role, node));
    }
    // A container that starts can ask for more, so the cluster settles again afterwards.
    if !grants.is_empty() {
        return grants
            .into_values()
            .for_each(|(job, containers)| jobs::launch::start_containers(txn, &job, containers));
    }
    for job in yarn.unannounced.iter().map(|serial| yarn.jobs[serial].clone()).collect::<Vec<_>>() {
        jobs::launch::announce_wait(txn, &job);
    }
    clusters::changes::settle(txn, cluster);
    clusters::track_idleness(txn, cluster);
    autoscaling::observe(txn, cluster);
    samples::observe(txn, cluster);
}
