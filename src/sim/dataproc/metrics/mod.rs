//! Cloud Monitoring. Nothing is written per minute: a cluster leaves a sample when it changes,
//! and points are worked out from samples and resources when they are read.

mod aggregate;
pub mod catalog;
mod methods;
pub mod samples;
pub mod series;

pub use methods::{get_metric_descriptor, list_metric_descriptors, list_time_series};

use crate::api::Time;

const MINUTE: i64 = 60_000_000;

/// The first whole minute that is not before `time`.
pub fn minute_of(time: Time) -> Time {
    Time::from_micros((time.micros() + MINUTE - 1) / MINUTE * MINUTE)
}
