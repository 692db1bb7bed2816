//! A project in the running emulator: its latest world, its queue and its alarm.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::writer::Write;
use super::{Engine, Snapshot, off_the_workers, shutting_down, wall_clock};
use crate::api::names::check_project;
use crate::api::{Result, Time};
use crate::sim::World;
use crate::sim::platform::storage::FileIndex;

/// The most writes that share one commit.
const MAX_BATCH: usize = 256;
/// Tokio's timers stand still while a laptop sleeps, and the wall clock does not.
const MAX_SLEEP: Duration = Duration::from_secs(30);

pub(super) struct Project {
    pub id: Arc<str>,
    /// Whether loading it has to ask the database. A new project does not.
    pub may_be_stored: AtomicBool,
    /// Empty until it is loaded.
    world: ArcSwapOption<World>,
    queue: Mutex<Queue>,
    alarm: Mutex<Option<(Time, AbortOnDropHandle<()>)>>,
    files: Mutex<FileIndex>,
}

#[derive(Default)]
struct Queue {
    tasks: VecDeque<Task>,
    /// Whether a thread is working it off.
    is_served: bool,
}

pub(super) enum Task {
    Load(oneshot::Sender<Result<Arc<World>>>),
    Write(Write),
    /// Something has come due.
    Alarm,
    /// With no snapshot, a reset.
    Replace(Option<Box<Snapshot>>, oneshot::Sender<Result<()>>),
}

impl Project {
    pub fn published(&self) -> Option<Arc<World>> {
        self.world.load_full()
    }

    pub fn publish(&self, world: Option<Arc<World>>) {
        self.world.store(world);
    }

    /// Of the world that is published now, or of a later one.
    pub fn files(&self) -> FileIndex {
        let current = self
            .files
            .try_lock()
            .filter(|files| self.published().is_some_and(|it| files.is_of(&it)));
        current.map(|files| files.clone()).unwrap_or_else(|| {
            off_the_workers(|| {
                let mut files = self.files.lock();
                self.published().inspect(|world| files.catch_up(world.clone()));
                files.clone()
            })
        })
    }

    pub fn forget_files(&self) {
        *self.files.lock() = FileIndex::default();
    }

    /// The writes at the front of the queue, which follow `first`.
    fn batch_with(&self, first: Write) -> Vec<Write> {
        let mut queue = self.queue.lock();
        let mut writes = vec![first];
        while writes.len() < MAX_BATCH
            && let Some(Task::Write(write)) =
                queue.tasks.pop_front_if(|task| matches!(task, Task::Write(_)))
        {
            writes.push(write);
        }
        writes
    }

    fn next_task(&self) -> Option<Task> {
        let mut queue = self.queue.lock();
        let task = queue.tasks.pop_front();
        queue.is_served = task.is_some();
        task
    }
}

impl Engine {
    pub(super) fn project(&self, id: &str) -> Arc<Project> {
        let known = self.0.projects.read().get(id).cloned();
        known.unwrap_or_else(|| self.add_project(id, false))
    }

    pub(super) fn add_project(&self, id: &str, is_stored: bool) -> Arc<Project> {
        let id = Arc::<str>::from(id);
        let new = || Project {
            id: id.clone(),
            may_be_stored: is_stored.into(),
            world: ArcSwapOption::empty(),
            queue: Mutex::default(),
            alarm: Mutex::default(),
            files: Mutex::default(),
        };
        self.0.projects.write().entry(id.clone()).or_insert_with(|| new().into()).clone()
    }

    pub(super) fn enqueue(&self, project: &str, task: Task) -> Result<()> {
        check_project(project)?;
        if self.0.tasks.is_closed() {
            return Err(shutting_down());
        }
        let project = self.project(project);
        let mut queue = project.queue.lock();
        queue.tasks.push_back(task);
        if !std::mem::replace(&mut queue.is_served, true) {
            drop(queue);
            let engine = self.clone();
            self.0.tasks.spawn_blocking(move || engine.serve(&project));
        }
        Ok(())
    }

    fn serve(&self, project: &Project) {
        while let Some(task) = project.next_task() {
            // A panic drops the task's reply, which its caller hears of. The queue must go on.
            _ = catch_unwind(AssertUnwindSafe(|| match task {
                Task::Load(reply) => _ = reply.send(self.load(project)),
                Task::Write(first) => self.apply(project, project.batch_with(first)),
                Task::Alarm => self.ring(project),
                Task::Replace(snapshot, reply) => {
                    _ = reply.send(self.replace(project, snapshot.map(|it| *it)))
                }
            }));
        }
    }

    /// `time` is on the machine's clock.
    pub(super) fn set_alarm(&self, project: &Project, time: Option<Time>) {
        let mut alarm = project.alarm.lock();
        if alarm.as_ref().map(|(set, _)| *set) == time {
            return;
        }
        *alarm = time.map(|time| {
            let (engine, id) = (self.clone(), project.id.clone());
            let sleeper = tokio::spawn(async move {
                while wall_clock() < time {
                    tokio::time::sleep(time.since(wall_clock()).min(MAX_SLEEP)).await;
                }
                _ = engine.enqueue(&id, Task::Alarm);
            });
            (time, AbortOnDropHandle::new(sleeper))
        });
    }
}
