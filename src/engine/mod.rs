//! Connects the simulation to the clock and the disk. Each project has a queue of writes, which a
//! thread of the blocking pool works off. Reads go straight to the last world that was published.

mod buckets;
mod directory;
mod exporter;
mod outbox;
mod project;
mod replace;
mod writer;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use directory::Directory;
use foldhash::HashMap;
use outbox::Outbox;
use parking_lot::RwLock;
use project::{Project, Task};
pub use replace::Snapshot;
use tokio::sync::{oneshot, watch};
use tokio_util::task::TaskTracker;

use crate::api::{Code, Result, Status, Time};
use crate::sim::kernel::ProjectRow;
use crate::sim::platform::storage::{BucketRow, BucketUseRow};
use crate::sim::seeds::Seeds;
use crate::sim::settings::Settings;
use crate::sim::{Caller, Inputs, Txn, View, World};
use crate::store::{Blobs, FreedBlobs, Store};

#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    settings: Settings,
    seeds: Seeds,
    store: Store,
    projects: RwLock<HashMap<Arc<str>, Arc<Project>>>,
    directory: Directory,
    outbox: Outbox,
    /// Signals each new world, of any project.
    changes: watch::Sender<()>,
    /// The work that must end before the store closes.
    tasks: TaskTracker,
}

impl Engine {
    pub async fn start(settings: Settings, seeds: Seeds, store: Store) -> Result<Self> {
        check_seeds(&settings, &seeds)?;
        let engine = Self(Arc::new(Shared {
            settings,
            seeds,
            store,
            projects: RwLock::default(),
            directory: Directory::default(),
            outbox: Outbox::default(),
            changes: watch::Sender::default(),
            tasks: TaskTracker::new(),
        }));
        let mut seeded = BTreeSet::new();
        if engine.0.store.is_durable() {
            seeded = engine.blocking(|engine| engine.read_overview()).await?;
        }
        for project in engine.0.seeds.named_projects().filter(|it| !seeded.contains(*it)) {
            engine.world(project).await?;
        }
        tokio::spawn(engine.clone().remove_unused_blobs());
        exporter::start(&engine);
        // Work that nobody asks about can still have effects outside the emulator.
        if engine.settings().spark.is_some() || engine.settings().storage_endpoint.is_some() {
            let engine = engine.clone();
            tokio::spawn(async move { engine.worlds().await });
        }
        Ok(engine)
    }

    /// The project's latest world. Its first use loads it, or makes it and plants its seeds.
    pub async fn world(&self, project: &str) -> Result<Arc<World>> {
        if let Some(world) = self.loaded_world(project) {
            return Ok(world);
        }
        let (reply, outcome) = oneshot::channel();
        self.enqueue(project, Task::Load(reply))?;
        outcome.await.map_err(|_| shutting_down())?
    }

    pub fn loaded_world(&self, project: &str) -> Option<Arc<World>> {
        self.0.projects.read().get(project)?.published()
    }

    pub fn loaded_worlds(&self) -> Vec<Arc<World>> {
        self.0.projects.read().values().filter_map(|project| project.published()).collect()
    }

    /// Of every project that has been written to and can be loaded, in the order of their ids.
    pub async fn worlds(&self) -> Vec<Arc<World>> {
        let mut worlds = Vec::new();
        let ids: BTreeSet<_> = self.0.projects.read().keys().cloned().collect();
        for id in ids {
            worlds.extend(self.world(&id).await.ok().filter(|world| world.project.is_used()));
        }
        worlds
    }

