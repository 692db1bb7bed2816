//! Which buckets exist, and which projects write to each. It is read at start-up, while a bucket's
//! objects are read when they are first needed.

use std::collections::BTreeMap;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use itertools::Itertools;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;

use crate::api::Result;
use crate::sim::World;
use crate::sim::platform::storage::{BucketRow, BucketUseRow, Uploads};
use crate::store::{Store, bucket_scope};

#[derive(Default)]
pub(super) struct Directory(Mutex<BTreeMap<Arc<str>, Listing>>);

struct Listing {
    stored: Option<BucketRow>,
    /// The projects whose workloads write to it, in the order in which they came.
    users: Vec<(Arc<str>, BucketUseRow)>,
    slot: Arc<Slot>,
}

/// Where a bucket's uploads are, and the lock that its writers take in turns.
pub(super) struct Slot {
    pub name: Arc<str>,
    /// Empty until they are loaded.
    uploads: ArcSwapOption<Uploads>,
    loading: Mutex<()>,
    writing: Arc<tokio::sync::Mutex<()>>,
    /// A client's change keeps this until the projects whose files it touches have it too. It cannot
    /// keep `writing` that long, since a reset waits for that in a project's queue.
    pub clients_turn: tokio::sync::Mutex<()>,
    replacement: Mutex<CancellationToken>,
}

/// The right to change a bucket.
pub(super) struct LockedBucket {
    pub slot: Arc<Slot>,
    _guard: OwnedMutexGuard<()>,
}

impl Listing {
    /// Its owner is the project that created it. One that nobody created passes from user to user.
    fn row(&self) -> Option<BucketRow> {
        match (self.stored.clone(), self.users.first()) {
            (Some(mut row), Some((first, _)))
                if row.is_presumed && !self.is_used_by(&row.project) =>
            {
                row.project = first.clone();
                Some(row)
            }
            (None, Some((first, usage))) => {
                Some(BucketRow::presumed(&self.slot.name, first, usage.since))
            }
            (stored, _) => stored,
        }
    }

    fn is_used_by(&self, project: &str) -> bool {
        self.users.iter().any(|(user, _)| **user == *project)
    }
}

impl Directory {
    /// The bucket's row, and the projects that write to it.
    pub fn find(&self, name: &str) -> Option<(BucketRow, Vec<Arc<str>>)> {
        let entries = self.0.lock();
        let entry = entries.get(name)?;
        Some((entry.row()?, entry.users.iter().map(|(user, _)| user.clone()).collect()))
    }

    pub fn row(&self, name: &str) -> Option<BucketRow> {
        self.0.lock().get(name)?.row()
    }

    /// The buckets that `project` owns, in the order of their names.
    pub fn rows_of(&self, project: &str) -> Vec<BucketRow> {
        let may_own = |entry: &&Listing| {
            entry.is_used_by(project)
                || entry.stored.as_ref().is_some_and(|row| *row.project == *project)
        };
        let rows = self.0.lock().values().filter(may_own).filter_map(Listing::row).collect_vec();
        rows.into_iter().filter(|row| *row.project == *project).collect()
    }

    pub fn is_used_by(&self, name: &str, project: &str) -> bool {
        self.0.lock().get(name).is_some_and(|entry| entry.is_used_by(project))
    }

    pub fn has_other_users(&self, name: &str, project: &str) -> bool {
        self.0
            .lock()
            .get(name)
            .is_some_and(|entry| entry.users.iter().any(|(user, _)| **user != *project))
    }

    pub fn slot(&self, name: &str) -> Option<Arc<Slot>> {
        Some(self.0.lock().get(name)?.slot.clone())
    }

    /// Also for a bucket that does not exist yet.
    pub async fn lock(&self, name: &str) -> LockedBucket {
        let slot = self.edit(name, |entry| entry.slot.clone());
        LockedBucket { _guard: slot.writing.clone().lock_owned().await, slot }
    }

