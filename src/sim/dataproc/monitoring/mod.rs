//! Dataproc's metrics. Nothing is written per minute: a cluster leaves a sample when it changes,
//! and points are worked out from samples and resources when they are read.

pub mod catalog;
mod methods;
pub mod samples;
pub mod series;

pub use methods::{get_metric_descriptor, list_metric_descriptors, list_time_series};
