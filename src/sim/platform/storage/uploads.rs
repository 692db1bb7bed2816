//! The stored part of a bucket: its own row, and the objects that clients and the config put there.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::object::ByAge;
use super::{Attributes, Object, check_bucket_name, is_valid_uri};
use crate::api::Time;
use crate::api::names::check_project;
use crate::sim::Table;
use crate::sim::kernel::{BlobCounts, OpenBlob, Record};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct BucketRow {
    pub name: Arc<str>,
    /// The project whose resets and snapshots it follows, and whose clock it has.
    pub project: Arc<str>,
    pub created: Time,
    /// The JSON API's fields as the caller gave them. None changes how the bucket behaves.
    pub attributes: Attributes,
    /// Whether no one created it, and it exists because a workload named it.
    pub is_presumed: bool,
    pub(super) last_generation: i64,
}

impl BucketRow {
    pub const KIND: &str = "buckets";

    pub fn new(name: &str, project: &str, created: Time, attributes: Attributes) -> Self {
        Self {
            name: name.into(),
            project: project.into(),
            created,
            attributes,
            is_presumed: false,
            last_generation: 0,
        }
    }

    pub fn presumed(name: &str, project: &str, created: Time) -> Self {
        Self { is_presumed: true, ..Self::new(name, project, created, Attributes::new()) }
    }

    pub fn uri_of(&self, object: &str) -> String {
        ["gs://", &self.name, "/", object].concat()
    }
}

/// A persistent value, as a world is.
#[derive(Clone, Default)]
pub struct Uploads {
    /// Absent until something is stored, and after the bucket is deleted.
    pub row: Option<BucketRow>,
    pub objects: Table<Object>,
    pub blobs: BlobCounts,
    pub(super) by_age: ByAge,
    /// The last one of a deleted bucket of this name, which a frozen clock would give again.
    pub(super) deleted_generation: i64,
}

impl Uploads {
    const OBJECTS: &str = "objects";
    /// The kinds of record, in the order in which they must be loaded.
    pub const KINDS: &[&str] = &[BucketRow::KIND, Self::OBJECTS];

    /// Checks a stored row, and adds it to the bucket in `all` that it belongs to.
    pub fn load(
        all: &mut BTreeMap<Arc<str>, Self>,
        kind: &str,
        json: &str,
        open: OpenBlob,
    ) -> Result<(), String> {
        let malformed = |error: serde_json::Error| error.to_string();
        if kind == BucketRow::KIND {
            let row: BucketRow = serde_json::from_str(json).map_err(malformed)?;
            check_bucket_name(&row.name)
                .and(check_project(&row.project))
                .map_err(|it| it.message)?;
            all.insert(row.name.clone(), Self::default().with_row(row));
            return Ok(());
        }
        let object: Object = serde_json::from_str(json).map_err(malformed)?;
        let bucket = all.get_mut(object.bucket()).filter(|_| is_valid_uri(&object.uri));
        let bucket = bucket.ok_or_else(|| format!("{} is in no bucket", object.uri))?;
        object.content.blob().map_or(Ok(()), |blob| blob.open(open))?;
        bucket.put(object);
        Ok(())
    }

    /// The records that turn a stored `earlier` into this.
    pub fn changes_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = Record> + 'a {
        let row = (self.row != earlier.row)
            .then(|| Record::new(BucketRow::KIND, &Arc::default(), self.row.as_ref()));
        let objects = self.objects.records_since(&earlier.objects, Self::OBJECTS);
        row.into_iter().chain(objects).chain(self.blobs.changes_since(&earlier.blobs))
    }

    /// The bucket (as `gs://BUCKET/`) if it is new, and the objects that have come, changed or gone.
    pub fn changed_uris<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = Arc<str>> + 'a {
        let created =
            self.row.as_ref().filter(|_| earlier.row.is_none()).map(|row| row.uri_of("").into());
        created
            .into_iter()
            .chain(self.objects.changes_since(&earlier.objects).map(|(uri, ..)| uri.clone()))
    }

    /// Generations go on from where they were.
    pub fn with_row(self, row: BucketRow) -> Self {
        let last_generation =
            self.row.as_ref().map_or(0, |old| old.last_generation).max(row.last_generation);
        Self { row: Some(BucketRow { last_generation, ..row }), ..self }
    }

    /// Adds the objects of `other` that this bucket lacks.
    pub fn fill_from(&mut self, other: &Self) {
        for object in other.objects.all() {
            if self.objects.find(&object.uri).is_none() {
                self.put(object.clone());
            }
        }
    }

    pub(super) fn put(&mut self, object: Object) {
        self.replace(&object.uri.clone(), Some(object));
    }

    pub(super) fn replace(&mut self, uri: &Arc<str>, new: Option<Object>) {
        self.objects.replace(uri, new, |old, new| {
            old.inspect(|old| self.by_age.remove(uri, old.generation));
            new.inspect(|new| self.by_age.insert(uri, new.generation));
            new.and_then(|it| it.content.blob()).inspect(|blob| self.blobs.add(blob));
            old.and_then(|it| it.content.blob()).inspect(|blob| self.blobs.remove(blob));
        });
    }
}
