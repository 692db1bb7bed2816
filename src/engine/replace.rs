//! Replacing a whole project, with nothing or with a snapshot. It is a swap: the old world is not
//! loaded or run, so no state that it can be in stands in the way.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use itertools::Itertools;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::directory::LockedBucket;
use super::outbox::Exports;
use super::project::{Project, Task};
use super::writer::without_panic;
use super::{Engine, off_the_workers, shutting_down, wall_clock};
use crate::api::{Result, Status, Time};
use crate::sim::dataproc::spark::processes;
use crate::sim::kernel::{Clock, ProjectRow, Record};
use crate::sim::platform::storage::{self, BucketRow, Uploads};
use crate::sim::{Caller, Txn, World};
use crate::store::{FreedBlobs, bucket_scope};

/// A project that has used this many serial numbers may hold several megabytes.
const LARGE: u64 = 10_000;

/// A project, and the uploads of the buckets that it owns.
pub struct Snapshot {
    pub world: Arc<World>,
    pub buckets: Vec<Uploads>,
    /// What the project's clock showed.
    pub time: Time,
}

/// What becomes of one bucket.
struct Replacement {
    locked: LockedBucket,
    /// Whether its records are dropped, before those of `after` are stored.
    is_cleared: bool,
    /// What it has now. It is left empty if it is cleared and no other server has a copy.
    before: Arc<Uploads>,
    after: Uploads,
}

impl Engine {
    pub async fn snapshot(&self, project: &str) -> Result<Snapshot> {
        let world = self.world(project).await?;
        let with_uploads = |row: BucketRow| {
            let uploads = self.0.directory.slot(&row.name).map(|slot| slot.uploads(&self.0.store));
            Ok(Arc::unwrap_or_clone(uploads.transpose()?.unwrap_or_default()).with_row(row))
        };
        let buckets = off_the_workers(|| {
            self.0.directory.rows_of(project).into_iter().map(with_uploads).collect::<Result<_>>()
        })?;
        Ok(Snapshot { time: world.project.clock.read(wall_clock()), world, buckets })
    }

    /// Forgets the project. Its seeds come back.
    pub async fn reset(&self, project: &str) -> Result<()> {
        self.enqueue_replacement(project, None).await
    }

    /// The project goes on from the snapshot's time.
    pub async fn restore(&self, snapshot: Snapshot) -> Result<()> {
        self.enqueue_replacement(&snapshot.world.project.id.clone(), Some(snapshot.into())).await
    }

    async fn enqueue_replacement(
        &self,
        project: &str,
        snapshot: Option<Box<Snapshot>>,
    ) -> Result<()> {
        let (reply, outcome) = oneshot::channel();
        self.enqueue(project, Task::Replace(snapshot, reply))?;
        outcome.await.map_err(|_| shutting_down())?
    }

    pub(super) fn replace(&self, project: &Project, snapshot: Option<Snapshot>) -> Result<()> {
        let is_reset = snapshot.is_none();
        let was_large = project.published().is_some_and(|old| old.project.last_serial() > LARGE);
        let (world, buckets) = match snapshot {
            Some(snapshot) => (self.resume(&snapshot)?, snapshot.buckets),
            None => {
                let empty = self.empty_world(&project.id);
                (self.brought_up_to_date(&empty)?.unwrap_or(empty), Vec::new())
            }
        };
        // The other storage server has copies of the old files, which have to be named to be removed.
        let old = self.settings().storage_endpoint.as_ref().and_then(|_| self.load(project).ok());
        let buckets = self.plan_buckets(&world, buckets, is_reset)?;
        let exports = self.exports(&project.id, || {
            let mut uris = storage::changed_uris(&old.unwrap_or_default(), &world);
            uris.extend(buckets.iter().flat_map(|it| it.after.changed_uris(&it.before)));
            uris
        });
        let freed = self.commit_replacement(&world, &buckets, &exports)?;

        project.may_be_stored.store(true, Relaxed);
        self.0.directory.replace_uses(&world);
        for Replacement { locked, is_cleared, before, after } in buckets {
            // Other projects may be at work in a bucket that stays as it is.
            if is_cleared || after.changed_uris(&before).next().is_some() {
                self.0.directory.replace(&locked, after);
            } else {
                self.0.directory.publish(&locked, after);
            }
        }
        self.publish(project, world);
        project.forget_files();
        self.0.outbox.add(exports);
        self.0.store.collect(freed);
        if was_large {
            // The allocator would keep the old world's pages until it next needed some.
            mimalloc::collect(true);
        }
        Ok(())
    }

    /// The snapshot's world as it goes on here.
    fn resume(&self, snapshot: &Snapshot) -> Result<World> {
        let mut world = World::clone(&snapshot.world);
        world.project.seeded = self.0.seeds.digest;
        world.project.clock =
            Clock::showing(snapshot.time, wall_clock(), world.project.clock.is_frozen());
        let abandon = |txn: &mut Txn| {
            processes::abandon(txn, "A snapshot cannot hold a running process.");
            Ok(())
        };
        let resumed =
            without_panic(|| world.transact_in_the_past(self.inputs(&Caller::internal()), abandon));
        resumed.map(|(world, ())| world).map_err(|error| {
            Status::invalid(format!("Cannot restore the snapshot: its work cannot go on. {error}"))
        })
    }