    pub fn publish(&self, bucket: &LockedBucket, uploads: Uploads) {
        let (row, uploads) = (uploads.row.clone(), Some(Arc::new(uploads)));
        let earlier = self.edit(&bucket.slot.name, |entry| {
            entry.stored = row;
            entry.slot.uploads.swap(uploads)
        });
        // It can be large, so it is dropped outside the lock.
        drop(earlier);
    }

    /// Publishes uploads that are no mere change of the earlier ones.
    pub fn replace(&self, bucket: &LockedBucket, uploads: Uploads) {
        self.publish(bucket, uploads);
        std::mem::take(&mut *bucket.slot.replacement.lock()).cancel();
    }

    /// For a volume that has no user any more.
    pub fn remove(&self, volume: &LockedBucket) {
        self.replace(volume, Uploads::default());
        self.0.lock().remove(&volume.slot.name);
    }

    pub fn add_stored(&self, row: BucketRow) {
        self.edit(&row.name.clone(), |entry| {
            entry.stored = Some(row);
            entry.slot.uploads.store(None);
        });
    }

    pub fn add_user(&self, project: &Arc<str>, row: &BucketUseRow) {
        self.edit(&row.bucket, |entry| {
            if !entry.is_used_by(project) {
                entry.users.push((project.clone(), row.clone()));
                entry.users.sort_by_key(|(_, usage)| usage.arrived);
            }
        });
    }

    /// Notes the buckets that a project has begun or ceased to use.
    pub fn follow(&self, before: &World, after: &World) {
        let project = &after.project.id;
        for (name, _, row) in after.bucket_uses.changes_since(&before.bucket_uses) {
            match row {
                Some(row) => self.add_user(project, row),
                None => self.edit(name, |entry| entry.users.retain(|(user, _)| user != project)),
            }
        }
    }

    /// For a project that is replaced as a whole.
    pub fn replace_uses(&self, world: &World) {
        let project = &world.project.id;
        world.bucket_uses.all().for_each(|row| self.add_user(project, row));
        self.0.lock().retain(|name, entry| {
            entry
                .users
                .retain(|(user, _)| user != project || world.bucket_uses.find(name).is_some());
            // Whoever has the slot may be about to create the bucket.
            entry.stored.is_some() || !entry.users.is_empty() || Arc::strong_count(&entry.slot) > 1
        });
    }

    fn edit<T>(&self, name: &str, edit: impl FnOnce(&mut Listing) -> T) -> T {
        let name = Arc::<str>::from(name);
        let mut entries = self.0.lock();
        edit(entries.entry(name.clone()).or_insert_with(|| {
            let uploads = ArcSwapOption::from_pointee(Uploads::default());
            let slot = Slot {
                name,
                uploads,
                loading: Mutex::default(),
                writing: Arc::default(),
                clients_turn: Default::default(),
                replacement: Default::default(),
            };
            Listing { stored: None, users: Vec::new(), slot: slot.into() }
        }))
    }
}

impl Slot {
    pub fn replacement(&self) -> CancellationToken {
        self.replacement.lock().child_token()
    }

    pub fn loaded(&self) -> Option<Arc<Uploads>> {
        self.uploads.load_full()
    }

    /// It blocks while they are loaded.
    pub fn uploads(&self, store: &Store) -> Result<Arc<Uploads>> {
        let _loading = self.loading.lock();
        if let Some(uploads) = self.loaded() {
            return Ok(uploads);
        }
        let mut loaded = BTreeMap::new();
        store.load(&bucket_scope(&self.name), Uploads::KINDS, |kind, json, open| {
            Uploads::load(&mut loaded, kind, json, open)
        })?;
        let uploads = Arc::new(loaded.remove(&self.name).unwrap_or_default());
        // A reset replaces a bucket without loading it, and may have done so meanwhile.
        let replaced = self.uploads.compare_and_swap(&None::<Arc<_>>, Some(uploads.clone()));
        Ok(replaced.clone().unwrap_or(uploads))
    }
}
