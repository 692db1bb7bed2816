//! What the thread that serves a project does: load it, apply its writes, commit, publish and reply.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::oneshot;

use super::project::{Project, Task};
use super::{Engine, bug, wall_clock};
use crate::api::Result;
use crate::sim::dataproc::spark::processes;
use crate::sim::kernel::{Neighbours, ProjectRow};
use crate::sim::platform::storage::{self, split_uri};
use crate::sim::{Caller, Inputs, Txn, World};
use crate::store::{FreedBlobs, bucket_scope};

/// How long a project whose timers could not be applied or stored waits to try again.
const RETRY: Duration = Duration::from_secs(5);

pub(super) type Value = Box<dyn Any + Send>;
type Work = Box<dyn FnOnce(&mut Txn) -> Result<Value> + Send>;

pub(super) struct Write {
    pub caller: Caller,
    pub work: Work,
    pub reply: oneshot::Sender<Result<Value>>,
}

impl Engine {
    /// The project's world. If it has none yet, that is read from the store and brought up to date.
    pub(super) fn load(&self, project: &Project) -> Result<Arc<World>> {
        match project.published() {
            Some(world) => Ok(world),
            None => self.open(project, self.read_stored(project)?),
        }
    }

    /// Publishes a world that the store has, after what came due while it lay there, and with its seeds.
    fn open(&self, project: &Project, stored: World) -> Result<Arc<World>> {
        let Some(world) = self.brought_up_to_date(&stored)? else {
            return Ok(self.publish(project, stored));
        };
        if world.project.seeded != stored.project.seeded {
            self.plant_buckets(&world)?;
        }
        self.commit(project, &stored, world).map(|(world, _)| world)
    }

    /// `None` if it is up to date already.
    pub(super) fn brought_up_to_date(&self, stored: &World) -> Result<Option<World>> {
        let (seeds, caller) = (&self.0.seeds, Caller::internal());
        let needs_seeds = stored.project.seeded != seeds.digest;
        let is_due = stored.next_alarm().is_some_and(|alarm| alarm <= wall_clock());
        if !needs_seeds && !is_due && stored.processes.is_empty() {
            return Ok(None);
        }
        let (world, ()) = without_panic(|| {
            stored.transact_in_the_past(self.inputs(&caller), |txn| {
                // They died with the last emulator, so they fail as of then, and not by a TTL that has passed since.
                processes::abandon(txn, "The emulator stopped while this was running.");
                txn.catch_up();
                if needs_seeds { seeds.plant(txn) } else { Ok(()) }
            })
        })?;
        Ok(Some(world))
    }

    /// Applies `writes` as one commit. Each is a transaction of its own, and can fail alone.
    pub(super) fn apply(&self, project: &Project, writes: Vec<Write>) {
        let before = match self.load(project) {
            Ok(world) => world,
            Err(error) => {
                return writes
                    .into_iter()
                    .for_each(|write| _ = write.reply.send(Err(error.clone())));
            }
        };
        let mut after = None;
        let mut outcomes = Vec::with_capacity(writes.len());
        for Write { caller, work, reply } in writes {
            let world = after.as_ref().unwrap_or(&*before);
            let outcome = without_panic(|| world.transact(self.inputs(&caller), work)).map(
                |(world, value)| {
                    after = Some(world);
                    value
                },
            );
            outcomes.push((reply, outcome));
        }
        let committed = after.map(|after| self.commit(project, &before, after)).transpose();
        drop(before);
        let committed =
            committed.map(|it| it.into_iter().for_each(|(_, freed)| self.0.store.collect(freed)));
        outcomes
            .into_iter()
            .for_each(|(reply, outcome)| _ = reply.send(committed.clone().and(outcome)));
    }

    pub(super) fn ring(&self, project: &Project) {
        self.set_alarm(project, None);
        let (reply, mut outcome) = oneshot::channel();
        self.apply(
            project,
            vec![Write { caller: Caller::default(), work: Box::new(|_| Ok(Box::new(()))), reply }],
        );
        if let Ok(Err(error)) = outcome.try_recv() {
            tracing::error!("project {} cannot move on: {error}", project.id);
            self.set_alarm(project, Some(wall_clock() + RETRY));
        }
    }

    pub(super) fn empty_world(&self, project: &str) -> World {
        World::new(ProjectRow::new(project, self.settings(), rand::random()))
    }

    pub(super) fn inputs<'a>(&'a self, caller: &'a Caller) -> Inputs<'a> {
        Inputs { settings: self.settings(), caller, wall: wall_clock(), neighbours: self }
    }

    /// Makes a world that is stored the one that reads see.
    pub(super) fn publish(&self, project: &Project, world: World) -> Arc<World> {
        let world = Arc::new(world);
        project.publish(Some(world.clone()));
        self.set_alarm(project, world.next_alarm());
        self.0.changes.send_replace(());
        world
    }

    fn read_stored(&self, project: &Project) -> Result<World> {
        let mut world = self.empty_world(&project.id);
        if project.may_be_stored.load(Relaxed) {
            without_panic(|| {
                self.0.store.load(&project.id, World::KINDS, |kind, json, open| {
                    world.load(kind, json, open)
                })
            })?;
        }
        Ok(world)
    }

    fn commit(
        &self,
        project: &Project,
        before: &World,
        after: World,
    ) -> Result<(Arc<World>, FreedBlobs)> {
        let exports = self.exports(&project.id, || storage::changed_uris(before, &after));
        let dropped = self.lock_dropped_volumes(before, &after);
        let mut freed = FreedBlobs(Vec::new());
        if self.0.store.is_durable() {
            let records = after.changes_since(before).map(|record| (project.id.clone(), record));
            let cleared: Vec<_> = dropped.iter().map(|it| bucket_scope(&it.slot.name)).collect();
            freed = self.0.store.commit(&cleared, records.chain(exports.records()))?;
        }
        self.0.directory.follow(before, &after);
        dropped.iter().for_each(|volume| self.0.directory.remove(volume));
        let after = self.publish(project, after);
        self.0.outbox.add(exports);
        Ok((after, freed))
    }
}

impl Neighbours for Engine {
    fn creator_of_bucket(&self, bucket: &str) -> Option<Arc<str>> {
        self.0.directory.row(bucket).filter(|row| !row.is_presumed).map(|row| row.project)
    }

    fn has_uploaded_object(&self, uri: &str) -> bool {
        let bucket = split_uri(uri).and_then(|(bucket, _)| self.0.directory.slot(bucket));
        bucket
            .and_then(|slot| slot.uploads(&self.0.store).ok())
            .is_some_and(|it| it.objects.find(uri).is_some())
    }

    /// It must not wait for the other project's queue, which may be waiting for this one's.
    fn world(&self, project: &str) -> Option<Arc<World>> {
        let project = self.0.projects.read().get(project)?.clone();
        project.published().or_else(|| {
            let stored = self.read_stored(&project).ok();
            _ = self.enqueue(&project.id, Task::Load(oneshot::channel().0));
            stored.map(Arc::new)
        })
    }
}

/// A transaction works on a copy, so a panic leaves nothing half done.
pub(super) fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(bug()))
}
