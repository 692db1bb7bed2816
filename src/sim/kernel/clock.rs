//! A project's clock, which runs beside the machine's or stands still.

use serde::{Deserialize, Serialize};

use crate::api::Time;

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

    /// It stops short of [`Time::MAX`], which stands for every time that is too late to express.
    pub fn read(self, wall: Time) -> Time {
        let micros = match self {
            Self::Running { micros_ahead } => wall.micros().saturating_add(micros_ahead),
            Self::Frozen { at } => at.micros(),
        };
        Time::from_micros(micros.min(Time::MAX.micros() - 1))
    }

    pub fn is_frozen(self) -> bool {
        matches!(self, Self::Frozen { .. })
    }

    pub fn wall_time_of(self, time: Time) -> Option<Time> {
        match self {
            Self::Running { micros_ahead } => {
                Some(Time::from_micros(time.micros().saturating_sub(micros_ahead)))
            }
            Self::Frozen { .. } => None,
        }
    }
}
