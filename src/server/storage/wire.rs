//! Buckets and objects as the JSON API shows and takes them.

use std::sync::Arc;

use data_encoding::BASE64;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::Call;
use super::error::condition_not_met;
use crate::api::{Result, Status};
use crate::sim::kernel::{Digest, project_number};
use crate::sim::platform::storage::{Attributes, Bucket, BucketRow, Object, no_such_object};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const OBJECT_ATTRIBUTES: [&str; 10] = [
    "cacheControl",
    "contentDisposition",
    "contentEncoding",
    "contentLanguage",
    "contentType",
    "customTime",
    "eventBasedHold",
    "metadata",
    "storageClass",
    "temporaryHold",
];

pub fn bucket_json(call: &Call, bucket: &BucketRow) -> Value {
    let mut json = json!({
        "location": "US",
        "locationType": "multi-region",
        "storageClass": "STANDARD",
        "iamConfiguration": {"uniformBucketLevelAccess": {"enabled": false}, "publicAccessPrevention": "inherited"},
    });
    merge(&mut json, &bucket.attributes.clone().into());
    let fixed = json!({
        "kind": "storage#bucket",
        "id": bucket.name,
        "name": bucket.name,
        "selfLink": format!("{}/storage/v1/b/{}", call.caller.origin(), bucket.name),
        "projectNumber": project_number(&bucket.project).to_string(),
        "location": json["location"].as_str().map(str::to_uppercase),
        "metageneration": "1",
        "etag": "CAE=",
        "timeCreated": bucket.created,
        "updated": bucket.created,
    });
    merge(&mut json, &fixed);
    json
}

pub fn object_json(call: &Call, object: &Object) -> Value {
    let (bucket, name, generation, digest) =
        (object.bucket(), object.name(), object.generation, object.content.digest());
    let (origin, path) = (
        call.caller.origin(),
        format!("storage/v1/b/{bucket}/o/{}", utf8_percent_encode(name, ESCAPED)),
    );
    let (md5, crc32c) = hashes(digest);
    let mut json = json!({
        "kind": "storage#object",
        "id": format!("{bucket}/{name}/{generation}"),
        "selfLink": format!("{origin}/{path}"),
        "mediaLink": format!("{origin}/download/{path}?generation={generation}&alt=media"),
        "name": name,
        "bucket": bucket,
        "generation": generation.to_string(),
        "metageneration": object.metageneration().to_string(),
        "contentType": object.content_type(),
        "storageClass": "STANDARD",
        "size": digest.size.to_string(),
        "md5Hash": md5,
        "crc32c": crc32c,
        "etag": etag(object),
        "timeCreated": object.updated,
        "updated": object.updated,
    });
    if let Some(attributes) = &object.attributes {
        merge(&mut json, &(**attributes).clone().into());
    }
    json
}

pub fn etag(object: &Object) -> String {
    BASE64.encode(
        &[object.generation.to_le_bytes(), object.metageneration().to_le_bytes()].concat()[..12],
    )
}

pub fn hashes(digest: Digest) -> (String, String) {
    (BASE64.encode(&digest.md5), BASE64.encode(&digest.crc32c.to_be_bytes()))
}

/// The fields of an object that its writer chooses, after `patch`.
pub fn object_attributes(current: Option<&Attributes>, patch: &Value) -> Option<Arc<Attributes>> {
    let mut attributes = Value::Object(current.cloned().unwrap_or_default());
    let writable =
        OBJECT_ATTRIBUTES.iter().filter_map(|key| Some((key.to_string(), patch.get(key)?.clone())));
    merge(&mut attributes, &writable.collect());
    attributes.as_object().filter(|map| !map.is_empty()).cloned().map(Arc::new)
}

/// JSON merge patch, which is what the API's PATCH means: a null removes its field.
pub fn merge(target: &mut Value, patch: &Value) {
    let Some(fields) = patch.as_object() else { return *target = patch.clone() };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, value) in fields {
        match (value, target.as_object_mut()) {
            (Value::Null, Some(object)) => _ = object.remove(key),
            _ => merge(&mut target[key], value),
        }
    }
}

pub fn require_object(body: Value) -> Result<Value> {
    if body.is_object() {
        Ok(body)
    } else {
        Err(Status::invalid("The body must be a JSON object."))
    }
}

/// What a request demands of an object's present version.
#[derive(Clone, Copy, Default)]
pub struct Conditions {
    /// Which version is meant. Only the live one exists, since there is no versioning.
    pub generation: Option<i64>,
    pub generation_match: Option<i64>,
    pub generation_not_match: Option<i64>,
    pub metageneration_match: Option<i64>,
    pub metageneration_not_match: Option<i64>,
}

impl Conditions {
    /// `role` is `Source` for the source of a copy, and otherwise empty.
    pub fn of(call: &Call, role: &str) -> Result<Self> {
        let number = |name: &str| call.number(&format!("if{role}{name}"));
        Ok(Self {
            generation: call.number(if role.is_empty() {
                "generation"
            } else {
                "sourceGeneration"
            })?,
            generation_match: number("GenerationMatch")?,
            generation_not_match: number("GenerationNotMatch")?,
            metageneration_match: number("MetagenerationMatch")?,
            metageneration_not_match: number("MetagenerationNotMatch")?,
        })
    }

    /// Generation 0 stands for an object that does not exist.
    pub fn check(&self, object: Option<&Object>) -> Result<()> {
        let (generation, metageneration) =
            object.map_or((0, 0), |it| (it.generation, it.metageneration()));
        let holds = self.generation_match.is_none_or(|wanted| wanted == generation)
            && self.metageneration_match.is_none_or(|wanted| wanted == metageneration)
            && self.generation_not_match != Some(generation)
            && self.metageneration_not_match != Some(metageneration);
        if holds { Ok(()) } else { Err(condition_not_met()) }
    }

    pub fn find(&self, bucket: &Bucket, name: &str) -> Result<Object> {
        let object = bucket.object(name)?;
        if self.generation.is_some_and(|wanted| wanted != 0 && wanted != object.generation) {
            return Err(no_such_object(&bucket.row.name, name));
        }
        self.check(Some(&object)).map(|()| object)
    }
}
