use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::api::names::{Location, last_segment, project_of};
use crate::api::{Code, Result, Status, Time};
use crate::sim::{Index, Row, Txn, World, project_number, stable_hash};

#[derive(Clone, Serialize, Deserialize)]
pub struct BucketRow {
    /// `projects/PROJECT/buckets/NAME`
    key: Arc<str>,
    pub created: Time,
    /// The JSON API's fields as the caller gave them. None changes how the bucket behaves.
    pub attributes: Map<String, Value>,
    /// Whether no caller created it, and workloads of several projects use it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_shared: bool,
}

impl BucketRow {
    pub fn name(&self) -> &str {
        last_segment(&self.key)
    }

    pub fn project(&self) -> &str {
        project_of(&self.key)
    }

    pub fn object_key(&self, name: &str) -> String {
        [&self.key, "/", name].concat()
    }
}

impl Row for BucketRow {
    fn key(&self) -> &Arc<str> {
        &self.key
    }

    fn reindex(index: &mut Index, old: Option<&Self>, new: Option<&Self>) {
        if let Some(old) = old {
            index.storage.bucket_keys.remove(old.name());
        }
        if let Some(new) = new {
            index.storage.bucket_keys.insert(new.name().into(), new.key.clone());
        }
    }
}

impl World {
    pub fn find_bucket(&self, name: &str) -> Option<&BucketRow> {
        self.buckets.find(self.index.storage.bucket_keys.get(name)?)
    }

    pub fn bucket(&self, name: &str) -> Result<&BucketRow> {
        self.find_bucket(name)
            .ok_or_else(|| Code::NotFound.with("The specified bucket does not exist."))
    }
}

pub fn check_bucket_name(name: &str) -> Result<()> {
    let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'.');
    if (3..=222).contains(&name.len()) && name.bytes().all(allowed) {
        return Ok(());
    }
    Err(Status::invalid(format!(
        r"Storage Bucket name '{name}' must match pattern '[a-z0-9\-_.]{{3,222}}'"
    )))
}

pub fn create_bucket(
    txn: &mut Txn,
    name: &str,
    attributes: Map<String, Value>,
) -> Result<BucketRow> {
    check_bucket_name(name)?;
    match txn.find_bucket(name) {
        None => Ok(insert(txn, name, attributes)),
        Some(bucket) if bucket.project() == txn.project() => Err(Code::AlreadyExists.with(
            "Your previous request to create the named bucket succeeded and you already own it.",
        )),
        Some(bucket) => Err(Code::AlreadyExists.with(format!(
            "The requested bucket name is not available. It belongs to project '{}'.",
            bucket.project()
        ))),
    }
}

/// A bucket that a workload writes to is presumed to exist, so it appears on first use.
pub fn ensure_bucket(txn: &mut Txn, name: &str) {
    match txn.find_bucket(name) {
        None => drop(insert(txn, name, Map::new())),
        Some(it) if !it.is_shared && it.attributes.is_empty() && it.project() != txn.project() => {
            txn.put(BucketRow { is_shared: true, ..it.clone() })
        }
        Some(_) => {}
    }
}

fn insert(txn: &mut Txn, name: &str, attributes: Map<String, Value>) -> BucketRow {
    super::exports::note(txn, name, "");
    let key = format!("projects/{}/buckets/{name}", txn.project()).into();
    let bucket = BucketRow { key, created: txn.now(), attributes, is_shared: false };
    txn.put(bucket.clone());
    bucket
}

pub fn delete_bucket(txn: &mut Txn, name: &str) -> Result<()> {
    let bucket = txn.bucket(name)?;
    if txn.objects.under(&bucket.object_key("")).next().is_some() {
        return Err(Code::Aborted.with("The bucket you tried to delete is not empty."));
    }
    txn.delete_row::<BucketRow>(&bucket.key.clone());
    Ok(())
}

/// The `staging` or `temp` bucket that Dataproc shares among a project's workloads in a region.
pub fn managed_bucket(purpose: &str, Location { project, region }: Location) -> String {
    let suffix = stable_hash(&format!("{purpose}/{project}/{region}")) as u32;
    format!("dataproc-{purpose}-{region}-{}-{suffix:08x}", project_number(project))
}