    pub fn view<'a>(&'a self, world: &'a World, caller: &'a Caller) -> View<'a> {
        View { world, settings: &self.0.settings, caller, wall: wall_clock() }
    }

    /// Returns once the change is stored and visible. It goes ahead even if the future is dropped.
    pub async fn write<T: Send + 'static>(
        &self,
        project: &str,
        caller: Caller,
        work: impl FnOnce(&mut Txn) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, outcome) = oneshot::channel();
        let work =
            Box::new(|txn: &mut Txn| work(txn).map(|value| Box::new(value) as writer::Value));
        self.enqueue(project, Task::Write(writer::Write { caller, work, reply }))?;
        let value = outcome.await.map_err(|_| shutting_down())??;
        Ok(*value.downcast().expect("the reply is what the work returned"))
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.0.changes.subscribe()
    }

    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    pub fn blobs(&self) -> &Blobs {
        &self.0.store.blobs
    }

    /// Fails if writes can no longer be kept.
    pub fn check_health(&self) -> Result<()> {
        self.0.store.check()
    }

    /// Finishes the writes that are queued, and closes the store.
    pub async fn stop(&self) {
        self.0.tasks.close();
        self.0.tasks.wait().await;
        off_the_workers(|| self.0.store.close());
    }

    /// Runs to its end even if the future is dropped.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if self.0.tasks.is_closed() {
            return Err(shutting_down());
        }
        let engine = self.clone();
        self.0.tasks.spawn_blocking(move || work(&engine)).await.map_err(|_| bug())?
    }

    /// Returns the projects that have the present seeds.
    fn read_overview(&self) -> Result<BTreeSet<String>> {
        let mut seeded = BTreeSet::new();
        let mut alarms = Vec::new();
        for record in self.0.store.overview()? {
            let read = match record.kind() {
                ProjectRow::KIND => {
                    let project = self.add_project(record.scope(), true);
                    // If the row is damaged, only its own project is to suffer, when it is loaded.
                    if let Ok(row) = serde_json::from_str::<ProjectRow>(record.json()) {
                        seeded.extend(
                            (row.seeded == self.0.seeds.digest).then(|| row.id.to_string()),
                        );
                        alarms.push((project, row.next_alarm()));
                    }
                    Ok(())
                }
                BucketRow::KIND => {
                    serde_json::from_str(record.json()).map(|row| self.0.directory.add_stored(row))
                }
                BucketUseRow::KIND => serde_json::from_str(record.json())
                    .map(|row| self.0.directory.add_user(&record.scope().into(), &row)),
                _ => self.0.outbox.load(record.key(), record.json()),
            };
            read.map_err(|error| {
                Status::precondition(format!(
                    "A stored row of {} is damaged: {error}",
                    record.scope()
                ))
            })?;
        }
        // Last, since a project that wakes needs to know of the buckets.
        alarms.into_iter().for_each(|(project, time)| self.set_alarm(&project, time));
        Ok(seeded)
    }

    async fn remove_unused_blobs(self) {
        let (engine, tasks) = (self.clone(), &self.0.tasks);
        if self.0.store.is_durable() {
            _ = tasks.spawn_blocking(move || engine.0.store.sweep()).await;
        }
        loop {
            let released = self.blobs().released().await;
            if tasks.is_closed() {
                return;
            }
            let engine = self.clone();
            _ = tasks.spawn_blocking(move || engine.0.store.collect(FreedBlobs(released))).await;
        }
    }
}

/// For work that can take long. The async worker that calls this hands its other tasks to another
/// thread first, so that they do not wait.
pub fn off_the_workers<T>(work: impl FnOnce() -> T) -> T {
    tokio::task::block_in_place(work)
}

/// Changing threads costs more than most calls do.
pub fn off_the_workers_if<T>(is_heavy: bool, work: impl FnOnce() -> T) -> T {
    if is_heavy { off_the_workers(work) } else { work() }
}

/// Plants the seeds in empty worlds, so that a mistake stops the start and nothing is half applied.
fn check_seeds(settings: &Settings, seeds: &Seeds) -> Result<()> {
    let inputs =
        Inputs { settings, caller: &Caller::internal(), wall: wall_clock(), neighbours: &() };
    let projects: BTreeSet<_> = seeds.named_projects().chain(["any-project"]).collect();
    projects.into_iter().try_for_each(|project| {
        seeds.buckets_of(project, false).try_for_each(|bucket| bucket.map(drop))?;
        World::new(ProjectRow::new(project, settings, 0))
            .transact(inputs, |txn| seeds.plant(txn))
            .map(drop)
    })
}

pub fn wall_clock() -> Time {
    Time::default() + UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn shutting_down() -> Status {
    Code::Unavailable.with("The emulator is shutting down.")
}

fn bug() -> Status {
    Code::Unknown.with("The emulator hit a bug and changed nothing. Its log has the details.")
}
