//! Cloud Monitoring's time series and their aggregation, whatever they measure.

mod aggregate;
mod series;

pub use aggregate::{Aggregator, Shape, label_path, squared_deviation};
pub use series::{Course, Labels, Points, Series};

/// In microseconds.
const MINUTE: i64 = 60_000_000;
