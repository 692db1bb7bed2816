//! Which buckets exist, and which projects write to each. It is read at start-up, while a bucket's
//! objects are read when they are first needed.

use std::collections::BTreeMap;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use crate::api::{Result, Time};
use crate::sim::World;
use crate::sim::platform::storage::{BucketRow, BucketUseRow, Uploads};
use crate::store::{Store, bucket_scope};

#[derive(Default)]
pub(super) struct Directory(Mutex<BTreeMap<Arc<str>, Listing>>);

struct Listing {
    stored: Option<BucketRow>,
    /// The projects whose workloads write to it, and since when. The first comes first.
    users: Vec<(Arc<str>, Time)>,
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
}

/// The right to change a bucket.
pub(super) struct LockedBucket {
    pub slot: Arc<Slot>,
    _guard: OwnedMutexGuard<()>,
}

impl Listing {
    fn row(&self) -> Option<BucketRow> {
        let presumed = || {
            self.users
                .first()
                .map(|(project, since)| BucketRow::presumed(&self.slot.name, project, *since))
        };
        self.stored.clone().or_else(presumed)
    }

    fn is_used_by(&self, project: &str) -> bool {
        self.users.iter().any(|(user, _)| **user == *project)
    }

    /// A bucket goes with the project that created it. One that nobody created goes with its last user.
    fn goes_with(&self, project: &str) -> bool {
        self.stored.as_ref().is_some_and(|row| match &self.users[..] {
            _ if !row.is_presumed => *row.project == *project,
            [] => *row.project == *project,
            [(only, _)] => **only == *project,
            _ => false,
        })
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

    /// In the order of their names.
    pub fn rows_of(&self, project: &str) -> Vec<BucketRow> {
        let owner = |entry: &Listing| {
            entry
                .stored
                .as_ref()
                .map(|row| row.project.clone())
                .or_else(|| Some(entry.users.first()?.0.clone()))
        };
        self.0
            .lock()
            .values()
            .filter(|entry| owner(entry).as_deref() == Some(project))
            .filter_map(Listing::row)
            .collect()
    }

    pub fn is_used_by(&self, name: &str, project: &str) -> bool {
        self.0.lock().get(name).is_some_and(|entry| entry.is_used_by(project))
    }

    /// Whether a reset of `project` removes the bucket's uploads.
    pub fn goes_with(&self, name: &str, project: &str) -> bool {
        self.0.lock().get(name).is_some_and(|entry| entry.goes_with(project))
    }

    pub fn names_going_with(&self, project: &str) -> Vec<Arc<str>> {
        self.0
            .lock()
            .iter()
            .filter(|(_, entry)| entry.goes_with(project))
            .map(|(name, _)| name.clone())
            .collect()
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

    pub fn add_stored(&self, row: BucketRow) {
        self.edit(&row.name.clone(), |entry| {
            entry.stored = Some(row);
            entry.slot.uploads.store(None);
        });
    }

    pub fn add_user(&self, project: &Arc<str>, row: &BucketUseRow) {
        self.edit(&row.bucket, |entry| {
            if !entry.is_used_by(project) {
                entry.users.push((project.clone(), row.since));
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
            };
            Listing { stored: None, users: Vec::new(), slot: slot.into() }
        }))
    }
}

impl Slot {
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
