//! Tables, transactions, clocks, timers, ids and events. It knows no kind of resource.

mod blob;
mod clock;
pub mod events;
mod ids;
mod list_index;
mod project;
mod record;
mod table;
mod timers;
mod txn;
mod view;

pub use blob::{Blob, BlobCounts, BlobFile, Digest, OpenBlob};
pub use clock::Clock;
pub use ids::{index_hash, index_hash_within, project_number, stable_hash};
pub use project::ProjectRow;
pub use record::Record;
pub use table::{Resource, Row, Stored, Table};
pub use timers::{Timer, Timers};
pub use txn::{Inputs, Neighbours, Txn};
pub use view::{Caller, View};
