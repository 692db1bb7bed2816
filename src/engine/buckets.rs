//! Reading and changing buckets. Each has a lock of its own, apart from any project's queue.

use std::cmp::Reverse;
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::directory::LockedBucket;
use super::{Engine, bug, off_the_workers, wall_clock};
use crate::api::{Code, Result, Status};
use crate::sim::platform::storage::{
    Attributes, Bucket, BucketChange, BucketRow, FileIndex, Object, Uploads, check_bucket_name,
    is_volume, no_such_bucket, split_uri,
};
use crate::sim::{Caller, World};
use crate::store::bucket_scope;

impl Engine {
    pub fn bucket_row(&self, name: &str) -> Result<BucketRow> {
        self.0.directory.row(name).ok_or_else(no_such_bucket)
    }

    /// In the order of their names, and without its volumes.
    pub fn buckets_of(&self, project: &str) -> Vec<BucketRow> {
        let mut rows = self.0.directory.rows_of(project);
        rows.retain(|row| !is_volume(&row.name));
        rows
    }

    /// Is cancelled when a reset or a restore next replaces the bucket's objects, or a volume goes.
    pub fn replacement_of(&self, bucket: &str) -> Result<CancellationToken> {
        Ok(self.0.directory.slot(bucket).ok_or_else(no_such_bucket)?.replacement())
    }

    /// The bucket as it is now.
    pub async fn bucket(&self, name: &str) -> Result<Bucket> {
        let (row, users) = self.0.directory.find(name).ok_or_else(no_such_bucket)?;
        let mut files = Vec::new();
        for user in users {
            // A damaged project must not take a shared bucket with it.
            files.extend(self.files(&user).await.ok());
        }
        let slot = self.0.directory.slot(name).ok_or_else(no_such_bucket)?;
        let uploads =
            slot.loaded().map_or_else(|| off_the_workers(|| slot.uploads(&self.0.store)), Ok)?;
        Ok(Bucket { row, uploads: Uploads::clone(&uploads), files })
    }

    /// What one project's workloads have written, to any bucket.
    pub async fn files(&self, project: &str) -> Result<FileIndex> {
        self.world(project).await?;
        Ok(self.project(project).files())
    }

    pub async fn object_at(&self, uri: &str) -> Result<Object> {
        let (bucket, name) = split_uri(uri).ok_or_else(no_such_bucket)?;
        self.bucket(bucket).await?.object(name)
    }

    /// Up to `limit` of the objects directly in these `gs://` directories, newest first.
    pub async fn newest_in(&self, directories: Vec<String>, limit: usize) -> Vec<Object> {
        let mut objects = Vec::new();
        for (bucket, pattern) in directories.iter().filter_map(|it| split_uri(it)) {
            if let Ok(bucket) = self.bucket(bucket).await {
                objects.extend(off_the_workers(|| bucket.newest_in(pattern, limit)));
            }
        }
        objects.sort_by_key(|object| Reverse(object.generation));
        objects.truncate(limit);
        objects
    }

    pub async fn create_bucket(
        &self,
        project: &str,
        name: &str,
        attributes: Attributes,
    ) -> Result<BucketRow> {
        check_bucket_name(name)?;
        if is_volume(name) {
            return Err(Status::invalid(format!("Invalid bucket name: '{name}'")));
        }
        let now = self.world(project).await?.project.clock.read(wall_clock());
        let row = BucketRow::new(name, project, now, attributes);
        let locked = self.0.directory.lock(name).await;
        self.blocking(move |engine| {
            engine.check_name_is_free(&row)?;
            let before = locked.slot.uploads(&engine.0.store)?;
            let after = Uploads::clone(&before).with_row(row.clone());
            engine.commit_bucket(&locked, &row.project, before, after).map(|()| row)
        })
        .await
    }

