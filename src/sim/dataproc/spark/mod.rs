//! What jobs, batches and sessions have in common as Spark programs: event logs, and real processes.

mod application;
mod cause;
mod event_log;
pub mod processes;
mod properties;
mod site;
mod submission;
pub mod warnings;

pub use application::{Application, Executor, Job, Progress, Reader, Stage, Totals};
pub use cause::CauseFinder;
pub use event_log::{EventLog, EventLogSettings, clipped_name};
pub use site::{Disk, METASTORE_URIS, Metastore, Site};
pub use submission::{Submission, Tool};
