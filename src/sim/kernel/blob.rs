//! Content that is too large for a row lives in a file, which the row refers to.

use std::sync::{Arc, OnceLock};

use imbl::OrdMap;
use imbl::ordmap::DiffItem;
use serde::{Deserialize, Serialize, Serializer};

use super::Record;

/// The store's hold on a file. The file stays for as long as there is one, so whoever has a row
/// can read its content, whatever has been written since.
pub trait BlobFile: Send + Sync {
    fn id(&self) -> &Arc<str>;
}

/// Finds the file of a blob that was read from a database or a snapshot.
pub type OpenBlob<'a> = &'a dyn Fn(&Blob) -> Result<Arc<dyn BlobFile>, String>;

#[derive(Deserialize)]
pub struct Blob {
    id: Arc<str>,
    pub digest: Digest,
    #[serde(skip)]
    file: OnceLock<Arc<dyn BlobFile>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest {
    pub size: u64,
    pub md5: [u8; 16],
    pub crc32c: u32,
}

impl Blob {
    pub fn new(file: Arc<dyn BlobFile>, digest: Digest) -> Arc<Self> {
        Arc::new(Self { id: file.id().clone(), digest, file: file.into() })
    }

    /// A restore copies content into new files, so the file's id overrides the one that was read.
    pub fn id(&self) -> &Arc<str> {
        self.file.get().map_or(&self.id, |file| file.id())
    }

    pub fn file(&self) -> Option<Arc<dyn BlobFile>> {
        self.file.get().cloned()
    }

    pub fn open(&self, open: OpenBlob) -> Result<(), String> {
        open(self).map(|file| _ = self.file.set(file))
    }
}

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::json!({"id": self.id(), "digest": self.digest}).serialize(serializer)
    }
}

/// The blobs of a project or a bucket. Each is stored as a record of its own, which tells the store
/// that a file is needed without loading the rows that need it.
#[derive(Clone, Default)]
pub struct BlobCounts(OrdMap<Arc<str>, Counted>);

#[derive(Clone)]
struct Counted {
    blob: Arc<Blob>,
    rows: usize,
}

impl PartialEq for Counted {
    fn eq(&self, other: &Self) -> bool {
        self.rows == other.rows
    }
}

impl BlobCounts {
    pub const KIND: &str = "blobs";

    pub fn add(&mut self, blob: &Arc<Blob>) {
        let unused = || Counted { blob: blob.clone(), rows: 0 };
        self.0.entry(blob.id().clone()).or_insert_with(unused).rows += 1;
    }

    pub fn remove(&mut self, blob: &Blob) {
        match self.0.get_mut(blob.id()) {
            Some(Counted { rows: rows @ 2.., .. }) => *rows -= 1,
            _ => drop(self.0.remove(blob.id())),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Blob>> {
        self.0.values().map(|it| &it.blob)
    }

    pub fn changes_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = Record> + 'a {
        earlier.0.diff(&self.0).filter_map(|change| match change {
            DiffItem::Add(id, _) => Some(Record::new(Self::KIND, id, Some(&()))),
            DiffItem::Remove(id, _) => Some(Record::new(Self::KIND, id, None::<&()>)),
            DiffItem::Update { .. } => None,
        })
    }
}
