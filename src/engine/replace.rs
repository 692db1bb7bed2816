//! Replacing a whole project, with nothing or with a snapshot. It is a swap: the old world is not
//! loaded or run, so no state that it can be in stands in the way.

use std::collections::BTreeMap;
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
use crate::sim::platform::storage::{self, Uploads};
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
        let slots =
            self.buckets_of(project).into_iter().filter_map(|row| self.0.directory.slot(&row.name));
        let mut buckets: Vec<_> = off_the_workers(|| {
            slots.map(|slot| slot.uploads(&self.0.store).map(Arc::unwrap_or_clone)).try_collect()
        })?;
        buckets.retain(|uploads: &Uploads| uploads.row.is_some());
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
            None => (self.empty_world(&project.id), Vec::new()),
        };
        // The other storage server has copies of the old files, which have to be named to be removed.
        let old = self.settings().storage_endpoint.as_ref().and_then(|_| self.load(project).ok());
        let buckets = self.plan_buckets(&project.id, buckets)?;
        let exports = self.exports(&project.id, || {
            let mut uris = storage::changed_uris(&old.unwrap_or_default(), &world);
            uris.extend(buckets.iter().flat_map(|it| it.after.changed_uris(&it.before)));
            uris
        });
        let freed = self.commit_replacement(&world, &buckets, &exports)?;

        project.may_be_stored.store(true, Relaxed);
        self.0.directory.replace_uses(&world);
        buckets.into_iter().for_each(|it| self.0.directory.publish(&it.locked, it.after));
        let opened = self.open(project, world, is_reset).inspect_err(|_| project.publish(None));
        project.forget_files();
        self.0.outbox.add(exports);
        self.0.store.collect(freed);
        if was_large {
            // The allocator would keep the old world's pages until it next needed some.
            mimalloc::collect(true);
        }
        opened.map(drop)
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

    /// Locks the buckets that go with the project and those in `restored`, and says what each becomes.
    fn plan_buckets(&self, project: &str, restored: Vec<Uploads>) -> Result<Vec<Replacement>> {
        let directory = &self.0.directory;
        // In the order of their names, so that two replacements cannot wait for each other.
        let mut wanted: BTreeMap<_, _> = directory
            .names_going_with(project)
            .into_iter()
            .map(|name| (name, Uploads::default()))
            .collect();
        wanted.extend(
            restored.into_iter().filter_map(|it| Some((it.row.as_ref()?.name.clone(), it))),
        );
        let plan = |(name, restored): (Arc<str>, Uploads)| {
            let locked = Handle::current().block_on(directory.lock(&name));
            if directory.goes_with(&name, project) {
                let exported = self
                    .settings()
                    .storage_endpoint
                    .as_ref()
                    .and_then(|_| locked.slot.uploads(&self.0.store).ok());
                return Ok(Replacement {
                    locked,
                    is_cleared: true,
                    before: exported.unwrap_or_default(),
                    after: restored,
                });
            }
            let before = locked.slot.uploads(&self.0.store)?;
            let after = merge(&before, restored)?;
            Ok(Replacement { locked, is_cleared: false, before, after })
        };
        wanted.into_iter().map(plan).collect()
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
    if !here.is_presumed && !there.is_presumed {
        let (name, owner) = (&here.name, &here.project);
        return Err(Status::precondition(format!(
            "The snapshot has the bucket '{name}', which here belongs to project '{owner}'."
        )));
    }
    let mut merged = present.clone().with_row(if there.is_presumed { here } else { there }.clone());
    merged.fill_from(&restored);
    Ok(merged)
}
