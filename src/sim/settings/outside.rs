//! Things outside Dataproc. Each kind is presumed to exist until the config lists some of it.

use serde::Deserialize;

use crate::api::names::{Location, last_segment};
use crate::api::{Result, Status, loose};

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Outside {
    subnets: Option<Vec<Subnet>>,
    gke_clusters: Option<Vec<String>>,
    bigtable_instances: Option<Vec<String>>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Subnet {
    name: String,
    /// Every region, if absent.
    region: Option<String>,
    /// Off unless set, as on a subnet of Google's.
    #[serde(default, alias = "privateIpGoogleAccess", deserialize_with = "loose::read")]
    private_google_access: bool,
}

impl Outside {
    pub fn check_bigtable(&self, instance: Option<&str>) -> Result<()> {
        match (instance, &self.bigtable_instances) {
            (Some(wanted), Some(known))
                if known.iter().all(|it| last_segment(it) != last_segment(wanted)) =>
            {
                Err(Status::invalid(format!(
                    "The timeline service's Bigtable instance '{wanted}' does not exist."
                )))
            }
            _ => Ok(()),
        }
    }

    /// `reference` is a name, a URL, or empty for the `default` subnet, which always exists.
    pub fn check_subnet(
        &self,
        reference: &str,
        Location { project, region }: Location,
        internal_ip_only: bool,
    ) -> Result<()> {
        let Some(subnets) = &self.subnets else { return Ok(()) };
        let name = subnet_name(reference);
        let is_it = |it: &&Subnet| {
            last_segment(&it.name) == name && it.region.as_ref().is_none_or(|own| own == region)
        };
        match subnets.iter().find(is_it) {
            None if name != "default" => Err(Status::invalid(format!(
                "The resource 'projects/{project}/regions/{region}/subnetworks/{name}' was not found"
            ))),
            Some(subnet) if internal_ip_only && !subnet.private_google_access => {
                Err(Status::invalid(format!(
                    "Subnetwork '{name}' does not support Private Google Access which is required for Dataproc clusters \
                 when 'internal_ip_only' is set to 'true'. Enable Private Google Access on subnetwork '{name}' or \
                 set 'internal_ip_only' to 'false'."
                )))
            }
            _ => Ok(()),
        }
    }

    pub fn check_gke_cluster(&self, name: &str) -> Result<()> {
        if is_listed(self.gke_clusters.as_deref(), name) {
            return Ok(());
        }
        Err(Status::invalid(format!("Target GKE cluster does not exist: '{name}'.")))
    }
}

/// A list may hold full names or ids.
fn is_listed(list: Option<&[String]>, name: &str) -> bool {
    list.is_none_or(|list| list.iter().any(|listed| listed == name || listed == last_segment(name)))
}

fn subnet_name(reference: &str) -> &str {
    if reference.is_empty() { "default" } else { last_segment(reference) }
}

/// Compute Engine's words, which Airflow matches to decide on a retry.
pub fn subnet_not_ready(reference: &str, Location { project, region }: Location) -> String {
    format!(
        "The resource 'projects/{project}/regions/{region}/subnetworks/{}' is not ready",
        subnet_name(reference)
    )
}
