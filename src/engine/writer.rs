//! The one task that changes the world: apply what is queued, commit, publish, reply, and sleep
//! until the next write or alarm.

use std::any::Any;
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use super::alarms::Alarms;
use super::{Shared, wall_clock};
use crate::api::names::project_of;
use crate::api::{Code, Result, Status, Time};
use crate::sim::dataproc::processes;
use crate::sim::{Caller, Inputs, Row, Txn, World};
use crate::store::{DataDir, Database};

const MAX_BATCH: usize = 256;
/// How long a project whose timers could not be applied or stored waits to try again.
const RETRY: Duration = Duration::from_secs(5);
/// Tokio's timers stand still while a laptop sleeps, and the wall clock does not.
const MAX_SLEEP: Duration = Duration::from_secs(30);

type Value = Box<dyn Any + Send>;
type Work = Box<dyn FnOnce(&mut Txn) -> Result<Value> + Send>;

pub enum Command {
    Write(Write),
    Stop(oneshot::Sender<()>),
}

pub struct Write {
    pub project: String,
    pub caller: Caller,
    pub work: Work,
    /// Absent when an alarm asks only for the project to catch up.
    pub reply: Option<oneshot::Sender<Result<Value>>>,
}

pub struct Writer {
    shared: Arc<Shared>,
    disk: Option<(Database, DataDir)>,
    alarms: Alarms,
}

impl Writer {
    /// What came due while the emulator was down has happened by the time this returns.
    pub async fn start(shared: Arc<Shared>, disk: Option<(Database, DataDir)>) -> Result<Self> {
        let mut writer = Self { shared, disk, alarms: Alarms::default() };
        writer.fail_lost_processes().await?;
        let world = writer.shared.published.load_full();
        for project in world.projects_with_timers() {
            writer.alarms.set(project, world.next_alarm(project));
        }
        writer.apply(Vec::new()).await;
        Ok(writer)
    }

    /// They died with the last emulator, so they fail as of then, and not by a TTL that has passed since.
    async fn fail_lost_processes(&mut self) -> Result<()> {
        let before = self.shared.published.load_full();
        let projects: BTreeSet<_> =
            before.processes.under("").map(|row| project_of(row.key())).collect();
        if projects.is_empty() {
            return Ok(());
        }
        let caller = Caller::default();
        let after = projects.into_iter().try_fold(World::clone(&before), |world, project| {
            let wall = world.last_change(project).unwrap_or_else(wall_clock);
            let fail = |txn: &mut Txn| {
                processes::abandon(txn, "The emulator stopped while this was running.");
                Ok(())
            };
            world.transact(project, self.inputs(&caller, wall), fail).map(|(world, ())| world)
        })?;
        self.publish(&before, after).await
    }

    pub async fn run(mut self, mut queue: mpsc::Receiver<Command>) {
        let (mut commands, mut stop) = (Vec::new(), None);
        while stop.is_none() {
            let pause = self.alarms.next().map(|alarm| alarm.since(wall_clock()).min(MAX_SLEEP));
            let received = queue.recv_many(&mut commands, MAX_BATCH);
            let count = match pause {
                Some(pause) => tokio::time::timeout(pause, received).await.ok(),
                None => Some(received.await),
            };
            if count == Some(0) {
                break;
            }
            let mut writes = Vec::new();
            for command in commands.drain(..) {
                match command {
                    Command::Write(write) => writes.push(write),
                    Command::Stop(done) => stop = Some(done),
                }
            }
            self.apply(writes).await;
        }
        if let Some((database, _lock)) = self.disk
            && let Err(error) = database.close().await
        {
            tracing::warn!("cannot close the database: {error}");
        }
        drop(stop);
    }

    /// Applies `writes` and every alarm that is due as one commit.
    async fn apply(&mut self, mut writes: Vec<Write>) {
        writes.extend(self.alarms.due(wall_clock()).map(|project| Write {
            project: project.clone(),
            caller: Caller::default(),
            work: Box::new(|_| Ok(Box::new(()))),
            reply: None,
        }));
        let before = self.shared.published.load_full();
        let mut after = None;
        let mut outcomes = Vec::with_capacity(writes.len());
        for Write { project, caller, work, reply } in writes {
            let outcome = self
                .transact(after.as_ref().unwrap_or(&before), &project, &caller, work)
                .map(|(world, value)| {
                    after = Some(world);
                    value
                });
            outcomes.push((project, reply, outcome));
        }
        let stored = match after {
            Some(after) => self.publish(&before, after).await,
            None => Ok(()),
        };
        let world = self.shared.published.load();
        for (project, reply, outcome) in outcomes {
            match (stored.clone().and(outcome), reply) {
                (Err(status), None) => {
                    tracing::error!("project {project} cannot move on: {status}");
                    self.alarms.set(&project, Some(wall_clock() + RETRY));
                }
                (outcome, reply) => {
                    if outcome.is_ok() {
                        self.alarms.set(&project, world.next_alarm(&project));
                    }
                    reply.map(|reply| reply.send(outcome));
                }
            }
        }
    }

    fn transact(
        &self,
        world: &World,
        project: &str,
        caller: &Caller,
        work: Work,
    ) -> Result<(World, Value)> {
        let inputs = self.inputs(caller, wall_clock());
        // A transaction works on a copy, so a panic leaves nothing half done.
        catch_unwind(AssertUnwindSafe(|| world.transact(project, inputs, work))).unwrap_or_else(
            |_| {
                Err(Code::Unknown
                    .with("The emulator hit a bug and changed nothing. Its log has the details."))
            },
        )
    }

    fn inputs<'a>(&'a self, caller: &'a Caller, wall: Time) -> Inputs<'a> {
        Inputs { settings: &self.shared.settings, caller, wall, entropy: rand::random() }
    }

    async fn publish(&mut self, before: &World, after: World) -> Result<()> {
        if let Some((database, _)) = &mut self.disk {
            // Not UNAVAILABLE, which clients would retry for minutes.
            let refused = |error| {
                Status::precondition(format!(
                    "The emulator cannot write to its data directory, and changed nothing: {error}"
                ))
            };
            database.commit(after.changes_since(before)).await.map_err(refused)?;
        }
        let after = Arc::new(after);
        self.shared.published.store(after.clone());
        self.shared.changes.send_replace(());
        after
            .index
            .storage
            .blobs_freed_since(&before.index.storage)
            .filter(|id| !self.shared.settings.seeds.uses_blob(id))
            .for_each(|id| self.shared.blobs.remove(id));
        Ok(())
    }
}
