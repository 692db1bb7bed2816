use std::sync::Arc;

use imbl::{OrdMap, OrdSet};

use super::{Row, Stored, TableId};
use crate::api::Time;
use crate::api::names::project_of;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timer {
    pub at: Time,
    rank: u64,
    pub table: TableId,
    pub key: Arc<str>,
}

impl Timer {
    pub fn of<R: Row + Stored>(row: &R) -> Option<Self> {
        let at = row.wake_at()?;
        Some(Self {
            at,
            rank: row.serial().unwrap_or(u64::MAX),
            table: R::TABLE,
            key: row.key().clone(),
        })
    }
}

/// Every row's `wake_at`, by project.
#[derive(Clone, Default)]
pub struct Timers(OrdMap<Arc<str>, OrdSet<Timer>>);

impl Timers {
    pub fn first(&self, project: &str) -> Option<&Timer> {
        self.0.get(project)?.get_min()
    }

    pub fn projects(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(|project| &**project)
    }

    pub fn replace(&mut self, key: &str, old: Option<Timer>, new: Option<Timer>) {
        if old == new {
            return;
        }
        let project = project_of(key);
        let (project, mut timers) =
            self.0.remove_with_key(project).unwrap_or_else(|| (project.into(), OrdSet::new()));
        if let Some(old) = old {
            timers.remove(&old);
        }
        timers.extend(new);
        if !timers.is_empty() {
            self.0.insert(project, timers);
        }
    }
}
