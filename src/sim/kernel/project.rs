use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Clock, stable_hash};
use crate::api::Time;
use crate::sim::settings::Settings;

/// What a project has besides its tables.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ProjectRow {
    pub id: Arc<str>,
    pub clock: Clock,
    /// What the clock showed after the last transaction.
    pub(super) reached: Time,
    /// Its earliest timer, so that an alarm can be set without loading the project.
    #[serde(default)]
    pub(super) next_due: Option<Time>,
    /// With `serial`, the source of every generated id.
    pub(super) entropy: u64,
    pub(super) serial: u64,
    /// The digest of the seeds that it has been given.
    pub seeded: u64,
}

impl ProjectRow {
    pub const KIND: &str = "projects";

    /// `--seed` overrides `entropy`.
    pub fn new(id: &str, settings: &Settings, entropy: u64) -> Self {
        let fixed = settings.random_seed.map(|seed| stable_hash(&format!("{seed}/{id}")));
        Self { id: id.into(), entropy: fixed.unwrap_or(entropy), ..Self::default() }
    }

    /// Whether it has had a transaction, as opposed to only being read.
    pub fn is_used(&self) -> bool {
        self.reached != Time::default() || self.clock.is_frozen()
    }

    /// As `World::next_alarm`.
    pub fn next_alarm(&self) -> Option<Time> {
        self.clock.wall_time_of(self.next_due?)
    }

    /// The greatest serial that a row of this project can have.
    pub fn last_serial(&self) -> u64 {
        self.serial
    }
}
