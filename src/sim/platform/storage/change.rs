//! A change to one bucket in the making.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::files::Edit;
use super::{Attributes, Bucket, BucketUseRow, Content, FileEditRow, Object, Uploads};
use crate::api::{Code, Result, Time};
use crate::sim::Txn;

pub struct BucketChange {
    /// As the change has left it so far, apart from `file_changes`.
    pub bucket: Bucket,
    now: Time,
    /// For the projects whose files the change touches.
    file_changes: BTreeMap<Arc<str>, FileChange>,
    is_deleted: bool,
}

/// The part of a change that belongs in one project's world.
#[derive(Default)]
pub struct FileChange {
    edits: Vec<FileEditRow>,
    deleted_bucket: Option<Arc<str>>,
}

impl FileChange {
    pub fn apply(self, txn: &mut Txn) {
        self.edits.into_iter().for_each(|edit| txn.put(edit));
        self.deleted_bucket.inspect(|bucket| txn.delete_row::<BucketUseRow>(bucket));
    }
}

impl BucketChange {
    /// `now` is on the clock of the bucket's project.
    pub fn new(bucket: Bucket, now: Time) -> Self {
        Self { bucket, now, file_changes: BTreeMap::new(), is_deleted: false }
    }

    pub fn put(
        &mut self,
        name: &str,
        content: Content,
        attributes: Option<Arc<Attributes>>,
    ) -> Object {
        let replaced = self.bucket.find(name).map_or(0, |it| it.generation);
        self.delete(name);
        let floor = self.now.micros().max(replaced).max(self.bucket.uploads.deleted_generation);
        let row = &mut self.bucket.row;
        row.last_generation = floor.max(row.last_generation).saturating_add(1);
        let object = Object {
            attributes,
            ..Object::new(row.uri_of(name), row.last_generation, self.now, content)
        };
        self.bucket.uploads.put(object.clone());
        object
    }

    /// `object` is one that the bucket has now.
    pub fn patch(&mut self, object: Object, attributes: Option<Arc<Attributes>>) -> Object {
        let patches = object.patches.saturating_add(1);
        let object = Object { attributes: attributes.clone(), patches, ..object };
        match self.bucket.file_at(&object.uri) {
            None => self.bucket.uploads.put(object.clone()),
            Some(_) => self.edit_files(&object.uri, |_| Edit::Patched {
                attributes: attributes.clone(),
                patches,
            }),
        }
        object
    }

    pub fn delete(&mut self, name: &str) {
        let uri = self.bucket.row.uri_of(name).into();
        self.bucket.uploads.replace(&uri, None);
        self.edit_files(&uri, |file| Edit::Deleted { size: file.content.size() });
    }

    pub fn delete_bucket(&mut self) -> Result<()> {
        if self.bucket.list(Default::default(), None, |_| true).next().is_some() {
            return Err(Code::Aborted.with("The bucket you tried to delete is not empty."));
        }
        for files in &self.bucket.files {
            let change = self.file_changes.entry(files.project().clone()).or_default();
            change.deleted_bucket = Some(self.bucket.row.name.clone());
        }
        self.is_deleted = true;
        Ok(())
    }

    /// Makes the seeded objects these, and leaves the others alone.
    pub fn seed(&mut self, objects: &[(String, Content)]) {
        let wanted: BTreeSet<_> = objects.iter().map(|(name, _)| name.as_str()).collect();
        let stored = self.bucket.uploads.objects.clone();
        for object in stored.all().filter(|it| it.is_seeded && !wanted.contains(it.name())) {
            self.delete(object.name());
        }
        for (name, content) in objects {
            let present = stored.find(&self.bucket.row.uri_of(name));
            if !present.is_some_and(|it| it.is_seeded && it.content.digest() == content.digest()) {
                let object = self.put(name, content.clone(), None);
                self.bucket.uploads.put(Object { is_seeded: true, ..object });
            }
        }
    }

    pub fn finish(self) -> (Uploads, BTreeMap<Arc<str>, FileChange>) {
        let Bucket { row, mut uploads, .. } = self.bucket;
        if self.is_deleted {
            uploads.deleted_generation = uploads.deleted_generation.max(row.last_generation);
        }
        (Uploads { row: (!self.is_deleted).then_some(row), ..uploads }, self.file_changes)
    }

    fn edit_files(&mut self, uri: &Arc<str>, edit: impl Fn(&Object) -> Edit) {
        for files in &self.bucket.files {
            if let Some(file) = files.find(uri) {
                let row = FileEditRow {
                    uri: uri.clone(),
                    generation: file.generation,
                    edit: edit(&file),
                };
                self.file_changes.entry(files.project().clone()).or_default().edits.push(row);
            }
        }
    }
}
