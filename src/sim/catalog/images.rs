use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Deserialize;

use super::catalog;
use crate::api::{Result, Status};

catalog!(IMAGES: Images = "images.json");

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Images {
    default: String,
    profiles: BTreeMap<String, Profile>,
    classic_scopes: Scopes,
    releases: BTreeMap<String, Release>,
}

#[derive(Deserialize)]
struct Scopes {
    default: Vec<String>,
    always: Vec<String>,
}

#[derive(Deserialize)]
pub struct Release {
    newest: u32,
    /// Its Spark's minor version.
    pub spark: String,
    /// The default comes first.
    systems: Vec<String>,
    build: String,
    profile: String,
    /// The name of its property set.
    pub properties: String,
    pub retired: bool,
}

/// The defaults that several releases share.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Profile {
    pub master_machine: String,
    pub worker_machine: String,
    /// Stands in for a default machine that cannot take the disks or CPU that the caller asks for.
    pub persistent_disk_machine: String,
    /// Whether VMs are shielded and have no external address by default.
    pub hardened: bool,
    pub autoscaling_properties: Vec<String>,
}

/// A full image version, such as `2.2.88-debian12`.
#[derive(Clone, Copy)]
pub struct Image {
    pub minor: &'static str,
    patch: u32,
    system: &'static str,
    pub release: &'static Release,
}

impl Default for Image {
    fn default() -> Self {
        Self::parse(&IMAGES.default).expect("the default is in the catalogue")
    }
}

impl Image {
    /// Completes `2.2`, `2.2-ubuntu22` or `2.2.60`. Any sub-minor passes, since Google adds one weekly.
    pub fn resolve(version: &str) -> Result<Self> {
        let version = if version.is_empty() { &IMAGES.default } else { version };
        Self::parse(version).ok_or_else(|| {
            let known = IMAGES.releases.iter().filter(|(_, release)| !release.retired);
            let known: Vec<_> = known
                .map(|(minor, release)| format!("{minor}-{{{}}}", release.systems.join(",")))
                .collect();
            Status::invalid(format!(
                "Image version '{version}' is not known. The supported versions are {}.",
                known.join(", ")
            ))
        })
    }

    fn parse(version: &str) -> Option<Self> {
        let newest = IMAGES.releases.keys().next_back()?;
        let version = version.replacen("preview", newest, 1);
        let (number, system) =
            version.split_once('-').map_or((&*version, None), |(it, system)| (it, Some(system)));
        let (minor, patch) = super::split_patch(number)?;
        let (minor, release) = IMAGES.releases.get_key_value(minor)?;
        let system =
            release.systems.iter().find(|known| system.is_none_or(|system| system == *known))?;
        Some(Self { minor, patch: patch.unwrap_or(release.newest), system, release })
    }

    pub fn profile(self) -> &'static Profile {
        &IMAGES.profiles[&self.release.profile]
    }

    /// The Compute Engine image, such as `dataproc-2-2-deb12-20260619-045100-rc01`.
    pub fn compute_name(self) -> String {
        let system =
            self.system.replace("debian", "deb").replace("ubuntu", "ubu").replace("rocky", "roc");
        format!("dataproc-{}-{system}-{}", self.minor.replace('.', "-"), self.release.build)
    }

    /// The VMs' scopes. Since 2.1 the caller's come back as given, which Terraform relies on.
    pub fn scopes(self, given: Vec<String>) -> Vec<String> {
        let url = |scope: &str| format!("https://www.googleapis.com/auth/{scope}");
        if self.minor >= "2.1" {
            return if given.is_empty() { vec![url("cloud-platform")] } else { given };
        }
        let Scopes { default, always } = &IMAGES.classic_scopes;
        let added = always.iter().chain(default.iter().filter(|_| given.is_empty()));
        let scopes: BTreeSet<_> =
            added.map(|scope| url(scope)).chain(given.iter().cloned()).collect();
        scopes.into_iter().collect()
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}-{}", self.minor, self.patch, self.system)
    }
}
