//! What workloads leave behind for a history server, and what a history server finds.

pub mod analysis;
mod event_log;
mod outline;
pub mod records;
pub mod servers;
mod timeline;

pub use event_log::{Application, Executor, Job, Progress, Reader, Stage, Totals};
pub use outline::Outline;
pub use timeline::{BIGTABLE_INSTANCE, TimelineRow};
