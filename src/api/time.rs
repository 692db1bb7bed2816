use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use chrono::{DateTime, SecondsFormat, Utc};
use prost_types::Timestamp;
use serde::{Deserialize, Serialize};

/// An instant with Dataproc's precision: microseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "DateTime<Utc>")]
pub struct Time(i64);

impl Time {
    /// The end of the year 9999, the last instant that a protobuf timestamp holds.
    pub const MAX: Self = Self(253_402_300_799_999_999);

    pub fn from_micros(micros: i64) -> Self {
        Self(micros.clamp(0, Self::MAX.0))
    }

    pub fn micros(self) -> i64 {
        self.0
    }

    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros((self.0 - earlier.0).try_into().unwrap_or(0))
    }

    /// The first whole minute that is not before this time.
    pub fn next_whole_minute(self) -> Self {
        const MINUTE: i64 = 60_000_000;
        Self::from_micros((self.0 + MINUTE - 1) / MINUTE * MINUTE)
    }

    /// The value for a timestamp field.
    pub fn stamp(self) -> Option<Timestamp> {
        Some(Timestamp { seconds: self.0 / 1_000_000, nanos: (self.0 % 1_000_000) as i32 * 1000 })
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self::from_micros(
            self.0.saturating_add(duration.as_micros().try_into().unwrap_or(i64::MAX)),
        )
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self::from_micros(self.0 - duration.as_micros().try_into().unwrap_or(i64::MAX))
    }
}

impl From<Timestamp> for Time {
    fn from(Timestamp { seconds, nanos }: Timestamp) -> Self {
        Self::from_micros(seconds.saturating_mul(1_000_000).saturating_add((nanos / 1000).into()))
    }
}

impl From<DateTime<Utc>> for Time {
    fn from(time: DateTime<Utc>) -> Self {
        Self::from_micros(time.timestamp_micros())
    }
}

impl From<Time> for DateTime<Utc> {
    fn from(time: Time) -> Self {
        Self::from_timestamp_micros(time.0).expect("every Time is in chrono's range")
    }
}

impl FromStr for Time {
    type Err = chrono::ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(text.parse::<DateTime<Utc>>()?.into())
    }
}

impl TryFrom<String> for Time {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // The strict parser is several times as quick, and every stored time passes it.
        let time = DateTime::parse_from_rfc3339(&text)
            .or_else(|_| text.parse())
            .map_err(|_| format!("'{text}' is not a time such as 2030-01-01T00:00:00Z"))?;
        match time.timestamp_micros() {
            micros if (0..=Self::MAX.0).contains(&micros) => Ok(Self(micros)),
            _ => Err(format!("'{text}' is not between the years 1970 and 9999")),
        }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&DateTime::from(*self).to_rfc3339_opts(SecondsFormat::Micros, true))
    }
}

/// A negative duration counts as zero; validation refuses those first.
pub fn from_proto_duration(duration: prost_types::Duration) -> Duration {
    duration.try_into().unwrap_or_default()
}

pub fn to_proto_duration(duration: Duration) -> Option<prost_types::Duration> {
    duration.try_into().ok()
}
