//! Under real Spark, a cluster stays CREATING while its `dataproc:pip.packages` are installed.

use super::ClusterRow;
use super::changes::{Action, Change, Phase};
use crate::api::names::ClusterName;
use crate::sim::Txn;
use crate::sim::dataproc::spark::processes::{self, Workload};
use crate::sim::dataproc::spark::{Site, Submission};
use crate::sim::platform::program::Exit;
use crate::sim::platform::script::{Outcome, ScriptedOutcome};
use crate::sim::settings::Step;

/// Returns whether there are any to wait for. A seeded cluster is ready at once, and gets them for its first job.
pub(super) fn install(txn: &mut Txn, row: &ClusterRow, script: &ScriptedOutcome) -> bool {
    let spark = processes::spark_for(txn.settings, script).filter(|_| !txn.is_seeding());
    let site = spark.map(|spark| Site::of_cluster(spark, &row.name, &row.cluster));
    let Some(site) = site.filter(|site| !site.packages.is_empty()) else { return false };
    let submission = Submission { site, ..Submission::default() };
    processes::start(txn, Workload::Cluster(row.name.clone()), submission, false);
    true
}

pub(super) fn stop_installing(txn: &mut Txn, row: &ClusterRow) {
    processes::stop(txn, &Workload::Cluster(row.name.clone()));
}

pub fn installed(txn: &mut Txn, name: &ClusterName, exit: Exit) {
    let Some(mut row) = txn.clusters.find(name.key()).cloned() else { return };
    let master = row.host().master.clone();
    let Some(Change { action: Action::Create(script), phase: phase @ Phase::Installing, .. }) =
        row.changes.first_mut()
    else {
        return;
    };
    if let Exit::Failed { message, .. } = exit {
        script.outcome = Some(Outcome::Fail);
        script.message = Some(format!(
            "Failed to initialize node {master}: cannot install dataproc:pip.packages. {}",
            message.unwrap_or_default()
        ));
    }
    let booted = row.created + txn.settings.pace.of(Step::CREATE_CLUSTER);
    *phase = Phase::Working { due: Some(booted.max(txn.now())) };
    txn.put(row);
}
