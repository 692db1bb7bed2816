//! Dataproc's resources, a module for each.

pub mod audit;
pub mod autoscaling;
pub mod clusters;
pub mod history;
pub mod iam_policies;
pub mod jobs;
pub mod monitoring;
pub mod node_groups;
pub mod operation_methods;
pub mod policies;
pub mod scheduler;
pub mod serverless;
pub mod spark;
pub mod workflows;
