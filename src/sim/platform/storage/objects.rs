use std::sync::Arc;

use data_encoding::BASE64;
use md5::{Digest as _, Md5};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{BucketRow, ensure_bucket, exports, split_uri};
use crate::api::{Code, Result, Status, Time};
use crate::sim::dataproc::history::Outline;
use crate::sim::{Index, Row, Txn, World, index_hash};

#[derive(Clone, Serialize, Deserialize)]
pub struct ObjectRow {
    /// `projects/PROJECT/buckets/BUCKET/NAME`
    key: Arc<str>,
    pub generation: i64,
    pub updated: Time,
    pub content: Content,
    /// How often its attributes have changed since it was written.
    #[serde(default)]
    pub patches: u32,
    /// Whether the config put it here, so that it goes when the config no longer has it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_seeded: bool,
    /// The JSON API's writable fields, such as `contentType` and `metadata`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attributes: Option<Arc<Map<String, Value>>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Content {
    Text(Arc<str>),
    /// Bytes that the simulation made, in base 64.
    Binary(Arc<str>),
    EventLog(Arc<Outline>),
    Blob(Arc<Blob>),
}

/// An immutable file that the blob store holds.
#[derive(Clone, Serialize, Deserialize)]
pub struct Blob {
    pub id: Arc<str>,
    pub digest: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest {
    pub size: u64,
    pub md5: [u8; 16],
    pub crc32c: u32,
}

impl Content {
    pub fn binary(bytes: &[u8]) -> Self {
        Self::Binary(BASE64.encode(bytes).into())
    }

    /// The bytes if the row holds them, or else the blob that does.
    pub fn inline(&self) -> Result<Vec<u8>, &Blob> {
        match self {
            Self::Text(text) => Ok(text.as_bytes().into()),
            Self::Binary(base64) => Ok(BASE64.decode(base64.as_bytes()).unwrap_or_default()),
            Self::EventLog(outline) => Ok(outline.to_string().into()),
            Self::Blob(blob) => Err(blob),
        }
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Text(text) => text.len() as u64,
            _ => self.digest().size,
        }
    }

    pub fn digest(&self) -> Digest {
        match self.inline() {
            Ok(bytes) => Digest {
                size: bytes.len() as u64,
                md5: Md5::digest(&bytes).into(),
                crc32c: crc32c::crc32c(&bytes),
            },
            Err(blob) => blob.digest,
        }
    }
}

impl ObjectRow {
    pub fn bucket(&self) -> &str {
        self.key.split('/').nth(3).unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.key.splitn(5, '/').last().unwrap_or_default()
    }

    /// Driver output is left out: it changes often, and no history server reads it.
    fn place_by_age(&self) -> Option<(u64, i64)> {
        let is_listed =
            !self.name().starts_with("google-cloud-dataproc-metainfo/") && !self.key.ends_with('/');
        is_listed.then(|| (index_hash(self.key.trim_end_matches(|c| c != '/')), self.generation))
    }

    pub fn metageneration(&self) -> i64 {
        i64::from(self.patches) + 1
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.as_ref()?.get(name)?.as_str()
    }

    pub fn content_type(&self) -> &str {
        let is_text = matches!(self.content, Content::Text(_) | Content::EventLog(_));
        self.attribute("contentType").unwrap_or(if is_text {
            "text/plain; charset=utf-8"
        } else {
            "application/octet-stream"
        })
    }
}

impl Row for ObjectRow {
    fn key(&self) -> &Arc<str> {
        &self.key
    }

    fn reindex(index: &mut Index, old: Option<&Self>, new: Option<&Self>) {
        if let Some(place) = old.and_then(Self::place_by_age) {
            index.storage.by_age.remove(&place);
        }
        index
            .storage
            .by_age
            .extend(new.and_then(|row| Some((row.place_by_age()?, row.key.clone()))));
        let users = &mut index.storage.blob_users;
        if let Some(Content::Blob(blob)) = new.map(|row| &row.content) {
            *users.entry(blob.id.clone()).or_default() += 1;
        }
        if let Some(Content::Blob(blob)) = old.map(|row| &row.content)
            && let Some(others @ 1..) = users.remove(&blob.id).map(|count| count - 1)
        {
            users.insert(blob.id.clone(), others);
        }
    }
}

impl World {
    pub fn object(&self, bucket: &str, name: &str) -> Result<&ObjectRow> {
        let object = self.objects.find(&self.bucket(bucket)?.object_key(name));
        object.ok_or_else(|| no_such_object(bucket, name))
    }

