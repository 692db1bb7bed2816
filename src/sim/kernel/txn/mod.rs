mod replace;

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::{Caller, Clock, ProjectRow, Resource, Row, Stored, View, World};
use crate::api::names::{ClusterName, check_project, project_of};
use crate::api::{Result, Status, Time};
use crate::sim::dataproc::metrics::{minute_of, samples};
use crate::sim::dataproc::scheduler;
use crate::sim::platform::iam::IamRow;
use crate::sim::platform::logs::{self, Journal, Tally};
use crate::sim::settings::{Settings, Step};
use crate::sim::{seeds, stable_hash};

/// Bounds the time and memory that one call can take, should a simulation never settle.
const MAX_EVENTS: usize = 2_000_000;

/// Everything from outside that a transaction depends on.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub settings: &'a Settings,
    pub caller: &'a Caller,
    pub wall: Time,
    /// Seeds the ids of a project that is new or reset.
    pub entropy: u64,
}

/// A change to one project in the making.
pub struct Txn<'a> {
    world: World,
    project: ProjectRow,
    wall: Time,
    entropy: u64,
    pub settings: &'a Settings,
    pub caller: &'a Caller,
    now: Time,
    /// Seeds are ready at once, and no rule or quota acts on them.
    pub(in crate::sim) is_seeding: bool,
    pub(in crate::sim) journal: Journal,
    /// The clusters that have changed since their last sample.
    pub(in crate::sim) unsampled: BTreeSet<ClusterName>,
    /// A collection, and the first row that was stored in it.
    watched: Option<(String, Option<Arc<str>>)>,
}

impl World {
    /// The world after `work`, and after everything that is due before or because of it.
    /// `work` has produced its reply by then, which is why a reply shows a resource's first state
    /// and the next read shows its last.
    pub fn transact<T>(
        &self,
        project: &str,
        inputs: Inputs,
        work: impl FnOnce(&mut Txn) -> Result<T>,
    ) -> Result<(Self, T)> {
        check_project(project)?;
        let Inputs { settings, caller, wall, entropy } = inputs;
        let stored = self.projects.find(&ProjectRow::key_for(project)).cloned();
        let mut project = stored.unwrap_or_else(|| fresh_project(project, settings, entropy));
        if project.clock.read(wall) < project.reached {
            // The machine's clock has been set back, which would disorder every history.
            project.clock = Clock::showing(project.reached, wall, project.clock.is_frozen());
        }
        let now = project.clock.read(wall);
        let mut txn = Txn {
            world: self.clone(),
            project,
            wall,
            entropy,
            settings,
            caller,
            now,
            is_seeding: false,
            journal: Journal::default(),
            unsampled: BTreeSet::new(),
            watched: None,
        };
        txn.run_until(now)?;
        txn.seed(false)?;
        let reply = work(&mut txn)?;
        txn.run_until(txn.now)?;
        logs::flush(&mut txn);
        txn.project.reached = txn.now;
        txn.world.put(txn.project);
        Ok((txn.world, reply))
    }
}

fn fresh_project(project: &str, settings: &Settings, entropy: u64) -> ProjectRow {
    ProjectRow::new(
        project,
        settings.random_seed.map_or(entropy, |seed| stable_hash(&format!("{seed}/{project}"))),
    )
}

