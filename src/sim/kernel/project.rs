use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Row;
use crate::api::Time;
use crate::sim::platform::logs::Tally;

/// What a project has besides its resources. It is also the prefix of their keys.
#[derive(Clone, Serialize, Deserialize)]
pub struct ProjectRow {
    key: Arc<str>,
    pub clock: Clock,
    /// What the clock showed after the last transaction.
    pub(super) reached: Time,
    /// With `serial`, the source of every generated id.
    pub(super) seed: u64,
    pub(super) serial: u64,
    /// The digest of the seeds that it has been given.
    pub seeded: u64,
    pub tally: Tally,
}

impl ProjectRow {
    pub(super) fn new(project: &str, seed: u64) -> Self {
        Self {
            key: Self::key_for(project).into(),
            clock: Clock::default(),
            reached: Time::default(),
            seed,
            serial: 0,
            seeded: 0,
            tally: Tally::default(),
        }
    }

    pub fn key_for(project: &str) -> String {
        ["projects/", project, "/"].concat()
    }
}

impl Row for ProjectRow {
    fn key(&self) -> &Arc<str> {
        &self.key
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Clock {
    Running { micros_ahead: i64 },
    Frozen { at: Time },
}

impl Default for Clock {
    fn default() -> Self {
        Self::Running { micros_ahead: 0 }
    }
}

impl Clock {
    /// A clock that shows `time` when the wall clock shows `wall`.
    pub fn showing(time: Time, wall: Time, frozen: bool) -> Self {
        if frozen {
            Self::Frozen { at: time }
        } else {
            Self::Running { micros_ahead: time.micros() - wall.micros() }
        }
    }

    pub fn read(self, wall: Time) -> Time {
        match self {
            Self::Running { micros_ahead } => Time::from_micros(wall.micros() + micros_ahead),
            Self::Frozen { at } => at,
        }
    }

    pub fn is_frozen(self) -> bool {
        matches!(self, Self::Frozen { .. })
    }

    pub(super) fn wall_time_of(self, time: Time) -> Option<Time> {
        match self {
            Self::Running { micros_ahead } => Some(Time::from_micros(time.micros() - micros_ahead)),
            Self::Frozen { .. } => None,
        }
    }
}
