//! Buckets and objects. Their metadata and the simulation's own output are rows, so a job and its
//! output commit together. Uploaded content lives in blobs, which rows refer to.

mod buckets;
mod exports;
mod objects;

use std::sync::Arc;

pub use buckets::{
    BucketRow, check_bucket_name, create_bucket, delete_bucket, ensure_bucket, managed_bucket,
};
pub use exports::{ExportRow, acknowledge, export_changes};
use imbl::OrdMap;
use imbl::ordmap::DiffItem;
pub use objects::{
    Blob, Content, Digest, Listed, ObjectRow, append_text, check_object_name, delete_object,
    list_objects, newest_in, no_such_object, put_object, write_content,
};

#[derive(Clone, Default)]
pub struct StorageIndex {
    /// Bucket names are global, while rows are keyed under their project.
    bucket_keys: OrdMap<Arc<str>, Arc<str>>,
    /// How many objects refer to each blob.
    blob_users: OrdMap<Arc<str>, usize>,
    /// Each object by its directory and generation, which is how history servers find the newest.
    by_age: OrdMap<(u64, i64), Arc<str>>,
}

impl StorageIndex {
    pub fn uses_blob(&self, id: &str) -> bool {
        self.blob_users.contains_key(id)
    }

    /// The blobs that `earlier` needed and this world does not.
    pub fn blobs_freed_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = &'a str> {
        earlier.blob_users.diff(&self.blob_users).filter_map(|change| match change {
            DiffItem::Remove(id, _) => Some(&**id),
            _ => None,
        })
    }
}

/// The bucket and the object name in `gs://BUCKET/NAME`.
pub fn split_uri(uri: &str) -> Option<(&str, &str)> {
    let path = uri.strip_prefix("gs://")?;
    Some(path.split_once('/').unwrap_or((path, "")))
}
