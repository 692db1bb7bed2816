use std::ops::Deref;
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::events::{
    ClockSetBack, Event, MinuteLeft, ResourceDeleted, StepEnded, TransactionEnding,
};
use super::{Caller, Clock, Resource, Stored, View};
use crate::api::{Result, Status, Time};
use crate::sim::settings::{Settings, Step};
use crate::sim::{Index, World};

/// Bounds the time and memory that one call can take, should a simulation never come to rest.
const MAX_WAKES: usize = 2_000_000;

/// Everything from outside that a transaction depends on.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub settings: &'a Settings,
    pub caller: &'a Caller,
    /// The time on the machine's clock.
    pub wall: Time,
    pub neighbours: &'a dyn Neighbours,
}

/// What a transaction may read outside its own project. It can change nothing there.
pub trait Neighbours {
    /// The project that created the bucket, if any did.
    fn creator_of_bucket(&self, bucket: &str) -> Option<Arc<str>>;

    fn has_uploaded_object(&self, uri: &str) -> bool;

    fn world(&self, project: &str) -> Option<Arc<World>>;
}

/// For a project that is alone.
impl Neighbours for () {
    fn creator_of_bucket(&self, _: &str) -> Option<Arc<str>> {
        None
    }

    fn has_uploaded_object(&self, _: &str) -> bool {
        false
    }

    fn world(&self, _: &str) -> Option<Arc<World>> {
        None
    }
}

/// A change to one project in the making. It works on a copy, so dropping it is a rollback.
pub struct Txn<'a> {
    world: World,
    pub settings: &'a Settings,
    pub caller: &'a Caller,
    pub neighbours: &'a dyn Neighbours,
    pub wall: Time,
    is_seeding: bool,
    /// A collection, and the first row that was stored in it.
    watched: Option<(String, Option<Arc<str>>)>,
    warnings: Vec<String>,
}

impl World {
    /// The world after `work`, and after everything that is due before or because of it.
    /// `work` has produced its reply by then, which is why a reply shows a resource's first state
    /// and the next read shows its last.
    pub fn transact<T>(
        &self,
        inputs: Inputs,
        work: impl FnOnce(&mut Txn) -> Result<T>,
    ) -> Result<(Self, T)> {
        self.transact_in_the_past(inputs, |txn| {
            txn.catch_up();
            work(txn)
        })
    }

    /// As [`Self::transact`], but `work` happens at the time of the last transaction.
    pub fn transact_in_the_past<T>(
        &self,
        inputs: Inputs,
        work: impl FnOnce(&mut Txn) -> Result<T>,
    ) -> Result<(Self, T)> {
        let Inputs { settings, caller, wall, neighbours } = inputs;
        let mut world = self.clone();
        let project = &mut world.project;
        if project.clock.read(wall) < project.reached {
            // The machine's clock has been set back, which would disorder every history.
            project.clock = Clock::showing(project.reached, wall, project.clock.is_frozen());
        }
        let mut txn = Txn {
            world,
            settings,
            caller,
            neighbours,
            wall,
            is_seeding: false,
            watched: None,
            warnings: Vec::new(),
        };
        let reply = work(&mut txn)?;
        txn.run_until(txn.present())?;
        txn.emit(TransactionEnding);
        txn.world.project.next_due = txn.next_due();
        Ok((txn.world, reply))
    }

    /// The time on the machine's clock at which something next comes due.
    pub fn next_alarm(&self) -> Option<Time> {
        self.project.clock.wall_time_of(self.next_due()?)
    }

    fn next_due(&self) -> Option<Time> {
        Some(self.index.timers.first()?.at).filter(|due| *due < Time::MAX)
    }
}

