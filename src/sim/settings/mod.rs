//! What the user chose at start-up.

mod access;
pub mod outside;

use std::str::FromStr;
use std::time::Duration;

pub use access::{Access, ProjectBinding, check_binding};
use outside::Outside;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default)]
pub struct Settings {
    pub pace: Pace,
    /// Makes generated ids and zones repeatable.
    pub random_seed: Option<u64>,
    pub outside: Outside,
    pub access: Access,
    pub seeded_buckets: SeededBuckets,
    pub home: Home,
    /// With one, workloads that nothing scripts really run.
    pub spark: Option<LocalSpark>,
    /// Another Cloud Storage server, which is to get a copy of what workloads write.
    pub storage_endpoint: Option<String>,
}

/// The Spark of `--runner spark`.
#[derive(Clone, Default)]
pub struct LocalSpark {
    pub version: String,
    /// The file names of `--spark-jars`.
    pub jars: Vec<String>,
}

impl LocalSpark {
    pub fn has_jar(&self, start: &str) -> bool {
        self.jars.iter().any(|jar| jar.starts_with(start))
    }
}

/// The names of the buckets that the config fills.
#[derive(Clone, Default)]
pub struct SeededBuckets(pub Vec<String>);

impl SeededBuckets {
    /// In a name, gives each project a bucket of its own.
    pub const PLACEHOLDER: &str = "{project}";

    pub fn contains(&self, bucket: &str) -> bool {
        self.0.iter().any(|name| name == bucket) || self.project_of(bucket).is_some()
    }

    /// The project whose own seeded bucket has this name.
    pub fn project_of<'a>(&self, bucket: &'a str) -> Option<&'a str> {
        let mut patterns = self.0.iter().filter_map(|name| name.split_once(Self::PLACEHOLDER));
        patterns.find_map(|(start, end)| bucket.strip_prefix(start)?.strip_suffix(end))
    }
}

/// The config's own project and region, which clients are to default to.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Home {
    pub project: Option<String>,
    pub region: Option<String>,
}

/// How long the service's own steps take. Durations that a user gives are never scaled.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Pace {
    #[default]
    Instant,
    /// This many times as fast as the real service.
    Speedup(f64),
}

impl Pace {
    pub fn of(self, step: Step) -> Duration {
        match self {
            Self::Instant => Duration::ZERO,
            Self::Speedup(factor) => step.0.div_f64(factor),
        }
    }
}

impl FromStr for Pace {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text, text.parse()) {
            ("instant", _) => Ok(Self::Instant),
            ("realistic", _) => Ok(Self::Speedup(1.0)),
            (_, Ok(factor @ 0.001..=1e9)) => Ok(Self::Speedup(factor)),
            _ => Err("expected 'instant', 'realistic' or a positive number"),
        }
    }
}

/// Something that takes the real service time.
#[derive(Clone, Copy)]
pub struct Step(Duration);

/// Recorded where `docs/fidelity.md` says so, and estimated otherwise.
impl Step {
    pub const CREATE_CLUSTER: Self = Self::millis(140_000);
    pub const DELETE_CLUSTER: Self = Self::millis(27_000);
    pub const STOP_CLUSTER: Self = Self::millis(45_000);
    pub const START_CLUSTER: Self = Self::millis(60_000);
    pub const DIAGNOSE_CLUSTER: Self = Self::millis(60_000);
    pub const CHANGE_NODES: Self = Self::millis(90_000);
    pub const CHANGE_SETTINGS: Self = Self::millis(5_000);
    pub const SET_UP_JOB: Self = Self::millis(30);
    pub const LAUNCH_JOB: Self = Self::millis(400);
    pub const RUN_JOB: Self = Self::millis(35_000);
    pub const CANCEL_JOB: Self = Self::millis(1_000);
    pub const PROVISION_WORKLOAD: Self = Self::millis(76_000);
    pub const RUN_BATCH: Self = Self::millis(10_000);
    pub const STOP_WORKLOAD: Self = Self::millis(10_000);
    pub const TEAR_DOWN_BATCH: Self = Self::millis(115_000);

    const fn millis(millis: u64) -> Self {
        Self(Duration::from_millis(millis))
    }
}