    pub fn object_at(&self, uri: &str) -> Option<&ObjectRow> {
        let (bucket, name) = split_uri(uri)?;
        self.objects.find(&self.find_bucket(bucket)?.object_key(name))
    }
}

pub fn no_such_object(bucket: &str, name: &str) -> Status {
    Code::NotFound.with(format!("No such object: {bucket}/{name}"))
}

pub fn check_object_name(name: &str) -> Result<()> {
    if (1..=1024).contains(&name.len())
        && !name.contains(['\r', '\n'])
        && name != "."
        && name != ".."
    {
        return Ok(());
    }
    Err(Status::invalid(
        "An object name must be 1 to 1024 bytes, without line breaks, and not '.' or '..'.",
    ))
}

pub fn put_object(
    txn: &mut Txn,
    bucket: &str,
    name: &str,
    content: Content,
    attributes: Option<Arc<Map<String, Value>>>,
) -> Result<ObjectRow> {
    let key = txn.bucket(bucket)?.object_key(name).into();
    // The serial keeps generations apart while the clock is frozen.
    let generation = txn.now().micros() + txn.serial().cast_signed();
    let object = ObjectRow {
        key,
        generation,
        updated: txn.now(),
        content,
        patches: 0,
        is_seeded: false,
        attributes,
    };
    store(txn, object.clone());
    Ok(object)
}

fn store(txn: &mut Txn, object: ObjectRow) {
    exports::note(txn, object.bucket(), object.name());
    txn.put(object);
}

pub fn delete_object(txn: &mut Txn, object: &ObjectRow) {
    exports::note(txn, object.bucket(), object.name());
    txn.delete_row::<ObjectRow>(&object.key);
}

/// Writes on behalf of a workload, to a `gs://` URI whose bucket name is valid.
pub fn write_content(txn: &mut Txn, uri: &str, content: Content) {
    let Some((bucket, name)) = split_uri(uri) else { return };
    ensure_bucket(txn, bucket);
    put_object(txn, bucket, name, content, None).expect("the bucket exists");
}

/// Grows an object in place. It keeps its generation, so a reader that is following it is not cut off.
pub fn append_text(txn: &mut Txn, uri: &str, more: &str) {
    match txn.object_at(uri) {
        Some(object @ ObjectRow { content: Content::Text(text), .. }) => {
            let content = Content::Text([text, more].concat().into());
            store(txn, ObjectRow { content, updated: txn.now(), ..object.clone() });
        }
        _ => write_content(txn, uri, Content::Text(more.into())),
    }
}

/// The objects directly in a directory, newest first.
pub fn newest_in<'a>(
    world: &'a World,
    bucket: &BucketRow,
    directory: &str,
) -> impl Iterator<Item = &'a ObjectRow> + use<'a> {
    let shelf = index_hash(bucket.object_key(directory));
    let keys = world.index.storage.by_age.range((shelf, i64::MIN)..=(shelf, i64::MAX)).rev();
    keys.filter_map(|(_, key)| world.objects.find(key))
}

/// An item of a listing.
pub enum Listed<'a> {
    Object(&'a ObjectRow),
    /// Stands for every object whose name starts with it.
    Prefix(&'a str),
}

impl Listed<'_> {
    /// A name that sorts after everything this entry stands for, to continue a listing from.
    pub fn end(&self) -> String {
        match self {
            Self::Object(object) => object.name().into(),
            Self::Prefix(prefix) => format!("{prefix}{0}{0}", char::MAX),
        }
    }
}

/// The names that start with `prefix` and sort after `after`, folded at the first `delimiter`.
pub fn list_objects<'a>(
    world: &'a World,
    bucket: &'a BucketRow,
    prefix: &'a str,
    delimiter: &'a str,
    after: &str,
    is_wanted: impl Fn(&str) -> bool,
) -> impl Iterator<Item = Listed<'a>> {
    let seek = move |after: &str| {
        world.objects.under_after(&bucket.object_key(prefix), &bucket.object_key(after))
    };
    let mut objects = seek(after);
    std::iter::from_fn(move || {
        let object = objects.find(|object| is_wanted(object.name()))?;
        let name = object.name();
        let Some(cut) = name[prefix.len()..].find(delimiter).filter(|_| !delimiter.is_empty())
        else {
            return Some(Listed::Object(object));
        };
        let entry = Listed::Prefix(&name[..prefix.len() + cut + delimiter.len()]);
        objects = seek(entry.end().as_str().max(name));
        Some(entry)
    })
}
