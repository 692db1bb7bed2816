//! Writing an object's bytes: in one request, or from other objects.

use std::io;

use axum::body::Body;
use axum::http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use axum::response::Response;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::wire::{Conditions, hashes, object_attributes, object_json, require_object};
use super::{Call, Error, multipart, resumable};
use crate::api::{Result, Status, json};
use crate::server::body::{ok, read_json};
use crate::server::parts::header;
use crate::sim::platform::storage::{self, BucketChange, Content, Object};
use crate::store::BlobWriter;

const MAX_COMPOSED: usize = 32;

/// An object whose bytes are still to come.
#[derive(Clone)]
pub struct Target {
    bucket: String,
    name: String,
    metadata: Value,
    conditions: Conditions,
    /// Objects of the same bucket that go as this one comes.
    replaces: Vec<String>,
}

pub async fn begin(call: &Call<'_>, bucket: &str, body: Body) -> Result<Response, Error> {
    let content_type = header(&call.headers, CONTENT_TYPE);
    let (target, chunks) = match call.text("uploadType") {
        "resumable" => {
            let metadata = read_json(&call.headers, body).await?;
            let target = Target::new(
                call,
                bucket,
                call.text("name"),
                metadata,
                header(&call.headers, "x-upload-content-type"),
            )
            .await?;
            return resumable::open(call, bucket, target);
        }
        "multipart" => {
            let upload =
                multipart::read(content_type.unwrap_or_default(), request_chunks(call, body))
                    .await?;
            let metadata = json::parse(&upload.metadata)?;
            (
                Target::new(
                    call,
                    bucket,
                    call.text("name"),
                    metadata,
                    upload.content_type.as_deref(),
                )
                .await?,
                upload.content,
            )
        }
        _ => {
            let metadata = json!({"contentEncoding": call.query.get("contentEncoding")});
            (
                Target::new(call, bucket, call.text("name"), metadata, content_type).await?,
                request_chunks(call, body),
            )
        }
    };
    let mut writer = call.server.engine.blobs().writer()?;
    writer.append(chunks).await?;
    Ok(ok(&object_json(call, &target.commit(call, writer).await?)))
}

pub fn request_chunks(call: &Call, body: Body) -> BoxStream<'static, io::Result<Bytes>> {
    // Storing such a body as it comes would store the compressed bytes as the object.
    if header(&call.headers, CONTENT_ENCODING) == Some("gzip")
        && !call.query.contains_key("contentEncoding")
    {
        let refusal = io::Error::new(
            io::ErrorKind::InvalidData,
            "the emulator does not take uploads that are gzipped in transit",
        );
        return futures_util::stream::iter([Err(refusal)]).boxed();
    }
    body.into_data_stream()
        .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
        .boxed()
}

pub async fn compose(
    call: &Call<'_>,
    bucket: &str,
    name: &str,
    body: Body,
) -> Result<Response, Error> {
    let request = require_object(read_json(&call.headers, body).await?)?;
    let sources = request["sourceObjects"]
        .as_array()
        .filter(|sources| (1..=MAX_COMPOSED).contains(&sources.len()));
    let sources = sources.ok_or_else(|| {
        Status::invalid(format!("Composing takes 1 to {MAX_COMPOSED} source objects."))
    })?;
    let mut destination = request["destination"].as_object().cloned().unwrap_or_default();
    // gcloud sends those of the first source.
    destination.retain(|field, _| field != "md5Hash" && field != "crc32c");
    let mut target = Target::new(call, bucket, name, destination.into(), None).await?;

    let (bucket, blobs) = (call.bucket(bucket).await?, call.server.engine.blobs());
    let mut writer = blobs.writer()?;
    for source in sources {
        let number = |value: &Value| value.as_i64().or_else(|| value.as_str()?.parse().ok());
        let generation_match = number(&source["objectPreconditions"]["ifGenerationMatch"]);
        let conditions = Conditions {
            generation: number(&source["generation"]),
            generation_match,
            ..Default::default()
        };
        let source = conditions.find(&bucket, source["name"].as_str().unwrap_or_default())?;
        if request["deleteSourceObjects"] == true {
            target.replaces.push(source.name().into());
        }
        writer.append(blobs.read_all(&source.content).await?).await?;
    }
    Ok(ok(&object_json(call, &target.commit(call, writer).await?)))
}

impl Target {
    /// Refuses what it can before any bytes are read. The name may be in the URL or in `metadata`.
    async fn new(
        call: &Call<'_>,
        bucket: &str,
        name: &str,
        metadata: Value,
        content_type: Option<&str>,
    ) -> Result<Self> {
        let mut metadata = require_object(metadata)?;
        let name =
            if name.is_empty() { metadata["name"].as_str().unwrap_or_default() } else { name }
                .to_owned();
        storage::check_object_name(&name)?;
        let conditions = Conditions::of(call, "")?;
        conditions.check(call.bucket(bucket).await?.find(&name).as_ref())?;
        if metadata["contentType"].is_null() {
            metadata["contentType"] = content_type.into();
        }
        Ok(Self { bucket: bucket.into(), name, metadata, conditions, replaces: Vec::new() })
    }

    pub async fn commit(&self, call: &Call<'_>, writer: BlobWriter) -> Result<Object> {
        self.check_hashes(call, &writer)?;
        let Self { name, metadata, conditions, replaces, .. } = self.clone();
        let content = Content::Blob(writer.finish());
        let store = move |change: &mut BucketChange| {
            conditions.check(change.bucket.find(&name).as_ref())?;
            replaces.iter().for_each(|source| change.delete(source));
            Ok(change.put(&name, content, object_attributes(None, &metadata)))
        };
        call.change(&self.bucket, store).await
    }

    fn check_hashes(&self, call: &Call, writer: &BlobWriter) -> Result<()> {
        let (md5, crc32c) = hashes(writer.digest());
        let in_header = |key| {
            header(&call.headers, "x-goog-hash")?
                .split(',')
                .find_map(|it| it.trim().strip_prefix(key))
        };
        for (title, field, key, actual) in
            [("MD5 hash", "md5Hash", "md5=", md5), ("CRC32C", "crc32c", "crc32c=", crc32c)]
        {
            if let Some(given) = self.metadata[field]
                .as_str()
                .or_else(|| in_header(key))
                .filter(|given| *given != actual)
            {
                return Err(Status::invalid(format!(
                    "Provided {title} \"{given}\" doesn't match calculated {title} \"{actual}\"."
                )));
            }
        }
        Ok(())
    }
}
