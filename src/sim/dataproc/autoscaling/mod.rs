//! The autoscaler, which applies a cluster's policy.

mod autoscaler;
mod decision;

pub use autoscaler::{AutoscalerRow, RefusedAutoscalers, observe, retry_refused};