impl Txn<'_> {
    pub fn now(&self) -> Time {
        self.now
    }

    /// When a step that starts now ends, at the configured pace.
    pub fn after(&self, step: Step) -> Time {
        if self.is_seeding { self.now } else { self.now + self.settings.pace.of(step) }
    }

    pub fn project(&self) -> &str {
        project_of(self.project.key())
    }

    pub fn put<R: Row + Stored>(&mut self, row: R) {
        if let Some((collection, first @ None)) = &mut self.watched
            && row.key().rsplit('/').nth(1) == Some(collection)
        {
            *first = Some(row.key().clone());
        }
        self.world.put(row);
    }

    /// Also returns the key of the first row that `work` stores in the collection `path`, if that is one.
    pub fn noting_first_row_in<T>(
        &mut self,
        path: &str,
        work: impl FnOnce(&mut Self) -> T,
    ) -> (T, Option<Arc<str>>) {
        self.watched = path.splitn(5, '/').nth(4).map(|collection| (collection.into(), None));
        let result = work(self);
        (result, self.watched.take().and_then(|(_, first)| first))
    }

    pub(in crate::sim) fn tally(&mut self) -> &mut Tally {
        &mut self.project.tally
    }

    /// Removes a resource, and its IAM policy with it.
    pub fn delete<R: Resource + Stored>(&mut self, key: &Arc<str>) {
        self.delete_row::<R>(key);
        self.delete_row::<IamRow>(key);
    }

    pub fn delete_row<R: Row + Stored>(&mut self, key: &Arc<str>) {
        self.world.remove::<R>(key);
    }

    pub fn view(&self) -> View<'_> {
        View { world: &self.world, settings: self.settings, caller: self.caller, wall: self.wall }
    }

    /// Changes a row, if it exists.
    pub fn edit<R: Row + Stored>(&mut self, key: &str, edit: impl FnOnce(&mut R)) {
        if let Some(mut row) = R::table(&mut self.world).0.find(key).cloned() {
            edit(&mut row);
            self.put(row);
        }
    }

    /// A number greater than any before it in this project.
    pub fn serial(&mut self) -> u64 {
        self.project.serial += 1;
        self.project.serial
    }

    pub fn rng(&mut self) -> Pcg64Mcg {
        Pcg64Mcg::seed_from_u64(self.serial().wrapping_add(self.project.seed))
    }

    pub fn uuid(&mut self) -> String {
        uuid::Builder::from_random_bytes(self.rng().random()).into_uuid().to_string()
    }

    /// Lower-case base 32, as in the names that Dataproc generates.
    pub fn suffix(&mut self, length: usize) -> String {
        let mut rng = self.rng();
        (0..length)
            .map(|_| char::from(b"abcdefghijklmnopqrstuvwxyz234567"[rng.random_range(0..32)]))
            .collect()
    }

    pub fn own_clock(&self) -> Clock {
        self.project.clock
    }

    pub fn has_timers(&self) -> bool {
        self.index.timers.first(self.project()).is_some()
    }

    /// Moves the clock to `time`, through everything that comes due on the way.
    pub fn set_clock(&mut self, time: Time, frozen: bool) -> Result<()> {
        self.project.clock = Clock::showing(time, self.wall, frozen);
        if time < self.now {
            self.now = time;
            samples::forget_the_future(self);
        }
        self.run_until(time)
    }

    /// Plants the seeds, unless the project has them. They need no permission.
    fn seed(&mut self, is_reset: bool) -> Result<()> {
        static EMULATOR: Caller =
            Caller { host: String::new(), principal: None, is_internal: true };
        let digest = self.settings.seeds.digest;
        if std::mem::replace(&mut self.project.seeded, digest) == digest {
            return Ok(());
        }
        let caller = std::mem::replace(&mut self.caller, &EMULATOR);
        self.is_seeding = true;
        seeds::plant(self, is_reset)?;
        self.run_until(self.now)?;
        (self.caller, self.is_seeding) = (caller, false);
        Ok(())
    }

    /// Wakes rows in order, each at its own time, and lets YARN react to every step.
    fn run_until(&mut self, end: Time) -> Result<()> {
        for _ in 0..MAX_EVENTS {
            if let Some(cluster) = self.world.index.schedulers.take_unsettled() {
                scheduler::settle(self, &cluster);
                continue;
            }
            let Some(timer) =
                self.index.timers.first(self.project()).filter(|it| it.at <= end).cloned()
            else {
                samples::flush(self);
                self.now = end;
                return Ok(());
            };
            if minute_of(timer.at) != minute_of(self.now) {
                samples::flush(self);
                logs::flush(self);
            }
            self.now = timer.at;
            timer.table.wake(&timer.key, self);
        }
        Err(Status::precondition(format!(
            "More than {MAX_EVENTS} events came due in one call. Advance the clock in smaller steps."
        )))
    }
}

impl Deref for Txn<'_> {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}
