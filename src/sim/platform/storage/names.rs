//! The names of buckets and objects.

use crate::api::names::Location;
use crate::api::{Code, Result, Status};
use crate::sim::kernel::{project_number, stable_hash};

/// The bucket and the object name in `gs://BUCKET/NAME`.
pub fn split_uri(uri: &str) -> Option<(&str, &str)> {
    let path = uri.strip_prefix("gs://")?;
    Some(path.split_once('/').unwrap_or((path, "")))
}

/// Whether an object could have this URI.
pub fn is_valid_uri(uri: &str) -> bool {
    split_uri(uri).is_some_and(|(bucket, name)| {
        check_bucket_name(bucket).and(check_object_name(name)).is_ok()
    })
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

pub fn no_such_bucket() -> Status {
    Code::NotFound.with("The specified bucket does not exist.")
}

pub fn no_such_object(bucket: &str, name: &str) -> Status {
    Code::NotFound.with(format!("No such object: {bucket}/{name}"))
}

/// The `staging` or `temp` bucket that Dataproc shares among a project's workloads in a region.
pub fn managed_bucket(purpose: &str, Location { project, region }: Location) -> String {
    let suffix = stable_hash(&format!("{purpose}/{project}/{region}")) as u32;
    format!("dataproc-{purpose}-{region}-{}-{suffix:08x}", project_number(project))
}

pub fn is_no_such_object(error: &Status) -> bool {
    error.message.starts_with("No such object: ")
}
