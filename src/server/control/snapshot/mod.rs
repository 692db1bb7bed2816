//! A project as one JSON document: its rows and its buckets', and then uploaded content in
//! base-64 pieces. All of it streams through temporary files, so a client that stalls holds no thread.

mod export;
mod restore;

pub use export::export;
pub use restore::restore;

const FORMAT: u32 = 2;
