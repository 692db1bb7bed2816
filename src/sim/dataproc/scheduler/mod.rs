//! Each cluster's YARN. It is an index over the cluster's nodes and its jobs' requests, so a restart
//! or a rollback needs no code here, and its decisions go to the jobs as events.

mod memo;
mod request;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use imbl::{OrdMap, OrdSet};
use memo::Memo;
pub use request::{ContainerRequest, Lane};

use crate::api::Time;
use crate::api::names::{ClusterName, JobName};
use crate::api::v1::yarn_application::State as AppState;
use crate::sim::Txn;
use crate::sim::platform::program::Role;
use crate::yarn;

/// The queue that Google's documentation names for drivers on a driver node group.
pub const DRIVER_QUEUE: &str = "dataproc-driverpool-driver-queue";

pub type NodeName = Arc<str>;
/// A job's serial number, and which of its requests.
pub type RequestKey = (u64, Role);
pub type Partition = yarn::Partition<NodeName, RequestKey>;

/// What the scheduler knows of an active job.
#[derive(Clone, Copy, PartialEq)]
pub struct Demand<'a> {
    pub job: &'a JobName,
    pub serial: u64,
    pub cluster: &'a ClusterName,
    pub requests: &'a [ContainerRequest],
    /// Its YARN application's state, and when that was submitted.
    pub application: Option<(AppState, Time)>,
    /// Whether its driver waits, and its status does not say so yet.
    pub has_unannounced_wait: bool,
    pub is_external: bool,
}

pub struct ContainersGranted {
    pub job: JobName,
    pub containers: Vec<(Role, NodeName)>,
}

pub struct DriverMustWait {
    pub job: JobName,
}

/// The cluster or its jobs have changed, and every container that fits has started.
pub struct ClusterSettled<'a>(pub &'a ClusterName);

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

    fn count(&mut self, job: Demand, change: i64) {
        if !job.is_external {
            self.api_jobs = self.api_jobs.saturating_add_signed(change);
        }
        let counter = match job.application {
            Some((AppState::Accepted, _)) => &mut self.apps_pending,
            Some((AppState::Running, _)) => &mut self.apps_running,
            _ => return,
        };
        *counter = counter.saturating_add_signed(change);
    }

    fn replace(&mut self, serial: u64, old: Option<Demand>, new: Option<Demand>) {
        let [old_requests, new_requests] =
            [old, new].map(|job| job.map_or(&[][..], |it| it.requests));
        for request in old_requests.iter().filter(|request| !new_requests.contains(request)) {
            request.leave(self.lane_mut(request.lane), serial);
        }
        for request in new_requests.iter().filter(|request| !old_requests.contains(request)) {
            request.enter(self.lane_mut(request.lane), serial);
        }
        match new.is_some_and(|job| job.has_unannounced_wait) {
            true => self.unannounced.insert(serial),
            false => self.unannounced.remove(&serial),
        };
        let [was_started, started] = [old, new].map(|job| Some(job?.application?.1));
        match started {
            _ if started == was_started => {}
            Some(started) => drop(self.app_starts.insert(serial, started)),
            None => drop(self.app_starts.remove(&serial)),
        }
        old.inspect(|old| self.count(*old, -1));
        new.inspect(|new| self.count(*new, 1));
        match (old, new) {
            (None, Some(new)) => drop(self.jobs.insert(serial, new.job.clone())),
            (_, None) => drop(self.jobs.remove(&serial)),
            _ => {}
        }
    }
}

#[derive(Clone, Default)]
pub struct Schedulers {
    by_cluster: OrdMap<ClusterName, Arc<Yarn>>,
    /// Clusters that have changed since they last settled. It is empty between transactions.
    unsettled: BTreeSet<ClusterName>,
}

impl Schedulers {
    pub fn of(&self, cluster: &ClusterName) -> &Yarn {
        static NONE: LazyLock<Yarn> = LazyLock::new(Yarn::default);
        self.by_cluster.get(cluster).map_or(&NONE, |yarn| yarn)
    }

    pub fn take_unsettled(&mut self) -> Option<ClusterName> {
        self.unsettled.pop_first()
    }

    pub(super) fn forget_memo(&mut self, cluster: &ClusterName) {
        self.edit(cluster);
    }

    fn edit(&mut self, cluster: &ClusterName) -> Option<&mut Yarn> {
        let yarn = Arc::make_mut(self.by_cluster.get_mut(cluster)?);
        yarn.memo = Memo::default();
        Some(yarn)
    }

    /// Returns the cluster's scheduler, for the caller to give it its nodes.
    pub(super) fn cluster_changed(&mut self, cluster: &ClusterName) -> &mut Yarn {
        self.by_cluster.entry(cluster.clone()).or_default();
        self.unsettled.insert(cluster.clone());
        self.edit(cluster).expect("it was just added")
    }

    pub(super) fn cluster_removed(&mut self, cluster: &ClusterName) {
        self.by_cluster.remove(cluster);
    }

    /// A job that is not active has no demand.
    pub(super) fn job_changed(&mut self, old: Option<Demand>, new: Option<Demand>) {
        if let Some(job) = new.or(old).filter(|_| old != new)
            && let Some(yarn) = self.edit(job.cluster)
        {
            yarn.replace(job.serial, old, new);
            self.unsettled.insert(job.cluster.clone());
        }
    }
}

pub fn settle_all(txn: &mut Txn) {
    while let Some(cluster) = txn.index_mut().schedulers.take_unsettled() {
        settle(txn, &cluster);
    }
}

/// Starts the containers that now fit, and lets whatever was waiting on them move on.
fn settle(txn: &mut Txn, cluster: &ClusterName) {
    let yarn = txn.index.schedulers.of(cluster);
    let mut granted = BTreeMap::new();
    for yarn::Grant { request: (serial, role), node } in
        Lane::ALL.into_iter().flat_map(|lane| yarn.lane(lane).plan())
    {
        let none_yet =
            || ContainersGranted { job: yarn.jobs[&serial].clone(), containers: Vec::new() };
        granted.entry(serial).or_insert_with(none_yet).containers.push((role, node));
    }
    // A container that starts can ask for more, so the cluster settles again afterwards.
    if !granted.is_empty() {
        return granted.into_values().for_each(|event| txn.emit(event));
    }
    let waiting: Vec<_> = yarn.unannounced.iter().map(|serial| yarn.jobs[serial].clone()).collect();
    waiting.into_iter().for_each(|job| txn.emit(DriverMustWait { job }));
    txn.emit(ClusterSettled(cluster));
}
