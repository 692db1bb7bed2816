use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

use super::catalog;
use crate::api::{Result, Status};

catalog!(RUNTIMES: Runtimes = "runtimes.json");

#[derive(Deserialize)]
struct Runtimes {
    default: String,
    releases: BTreeMap<String, Release>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Release {
    newest: u32,
    /// Its Spark's minor version.
    pub spark: String,
    pub retired: bool,
    pub batch_ttl_seconds: Option<i64>,
    /// Whether it allows fewer than two executors.
    pub scales_to_zero: bool,
}

/// A full serverless runtime version, such as `2.2.89`.
#[derive(Clone, Copy)]
pub struct Runtime {
    pub minor: &'static str,
    patch: u32,
    pub release: &'static Release,
}

impl Default for Runtime {
    fn default() -> Self {
        Self::parse(&RUNTIMES.default).expect("the default is in the catalogue")
    }
}

impl Runtime {
    pub fn resolve(version: &str) -> Result<Self> {
        if version.is_empty() {
            return Ok(Self::default());
        }
        Self::parse(version).ok_or_else(|| {
            let known: Vec<_> = RUNTIMES
                .releases
                .iter()
                .filter(|(_, it)| !it.retired)
                .map(|(minor, _)| &**minor)
                .collect();
            Status::invalid(format!(
                "Field 'runtime_config.version' is '{version}', but must be one of {}.",
                known.join(", ")
            ))
        })
    }

    fn parse(version: &str) -> Option<Self> {
        let (minor, patch) = super::split_patch(version)?;
        let (minor, release) = RUNTIMES.releases.get_key_value(minor)?;
        Some(Self { minor, patch: patch.unwrap_or(release.newest), release })
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.minor, self.patch)
    }
}