    /// Locks the project's buckets and those that come with its new `world`, and says what each becomes.
    fn plan_buckets(
        &self,
        world: &World,
        restored: Vec<Uploads>,
        is_reset: bool,
    ) -> Result<Vec<Replacement>> {
        let project = &*world.project.id;
        let mut restored: BTreeMap<_, _> = restored
            .into_iter()
            .filter_map(|it| Some((it.row.as_ref()?.name.clone(), it)))
            // The scratch space of a batch that was running is of no more use.
            .filter(|(name, _)| !storage::is_volume(name) || world.bucket_uses.find(name).is_some())
            .collect();
        let seeds: Vec<_> =
            self.0.seeds.buckets_of(project, true).filter(|_| is_reset).try_collect()?;
        // In the order of their names, so that two replacements cannot wait for each other.
        let mut names: BTreeSet<_> =
            self.0.directory.rows_of(project).into_iter().map(|row| row.name).collect();
        names.extend(
            restored.keys().cloned().chain(seeds.iter().map(|seed| seed.name.as_str().into())),
        );

        let now = world.project.clock.read(wall_clock());
        let plan = |name: Arc<str>| {
            let locked = Handle::current().block_on(self.0.directory.lock(&name));
            let restored = restored.remove(&name);
            // A snapshot that uses a bucket and lacks it was made while another project owned it.
            let was_anothers =
                !is_reset && restored.is_none() && world.bucket_uses.find(&name).is_some();
            let is_cleared = !was_anothers && self.goes_with(&name, project, is_reset);
            let (before, after) = if is_cleared {
                let exported = self
                    .settings()
                    .storage_endpoint
                    .as_ref()
                    .and_then(|_| locked.slot.uploads(&self.0.store).ok());
                (exported.unwrap_or_default(), restored.unwrap_or_default())
            } else {
                let before = locked.slot.uploads(&self.0.store)?;
                (before.clone(), merge(&before, restored.unwrap_or_default())?)
            };
            let own_seeds = seeds.iter().filter(|seed| *seed.name == *name);
            let after = own_seeds.fold(after, |uploads, seed| seed.planted_in(uploads, now));
            Ok(Replacement { locked, is_cleared, before, after })
        };
        names.into_iter().map(plan).collect()
    }

    /// A bucket goes with its owner, unless other projects use it. A reset takes one that its
    /// project created even then, so that the next test can create it again.
    fn goes_with(&self, bucket: &str, project: &str, is_reset: bool) -> bool {
        let own = self.0.directory.row(bucket).filter(|row| *row.project == *project);
        own.is_some_and(|row| {
            is_reset && !row.is_presumed || !self.0.directory.has_other_users(bucket, project)
        })
    }

    fn commit_replacement(
        &self,
        world: &World,
        buckets: &[Replacement],
        exports: &Exports,
    ) -> Result<FreedBlobs> {
        let (no_world, no_uploads) = (World::new(world.project.clone()), Uploads::default());
        let scope = |bucket: &Replacement| bucket_scope(&bucket.locked.slot.name);
        let cleared: Vec<_> = buckets
            .iter()
            .filter(|it| it.is_cleared)
            .map(scope)
            .chain([world.project.id.clone()])
            .collect();
        let own_row = Record::new(ProjectRow::KIND, &world.project.id, Some(&world.project));
        let own = world
            .project
            .is_used()
            .then_some(own_row)
            .into_iter()
            .chain(world.changes_since(&no_world));
        let of_buckets = buckets.iter().flat_map(|it| {
            let (scope, stored) =
                (scope(it), if it.is_cleared { &no_uploads } else { &*it.before });
            it.after.changes_since(stored).map(move |record| (scope.clone(), record))
        });
        let records = own.map(|record| (world.project.id.clone(), record)).chain(of_buckets);
        self.0.store.commit(&cleared, records.chain(exports.records()))
    }
}

/// A bucket that other projects share is not rolled back. It only regains what it has lost.
fn merge(present: &Uploads, restored: Uploads) -> Result<Uploads> {
    let (Some(here), Some(there)) = (&present.row, &restored.row) else {
        return Ok(if present.row.is_some() { present.clone() } else { restored });
    };
    if !here.is_presumed && !there.is_presumed && here.project != there.project {
        let (name, owner) = (&here.name, &here.project);
        return Err(Status::precondition(format!(
            "The snapshot has the bucket '{name}', which here belongs to project '{owner}'."
        )));
    }
    let mut merged = present
        .clone()
        .with_row(if here.is_presumed && !there.is_presumed { there } else { here }.clone());
    merged.fill_from(&restored);
    Ok(merged)
}
