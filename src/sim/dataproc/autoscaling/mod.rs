//! Autoscaling policies, and the autoscaler that applies them.

mod autoscaler;
mod decision;
mod policies;

pub use autoscaler::{AutoscalerRow, observe};
pub use policies::{
    PolicyRow, attach, create_autoscaling_policy, delete_autoscaling_policy,
    get_autoscaling_policy, list_autoscaling_policies, update_autoscaling_policy,
};
