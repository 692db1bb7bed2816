//! YARN's timeline service: the Hive and Pig jobs of every cluster that names a Bigtable instance.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::api::Time;
use crate::api::names::JobName;
use crate::sim::dataproc::clusters::ClusterRow;
use crate::sim::dataproc::clusters::archives::BIGTABLE_INSTANCE;
use crate::sim::dataproc::jobs::JobRow;
use crate::sim::{Row, Txn, World};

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
        let Some(instance) =
            txn.clusters.find(job.cluster().key()).and_then(|row| row.property(BIGTABLE_INSTANCE))
        else {
            return;
        };
        if let kind @ ("HIVE" | "PIG") = job.kind() {
            txn.put(Self {
                key: format!("{:016x}", job.serial).into(),
                instance: instance.into(),
                job: job.name.clone(),
                cluster: job.cluster().id().into(),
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
        world
            .timeline
            .all()
            .filter(|row| cluster.property(BIGTABLE_INSTANCE) == Some(&row.instance))
    }
}