    /// Returns once the change is stored and visible. It goes ahead even if the future is dropped.
    pub async fn change_bucket<T: Send + 'static>(
        &self,
        name: &str,
        work: impl FnOnce(&mut BucketChange) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (engine, name) = (self.clone(), name.to_owned());
        let change =
            self.0.tasks.spawn(async move { engine.change_bucket_in_turn(&name, work).await });
        change.await.map_err(|_| bug())?
    }

    async fn change_bucket_in_turn<T: Send + 'static>(
        &self,
        name: &str,
        work: impl FnOnce(&mut BucketChange) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let slot = self.0.directory.slot(name).ok_or_else(no_such_bucket)?;
        let _turn = slot.clients_turn.lock().await;
        // Whatever waits for a project comes before the lock, since a reset takes it from that project's queue.
        let Bucket { row, files, .. } = self.bucket(name).await?;
        let now = self.world(&row.project).await?.project.clock.read(wall_clock());
        let locked = self.0.directory.lock(name).await;
        let (value, file_changes) = self
            .blocking(move |engine| {
                let row = engine.bucket_row(&locked.slot.name)?;
                let (project, before) =
                    (row.project.clone(), locked.slot.uploads(&engine.0.store)?);
                let mut change =
                    BucketChange::new(Bucket { row, uploads: Uploads::clone(&before), files }, now);
                let value = work(&mut change)?;
                let (after, file_changes) = change.finish();
                engine
                    .commit_bucket(&locked, &project, before, after)
                    .map(|()| (value, file_changes))
            })
            .await?;
        for (project, change) in file_changes {
            self.write(&project, Caller::default(), |txn| {
                change.apply(txn);
                Ok(())
            })
            .await?;
        }
        Ok(value)
    }

    /// Gives a project the buckets that the config has for it.
    pub(super) fn plant_buckets(&self, world: &World) -> Result<()> {
        let now = world.project.clock.read(wall_clock());
        for seed in self.0.seeds.buckets_of(&world.project.id, false) {
            let seed = seed?;
            let locked = Handle::current().block_on(self.0.directory.lock(&seed.name));
            let before = locked.slot.uploads(&self.0.store)?;
            let after = seed.planted_in(Uploads::clone(&before), now);
            self.commit_bucket(&locked, &world.project.id, before, after)?;
        }
        Ok(())
    }

    /// Locks the volumes whose last use `after` has given up.
    pub(super) fn lock_dropped_volumes(&self, before: &World, after: &World) -> Vec<LockedBucket> {
        let directory = &self.0.directory;
        let uses = after.bucket_uses.changes_since(&before.bucket_uses);
        uses.filter(|(name, _, row)| row.is_none() && is_volume(name))
            .filter(|(name, ..)| !directory.has_other_users(name, &after.project.id))
            .map(|(name, ..)| Handle::current().block_on(directory.lock(name)))
            .collect()
    }

    /// A bucket that only other projects' workloads have named is still there to be created.
    fn check_name_is_free(&self, new: &BucketRow) -> Result<()> {
        let Some(existing) = self.0.directory.row(&new.name) else { return Ok(()) };
        let is_own = if existing.is_presumed {
            self.0.directory.is_used_by(&new.name, &new.project)
        } else {
            existing.project == new.project
        };
        if is_own {
            return Err(Code::AlreadyExists.with("Your previous request to create the named bucket succeeded and you already own it."));
        }
        if !existing.is_presumed {
            return Err(Code::AlreadyExists.with(format!(
                "The requested bucket name is not available. It belongs to project '{}'.",
                existing.project
            )));
        }
        Ok(())
    }

    /// The calls of `project` wait for the change to reach `--storage-endpoint`.
    fn commit_bucket(
        &self,
        locked: &LockedBucket,
        project: &Arc<str>,
        before: Arc<Uploads>,
        after: Uploads,
    ) -> Result<()> {
        let scope = bucket_scope(&locked.slot.name);
        let exports = self.exports(project, || after.changed_uris(&before).collect());
        let records = after.changes_since(&before).map(|record| (scope.clone(), record));
        let freed = self.0.store.commit(&[], records.chain(exports.records()))?;
        self.0.directory.publish(locked, after);
        self.0.outbox.add(exports);
        drop(before);
        self.0.store.collect(freed);
        Ok(())
    }
}
