//! Objects' metadata: everything but moving their bytes.

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::buckets::page;
use super::wire::{Conditions, object_attributes, object_json, require_object};
use super::{Call, Error};
use crate::api::paging::Pager;
use crate::api::{Result, Status};
use crate::engine::off_the_workers;
use crate::server::body::{ok, read_json};
use crate::sim::platform::storage::{self, Bucket, Listed, ListingQuery};

/// That of an object's name. The matcher for a far longer glob would not compile.
const MAX_GLOB_BYTES: usize = 1024;

pub async fn get(call: &Call<'_>, bucket: &str, name: &str) -> Result<Response, Error> {
    Ok(ok(&object_json(call, &Conditions::of(call, "")?.find(&call.bucket(bucket).await?, name)?)))
}

pub async fn list(call: &Call<'_>, bucket: &str) -> Result<Response, Error> {
    let bucket = call.bucket(bucket).await?;
    Ok(off_the_workers(|| list_page(call, &bucket))?)
}

fn list_page(call: &Call, bucket: &Bucket) -> Result<Response> {
    let [prefix, delimiter, start, end, glob] =
        ["prefix", "delimiter", "startOffset", "endOffset", "matchGlob"].map(|it| call.text(it));
    let pager = Pager::new(
        call.number("maxResults")?.unwrap_or(0),
        1000,
        call.text("pageToken"),
        &[&bucket.row.name, prefix, delimiter],
    )?;
    let glob = (!glob.is_empty()).then(|| compile_glob(glob)).transpose()?;
    let is_wanted = |name: &str| glob.as_ref().is_none_or(|it| it.is_match(name));
    let query = ListingQuery { prefix, delimiter, start, end };
    let (entries, token) =
        pager.take(bucket.list(query, pager.last_key()?, is_wanted), Listed::resume);

    let with_placeholders = call.text("includeTrailingDelimiter").eq_ignore_ascii_case("true");
    let (mut items, mut prefixes) = (Vec::new(), Vec::new());
    for entry in entries {
        match entry {
            Listed::Object(object) => items.push(object_json(call, &object)),
            Listed::Prefix(prefix) => {
                let placeholder = with_placeholders.then(|| bucket.find(&prefix)).flatten();
                items.extend(placeholder.map(|it| object_json(call, &it)));
                prefixes.push(prefix);
            }
        }
    }
    Ok(page("storage#objects", items, prefixes, token))
}

/// Cloud Storage lets `**` stand anywhere, and the library only as a whole segment.
fn compile_glob(glob: &str) -> Result<globset::GlobMatcher> {
    if glob.len() > MAX_GLOB_BYTES {
        return Err(Status::invalid(format!("matchGlob is longer than {MAX_GLOB_BYTES} bytes.")));
    }
    let spelled_out =
        glob.replace("**/", "\0").replace("**", "*{,/**/*}").replace('\0', "{,*/,*/**/}");
    let built = globset::GlobBuilder::new(&spelled_out)
        .literal_separator(true)
        .empty_alternates(true)
        .build();
    Ok(built
        .map_err(|error| Status::invalid(format!("Invalid matchGlob '{glob}': {}", error.kind())))?
        .compile_matcher())
}

/// PUT drops the fields that it does not give, and PATCH keeps them.
pub async fn update(
    call: &Call<'_>,
    verb: &str,
    bucket: &str,
    name: &str,
    body: Body,
) -> Result<Response, Error> {
    let (patch, conditions) =
        (require_object(read_json(&call.headers, body).await?)?, Conditions::of(call, "")?);
    let (name, keeps) = (name.to_owned(), verb == "PATCH");
    let patched = call.change(bucket, move |change| {
        let object = conditions.find(&change.bucket, &name)?;
        let attributes = object_attributes(object.attributes.as_deref().filter(|_| keeps), &patch);
        Ok(change.patch(object, attributes))
    });
    Ok(ok(&object_json(call, &patched.await?)))
}

pub async fn delete(call: &Call<'_>, bucket: &str, name: &str) -> Result<Response, Error> {
    let (name, conditions) = (name.to_owned(), Conditions::of(call, "")?);
    call.change(bucket, move |change| {
        conditions.find(&change.bucket, &name).map(|_| change.delete(&name))
    })
    .await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

/// `copyTo`, `rewriteTo` and `moveTo`. The new object shares its source's content.
pub async fn copy(
    call: &Call<'_>,
    how: &str,
    from: [&str; 2],
    to: [&str; 2],
    body: Body,
) -> Result<Response, Error> {
    let patch = require_object(read_json(&call.headers, body).await?)?;
    storage::check_object_name(to[1])?;
    let (on_source, on_target) = (Conditions::of(call, "Source")?, Conditions::of(call, "")?);
    let [source_name, name] = [from[1], to[1]].map(str::to_owned);
    let is_move = how == "moveTo";
    // Within one bucket the source is read under its lock, so a move cannot lose a newer version.
    let other_bucket = if from[0] == to[0] { None } else { Some(call.bucket(from[0]).await?) };
    let copied = call.change(to[0], move |change| {
        let source =
            on_source.find(other_bucket.as_ref().unwrap_or(&change.bucket), &source_name)?;
        on_target.check(change.bucket.find(&name).as_ref())?;
        if is_move {
            change.delete(&source_name);
        }
        let mut inherited = source.attributes.as_deref().cloned().unwrap_or_default();
        if patch.get("metadata").is_some() {
            inherited.remove("metadata");
        }
        Ok(change.put(&name, source.content, object_attributes(Some(&inherited), &patch)))
    });
    let object = object_json(call, &copied.await?);
    let size = &object["size"];
    Ok(ok(&match how {
        "rewriteTo" => {
            json!({"kind": "storage#rewriteResponse", "totalBytesRewritten": size, "objectSize": size, "done": true, "resource": object})
        }
        _ => object,
    }))
}
