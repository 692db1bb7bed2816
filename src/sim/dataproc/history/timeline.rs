//! YARN's timeline service: the Hive and Pig jobs of every cluster that names a Bigtable instance.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::api::Time;
use crate::api::names::JobName;
use crate::sim::dataproc::clusters::ClusterRow;
use crate::sim::dataproc::jobs::JobRow;
use crate::sim::{ProjectRow, Row, Txn, World};

pub const BIGTABLE_INSTANCE: &str = "dataproc:yarn.atsv2.bigtable.instance";

#[derive(Clone, Serialize, Deserialize)]
pub struct TimelineRow {
    key: Arc<str>,
    instance: String,
    pub job: JobName,
    pub cluster: String,
    pub kind: String,
    pub state: String,
    pub submitted: Time,
}

impl Row for TimelineRow {
    fn key(&self) -> &Arc<str> {
        &self.key
    }
}

impl TimelineRow {
    /// Records a job that has ended.
    pub fn note(txn: &mut Txn, job: &JobRow) {
        let kind = job.program().kind;
        let cluster =
            txn.clusters.find(job.cluster.key()).filter(|_| matches!(kind, "HIVE" | "PIG"));
        if let Some(instance) = cluster.and_then(|row| row.property(BIGTABLE_INSTANCE)) {
            txn.put(Self {
                key: format!("projects/{}/timeline/{:016x}", txn.project(), job.serial).into(),
                instance: instance.into(),
                job: job.name.clone(),
                cluster: job.cluster.id().into(),
                kind: kind.into(),
                state: job.state().as_str_name().into(),
                submitted: job.submitted(),
            });
        }
    }

    pub fn seen_by<'a>(
        world: &'a World,
        cluster: &'a ClusterRow,
    ) -> impl Iterator<Item = &'a Self> {
        let rows = world.timeline.under(&ProjectRow::key_for(cluster.name.location().project));
        rows.filter(|row| cluster.property(BIGTABLE_INSTANCE) == Some(&row.instance))
    }
}
