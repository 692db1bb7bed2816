//! Dataproc's resources, a module for each.

pub mod autoscaling;
pub mod clusters;
pub mod history;
pub mod jobs;
pub mod metrics;
pub mod node_groups;
pub mod processes;
pub mod scheduler;
pub mod serverless;
pub mod workflows;