impl Txn<'_> {
    /// The time of the step in hand.
    pub fn now(&self) -> Time {
        self.project.reached
    }

    /// What the project's clock shows. It is ahead of [`Self::now`] while timers are catching up.
    pub fn present(&self) -> Time {
        self.project.clock.read(self.wall)
    }

    /// When a step that starts now ends, at the configured pace.
    pub fn after(&self, step: Step) -> Time {
        if self.is_seeding { self.now() } else { self.now() + self.settings.pace.of(step) }
    }

    pub fn view(&self) -> View<'_> {
        View { world: &self.world, settings: self.settings, caller: self.caller, wall: self.wall }
    }

    /// Reads this project or another one.
    pub fn read_project<T>(&self, project: &str, read: impl FnOnce(&World) -> T) -> T {
        if project == &*self.project.id {
            return read(self);
        }
        read(&self.neighbours.world(project).unwrap_or_default())
    }

    pub fn emit(&mut self, event: impl Event) {
        event.react(self);
    }

    pub fn put<R: Stored>(&mut self, row: R) {
        if let Some((collection, first @ None)) = &mut self.watched
            && row.key().starts_with("projects/")
            && row.key().rsplit('/').nth(1) == Some(collection)
        {
            *first = Some(row.key().clone());
        }
        self.world.put(row);
    }

    /// Changes a row, if it exists.
    pub fn edit<R: Stored>(&mut self, key: &str, edit: impl FnOnce(&mut R)) {
        if let Some(mut row) = R::table(&mut self.world).0.find(key).cloned() {
            edit(&mut row);
            self.put(row);
        }
    }

    /// Removes a resource, and what hangs on it.
    pub fn delete<R: Resource + Stored>(&mut self, key: &Arc<str>) {
        self.delete_row::<R>(key);
        self.emit(ResourceDeleted(key));
    }

    pub fn delete_row<R: Stored>(&mut self, key: &Arc<str>) {
        self.world.remove::<R>(key);
    }

    /// For the notes that a module keeps during a transaction. The rest of the index follows the rows.
    pub(in crate::sim) fn index_mut(&mut self) -> &mut Index {
        &mut self.world.index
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

    /// Tells the caller, through the request log, of things that do not stop the call.
    pub fn warn(&mut self, warnings: &[String]) {
        self.warnings.extend_from_slice(warnings);
    }

    /// Also returns what `work` warns of.
    pub fn noting_warnings<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Vec<String>) {
        let earlier = self.warnings.len();
        let result = work(self);
        (result, self.warnings.split_off(earlier))
    }

    /// A number greater than any before it in this project.
    pub fn serial(&mut self) -> u64 {
        self.world.project.serial += 1;
        self.project.serial
    }

    pub fn rng(&mut self) -> Pcg64Mcg {
        Pcg64Mcg::seed_from_u64(self.serial().wrapping_add(self.project.entropy))
    }

    pub fn uuid(&mut self) -> uuid::Uuid {
        uuid::Builder::from_random_bytes(self.rng().random()).into_uuid()
    }

    /// Lower-case base 32, as in the names that Dataproc generates.
    pub fn suffix(&mut self, length: usize) -> String {
        let mut rng = self.rng();
        (0..length)
            .map(|_| char::from(b"abcdefghijklmnopqrstuvwxyz234567"[rng.random_range(0..32)]))
            .collect()
    }

    /// Moves the clock to `time`, through everything that comes due on the way.
    pub fn set_clock(&mut self, time: Time, frozen: bool) -> Result<()> {
        self.world.project.clock = Clock::showing(time, self.wall, frozen);
        if time < self.now() {
            self.world.project.reached = time;
            self.emit(ClockSetBack);
        }
        self.run_until(self.present())
    }

    /// Plants the seeds with this digest. They are ready at once, and no rule or quota acts on them.
    pub fn seed(&mut self, digest: u64, plant: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.is_seeding = true;
        plant(self)?;
        self.run_until(self.now())?;
        self.is_seeding = false;
        self.world.project.seeded = digest;
        Ok(())
    }

    pub fn is_seeding(&self) -> bool {
        self.is_seeding
    }

    /// If too much is due, the clock falls behind: failing would fail every later call as well.
    pub fn catch_up(&mut self) {
        if self.run_until(self.present()).is_err() {
            let frozen = self.project.clock.is_frozen();
            self.world.project.clock = Clock::showing(self.now(), self.wall, frozen);
        }
    }

    /// Wakes rows in order, each at its own time.
    fn run_until(&mut self, end: Time) -> Result<()> {
        for _ in 0..MAX_WAKES {
            self.emit(StepEnded);
            let Some(timer) = self.index.timers.first().filter(|it| it.at <= end).cloned() else {
                self.emit(MinuteLeft);
                self.world.project.reached = end;
                return Ok(());
            };
            if timer.at.next_whole_minute() != self.now().next_whole_minute() {
                self.emit(MinuteLeft);
            }
            self.world.project.reached = timer.at;
            timer.table.wake(&timer.key, self);
        }
        Err(Status::precondition(format!(
            "More than {MAX_WAKES} events came due in one call. Advance the clock in smaller steps."
        )))
    }
}

impl Deref for Txn<'_> {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}
