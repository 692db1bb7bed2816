//! The simulation of Dataproc. It does no I/O: a project's [`World`] and the [`Inputs`] go in, and a
//! new world comes out. `docs/architecture.md` describes its layers.

pub mod catalog;
pub mod controls;
pub mod dataproc;
pub mod kernel;
pub mod platform;
mod reactions;
pub mod seeds;
pub mod settings;
mod tables;

pub use kernel::{Caller, Inputs, Resource, Row, Table, Txn, View};
pub use tables::{Index, World};
