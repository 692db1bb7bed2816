//! What can be learned of workloads after they have ended.

pub mod analysis;
mod timeline;

pub use timeline::TimelineRow;
