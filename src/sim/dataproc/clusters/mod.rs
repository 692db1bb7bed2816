//! Clusters: their defaults, their nodes, and the operations that change them.

mod activity;
pub mod changes;
mod create;
mod defaults;
mod diagnose;
pub mod gateway;
mod gke;
mod init_actions;
mod methods;
pub mod metrics;
pub mod outages;
pub mod pools;
mod power;
mod properties;
pub mod reshape;
mod update;
mod validate;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

pub use activity::{ActivityRow, Counts, count, stops, track_idleness};
use changes::Change;
pub use create::{create, create_cluster};
pub use defaults::complete_driver_group;
pub use diagnose::diagnose_cluster;
pub use methods::{delete, delete_cluster, get_cluster, inject_credentials, list_clusters};
pub use power::{start_cluster, stop_cluster};
use serde::{Deserialize, Serialize};
pub use update::{repair_cluster, resize, update_cluster};
pub use validate::{MAX_GROUP_SIZE, check_driver_group};

use crate::api::filter::{Field, Source};
use crate::api::names::{ClusterName, Clusters};
use crate::api::v1::cluster_status::State;
use crate::api::v1::{Cluster, ClusterConfig, ClusterStatus};
use crate::api::{CachedMessage, Code, Result, Status, Time};
use crate::sim::{Index, Resource, Row, Txn, World};

#[derive(Clone, Serialize, Deserialize)]
pub struct ClusterRow {
    pub name: ClusterName,
    /// Without the metrics and whatever else is worked out when it is read.
    pub cluster: CachedMessage<Cluster>,
    pub created: Time,
    /// The operations in flight.
    pub changes: Vec<Change>,
    /// The nodes that have failed, and when each returns.
    pub down: BTreeMap<String, Option<Time>>,
}

impl Row for ClusterRow {
    const FIELDS: &'static [Field<Self>] = &[
        Field::new(
            "status.state",
            Source::State {
                values: &[
                    "ACTIVE",
                    "INACTIVE",
                    "CREATING",
                    "RUNNING",
                    "ERROR",
                    "DELETING",
                    "UPDATING",
                    "STOPPING",
                    "STOPPED",
                    "STARTING",
                    "REPAIRING",
                    "ERROR_DUE_TO_UPDATE",
                    "SCHEDULED",
                ],
                of: |row| match row.state() {
                    state @ (State::Error | State::Deleting | State::Stopping | State::Stopped) => {
                        [state.as_str_name(), "INACTIVE"]
                    }
                    state => [state.as_str_name(), "ACTIVE"],
                },
            },
        ),
        Field::new("cluster_name", Source::Text(|row| row.name.id())),
        Field::new("labels", Source::Labels(|row| &row.cluster.labels)),
    ];

    fn key(&self) -> &Arc<str> {
        self.name.key()
    }

    fn wake_at(&self) -> Option<Time> {
        self.changes
            .iter()
            .filter_map(Change::wake_at)
            .chain(self.down.values().flatten().copied())
            .min()
    }

    fn wake(mut self, txn: &mut Txn) {
        let returning = self.down.extract_if(.., |_, returns| *returns == Some(txn.now())).count();
        if returning > 0 { txn.put(self) } else { changes::wake(txn, self) }
    }

    fn reindex(index: &mut Index, old: Option<&Self>, new: Option<&Self>) {
        index.schedulers.cluster_changed(old, new);
    }
}

impl Resource for ClusterRow {
    type Kind = Clusters;
}

impl ClusterRow {
    pub fn state(&self) -> State {
        self.cluster.status.as_ref().map_or(State::Unknown, ClusterStatus::state)
    }

    /// Whether its VMs are running and have joined YARN.
    pub fn is_up(&self) -> bool {
        matches!(self.state(), State::Running | State::Updating | State::Repairing)
    }

    /// Whether it runs on GKE, and so has no VMs and no YARN.
    pub fn is_virtual(&self) -> bool {
        self.cluster.virtual_cluster_config.is_some()
    }

    /// Empty for a virtual cluster.
    pub fn config(&self) -> &ClusterConfig {
        static EMPTY: LazyLock<ClusterConfig> = LazyLock::new(ClusterConfig::default);
        self.cluster.config.as_ref().unwrap_or(&EMPTY)
    }

    pub fn config_mut(&mut self) -> &mut ClusterConfig {
        self.cluster.config.get_or_insert_default()
    }

    pub fn property(&self, key: &str) -> Option<&str> {
        self.config().property(key)
    }

    pub fn has_driver_group(&self) -> bool {
        !self.config().auxiliary_node_groups.is_empty()
    }

    /// Where the cluster keeps its files in the staging bucket. It ends in a slash.
    pub fn folder(&self) -> String {
        let virtual_bucket =
            self.cluster.virtual_cluster_config.as_ref().map(|it| &it.staging_bucket);
        let bucket = virtual_bucket.unwrap_or(&self.config().config_bucket);
        format!("gs://{bucket}/google-cloud-dataproc-metainfo/{}/", self.cluster.cluster_uuid)
    }

    fn enter(&mut self, state: State, now: Time) {
        if self.state() != state {
            let status = ClusterStatus {
                state: state.into(),
                state_start_time: now.stamp(),
                ..Default::default()
            };
            let cluster = &mut *self.cluster;
            cluster.status_history.extend(cluster.status.replace(status));
        }
    }

    fn wrong_state(&self, verb: &str) -> Status {
        let (id, state) = (self.name.id(), self.state().as_str_name());
        Status::precondition(format!("Cannot {verb} cluster '{id}' in state {state}."))
    }
}

impl ClusterConfig {
    pub fn property(&self, key: &str) -> Option<&str> {
        self.software_config.as_ref()?.properties.get(key).map(String::as_str)
    }

    /// A numeric property. One that is not a number counts as unset.
    pub fn number(&self, key: &str) -> Option<u64> {
        self.property(key)?.trim().parse::<u32>().ok().map(u64::from)
    }

    /// Whether each user runs as their own service account, which changes how Google builds the cluster.
    fn is_multi_tenant(&self) -> bool {
        self.property("dataproc:dataproc.dynamic.multi.tenancy.enabled") == Some("true")
    }
}

/// The cluster that a request names, which may insist on one incarnation of that name.
fn named(world: &World, name: &ClusterName, uuid: &str) -> Result<ClusterRow> {
    let row = world.clusters.get(name)?;
    if !uuid.is_empty() && uuid != row.cluster.cluster_uuid {
        return Err(Code::NotFound.with(format!("Not found: Cluster {name} with UUID {uuid}")));
    }
    Ok(row.clone())
}
