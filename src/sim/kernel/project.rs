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

    /// The greatest serial that a row of this project can have.
    pub fn last_serial(&self) -> u64 {
        self.serial
    }
}
