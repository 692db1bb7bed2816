//! What is on disk: records in SQLite, and uploaded content in blob files. The methods of [`Store`]
//! block, so they are called away from the async workers.

mod blobs;
mod data_dir;
mod database;
pub mod format_1;
mod secrets;

use std::fmt::Display;
use std::path::Path;
use std::sync::{Arc, mpsc};

pub use blobs::{BlobWriter, Blobs};
use data_dir::DataDir;
use database::Database;
pub use database::{Change, StoredRecord};
use itertools::Itertools;
pub use secrets::Secrets;

use crate::api::{Result, Status};
use crate::sim::kernel::{Blob, BlobCounts, OpenBlob, Record};

/// The scope of the records that wait to go to `--storage-endpoint`. No project has this name.
pub const OUTBOX_SCOPE: &str = "/outbox";
pub const OUTBOX_KIND: &str = "exports";

pub fn bucket_scope(bucket: &str) -> Arc<str> {
    ["gs://", bucket].concat().into()
}

pub struct Store {
    pub blobs: Blobs,
    pub secrets: Secrets,
    disk: Option<Disk>,
}

struct Disk {
    database: Database,
    directory: DataDir,
}

/// The blobs that a commit has stopped referring to. Give them to [`Store::collect`] once the
/// state that had them is dropped.
#[must_use]
pub struct FreedBlobs(pub Vec<Arc<str>>);

impl Store {
    /// With no `data_dir`, nothing outlives the process.
    pub async fn open(data_dir: Option<&Path>) -> anyhow::Result<Self> {
        let Some(directory) = data_dir.map(DataDir::lock).transpose()? else {
            return Ok(Self { blobs: Blobs::new(None)?, secrets: Secrets(None), disk: None });
        };
        let database = Database::open(&directory.database_path()).await?;
        directory.watch_database()?;
        Ok(Self {
            blobs: Blobs::new(Some(&directory.path))?,
            secrets: Secrets(Some(directory.path.clone())),
            disk: Some(Disk { database, directory }),
        })
    }

    pub fn is_durable(&self) -> bool {
        self.disk.is_some()
    }

    /// What start-up needs to know without loading a project or a bucket.
    pub fn overview(&self) -> Result<Vec<StoredRecord>> {
        self.disk
            .as_ref()
            .map_or(Ok(Vec::new()), |disk| disk.database.overview().map_err(unreadable))
    }

    /// Gives `load` each record of `scope`, in the order of `kinds`.
    pub fn load(
        &self,
        scope: &str,
        kinds: &[&str],
        mut load: impl FnMut(&str, &str, OpenBlob) -> Result<(), String>,
    ) -> Result<()> {
        let Some(Disk { database, .. }) = &self.disk else { return Ok(()) };
        let present = database.kinds_in(scope).map_err(unreadable)?;
        if let Some(kind) =
            present.iter().find(|kind| *kind != BlobCounts::KIND && !kinds.contains(&kind.as_str()))
        {
            return Err(unreadable(format_args!(
                "a newer version of the emulator has stored '{kind}' in {scope}"
            )));
        }
        let open = |blob: &Blob| Ok(self.blobs.hold(blob.id()));
        let slices = kinds
            .iter()
            .filter(|kind| present.iter().any(|it| it == *kind))
            .flat_map(|kind| database.read(scope, kind).map(move |slice| (kind, slice)));
        // One thread reads ahead, while this one parses.
        std::thread::scope(|threads| {
            let (sender, receiver) = mpsc::sync_channel(4);
            threads
                .spawn(move || slices.into_iter().try_for_each(|slice| sender.send(slice)).is_ok());
            for (kind, slice) in receiver {
                for record in slice.map_err(unreadable)? {
                    load(kind, record.json(), &open).map_err(|cause| {
                        unreadable(format_args!(
                            "the stored row {} of {scope} is damaged ({cause}); a reset drops it",
                            record.key()
                        ))
                    })?;
                }
            }
            Ok(())
        })
    }

    /// Empties the `cleared` scopes and then stores `changes`: all of that, or none.
    pub fn commit(
        &self,
        cleared: &[Arc<str>],
        changes: impl Iterator<Item = Change>,
    ) -> Result<FreedBlobs> {
        let Some(Disk { database, directory }) = &self.disk else {
            return Ok(FreedBlobs(Vec::new()));
        };
        let mut freed = Vec::new();
        for record in
            cleared.iter().flat_map(|scope| database.read(scope, BlobCounts::KIND)).flatten_ok()
        {
            freed.push(record.map_err(unwritable)?.key().into());
        }
        let changes = changes.map(|change| {
            match &change.1 {
                // A row must not reach the disk before the content that it names.
                Record { kind: BlobCounts::KIND, key, json: Some(_) } => self.blobs.sync(key)?,
                Record { kind: BlobCounts::KIND, key, json: None } => freed.push(key.clone()),
                _ => {}
            }
            Ok(change)
        });
        let committed = database.commit(cleared, changes);
        directory.check().map_err(unwritable)?;
        committed.map_err(unwritable)?;
        Ok(FreedBlobs(freed))
    }

    /// Removes the files of those blobs that nothing needs any more.
    pub fn collect(&self, FreedBlobs(mut ids): FreedBlobs) {
        ids.retain(|id| !self.blobs.is_held(id));
        if let Some(Disk { database, directory }) = &self.disk {
            // A load may have taken a hold in the meantime.
            ids.retain(|id| {
                database.needs_blob(id).is_ok_and(|needed| !needed) && !self.blobs.is_held(id)
            });
            // After a power cut, a commit that was lost would bring back rows that need them.
            if ids.is_empty() || directory.sync_commits().is_err() {
                return;
            }
        }
        ids.iter().for_each(|id| self.blobs.remove(id));
    }

    /// Removes the files that a crash left unused.
    pub fn sweep(&self) {
        self.collect(FreedBlobs(self.blobs.list()));
    }

    /// Fails if writes can no longer be kept.
    pub fn check(&self) -> Result<()> {
        self.disk.as_ref().map_or(Ok(()), |disk| disk.directory.check().map_err(unwritable))
    }

    pub fn close(&self) {
        self.blobs.close();
        if let Some(Disk { database, directory }) = &self.disk {
            if let Err(error) = database.close() {
                tracing::warn!("cannot close the database: {error}");
            }
            directory.release_path();
        }
    }
}

/// Not UNAVAILABLE, which clients would retry for minutes.
fn unwritable(cause: impl Display) -> Status {
    Status::precondition(format!(
        "The emulator cannot write to its data directory, and changed nothing: {cause}"
    ))
}

fn unreadable(cause: impl Display) -> Status {
    Status::precondition(format!("The emulator cannot read its data directory: {cause}"))
}
