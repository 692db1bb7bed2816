//! Virtual clusters on GKE.

use super::ClusterRow;
use super::archives::check_history_server;
use crate::api::Violations;
use crate::api::names::Location;
use crate::api::v1::VirtualClusterConfig;
use crate::api::v1::gke_node_pool_target::Role;
use crate::api::v1::kubernetes_cluster_config::Config;
use crate::api::v1::virtual_cluster_config::InfrastructureConfig;
use crate::sim::Txn;
use crate::sim::platform::checks::{self, fill};
use crate::sim::platform::storage;

pub(super) fn check(
    txn: &Txn,
    location: Location,
    config: &VirtualClusterConfig,
    violations: &mut Violations,
) {
    if !config.staging_bucket.is_empty() {
        violations.note(storage::check_bucket_name(&config.staging_bucket));
    }
    let history_server = config
        .auxiliary_services_config
        .as_ref()
        .and_then(|it| it.spark_history_server_config.as_ref());
    violations.note(check_history_server(
        txn,
        location,
        history_server.map_or("", |it| &it.dataproc_cluster),
    ));
    let kubernetes =
        checks::required("kubernetes_cluster_config", config.infrastructure_config.as_ref());
    let Some(InfrastructureConfig::KubernetesClusterConfig(kubernetes)) =
        violations.note(kubernetes)
    else {
        return;
    };

    let versions =
        kubernetes.kubernetes_software_config.as_ref().map(|software| &software.component_version);
    let spark = versions.and_then(|versions| versions.get("SPARK")).map_or("", String::as_str);
    if !is_spark_version(spark) {
        violations.add(format!("'{spark}' is not a valid spark version for Virtual clusters."));
    }

    let gke = checks::required("gke_cluster_config", kubernetes.config.as_ref());
    let Some(Config::GkeClusterConfig(gke)) = violations.note(gke) else { return };
    violations.note(checks::not_empty("gke_cluster_target", &gke.gke_cluster_target));
    violations.note(txn.settings.outside.check_gke_cluster(&gke.gke_cluster_target));
    let holders = |role| {
        gke.node_pool_target.iter().flat_map(|pool| pool.roles()).filter(|it| *it == role).count()
    };
    // With no targets at all, Dataproc makes a default pool.
    if !gke.node_pool_target.is_empty() && holders(Role::Default) != 1 {
        violations.add(
            "Exactly one GkeNodePoolTarget within the virtual cluster must have 'DEFAULT' role.",
        );
    }
    for role in [Role::Default, Role::Controller, Role::SparkDriver, Role::SparkExecutor] {
        if holders(role) > 1 {
            violations.add(format!("Duplicate role '{}' detected.", role.as_str_name()));
        }
    }
}

/// `latest`, `3`, `3.5`, `3.5-dataproc-28` or `dataproc-2.2`.
fn is_spark_version(version: &str) -> bool {
    let is_number = |text: &str| text.split('.').all(|part| part.parse::<u16>().is_ok());
    let (spark, build) = version.split_once("-dataproc-").unwrap_or((version, "0"));
    version == "latest"
        || version.strip_prefix("dataproc-").is_some_and(is_number)
        || is_number(spark)
            && is_number(build)
            && matches!(spark.split('.').next(), Some("2" | "3" | "4"))
}

pub(super) fn complete(txn: &mut Txn, row: &mut ClusterRow) {
    let name = row.name.clone();
    let Some(config) = &mut row.cluster.virtual_cluster_config else { return };
    fill(&mut config.staging_bucket, storage::managed_bucket("staging", name.location()));
    storage::use_bucket(txn, &config.staging_bucket);
    if let Some(InfrastructureConfig::KubernetesClusterConfig(kubernetes)) =
        &mut config.infrastructure_config
    {
        fill(&mut kubernetes.kubernetes_namespace, name.id());
    }
}
