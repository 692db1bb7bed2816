//! Replacing a whole project: with nothing, or with a snapshot.

use super::{Txn, fresh_project};
use crate::api::{Result, Status, Time};
use crate::sim::dataproc::processes;
use crate::sim::platform::logs::Journal;
use crate::sim::platform::storage;
use crate::sim::{Row, World};

impl Txn<'_> {
    /// Forgets the project. Its seeds come back.
    pub fn reset(&mut self) -> Result<()> {
        self.replace(&World::default())?;
        self.now = self.wall;
        self.seed(true)
    }

    /// Replaces the project with its rows in `snapshot`, and goes on from `time`.
    pub fn restore(&mut self, snapshot: &World, time: Time) -> Result<()> {
        self.replace(snapshot)?;
        (self.project.seeded, self.now) = (self.settings.seeds.digest, time);
        self.remove_later_output(snapshot);
        processes::abandon(self, "A snapshot cannot hold a running process.");
        self.set_clock(time, self.project.clock.is_frozen())
    }

    fn replace(&mut self, other: &World) -> Result<()> {
        let (prefix, before) = (self.project.key().clone(), self.world.clone());
        self.world.clear(&prefix);
        self.journal = Journal::default();
        if let Some(taken) =
            other.buckets.under(&prefix).find_map(|bucket| self.find_bucket(bucket.name()))
        {
            let (name, owner) = (taken.name(), taken.project());
            return Err(Status::precondition(format!(
                "The snapshot has the bucket '{name}', which here belongs to project '{owner}'."
            )));
        }
        // The project was only the first to name these, and parallel tests have output in them.
        let shared = || before.buckets.under(&prefix).filter(|bucket| bucket.is_shared);
        shared().for_each(|bucket| self.world.copy(&before, &bucket.object_key("")));
        self.world.copy(other, &prefix);
        shared().for_each(|bucket| self.world.put(bucket.clone()));
        before.exports.under(&prefix).for_each(|unsent| self.world.put(unsent.clone()));
        let stored = other.projects.find(&prefix).cloned();
        self.project =
            stored.unwrap_or_else(|| fresh_project(self.project(), self.settings, self.entropy));
        storage::export_changes(self, &before, self.entropy);
        Ok(())
    }

    /// A bucket that projects share is not rolled back, and may tell how unfinished work ended.
    fn remove_later_output(&mut self, snapshot: &World) {
        let jobs = snapshot.jobs.under("").filter(|row| row.is_active()).map(|row| row.output());
        let batches = snapshot.batches.under("").filter(|row| !row.is_finished());
        for output in jobs.chain(batches.map(|row| row.output())) {
            let kept = (0..).take_while(|part| snapshot.object_at(&output.part(*part)).is_some());
            output.truncate(self, kept.count());
        }
    }
}
