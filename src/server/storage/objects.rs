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
use crate::server::body::{ok, read_json};
use crate::sim::platform::storage::{self, Listed, ObjectRow};

pub fn get(call: &Call, bucket: &str, name: &str) -> Result<Response, Error> {
    Ok(ok(&object_json(
        call,
        Conditions::of(call, "")?.find(&call.server.engine.world(), bucket, name)?,
    )))
}

pub fn list(call: &Call, bucket: &str) -> Result<Response, Error> {
    let world = call.server.engine.world();
    let [prefix, delimiter, start, end, glob] =
        ["prefix", "delimiter", "startOffset", "endOffset", "matchGlob"].map(|it| call.text(it));
    let pager = Pager::new(
        call.number("maxResults")?.unwrap_or(0),
        1000,
        call.text("pageToken"),
        &[bucket, prefix, delimiter],
    )?;
    let glob = (!glob.is_empty()).then(|| compile_glob(glob)).transpose()?;
    let is_wanted = |name: &str| {
        name >= start
            && (end.is_empty() || name < end)
            && glob.as_ref().is_none_or(|it| it.is_match(name))
    };
    let after: String = pager.last_key()?.unwrap_or_default();
    let (entries, token) = pager.take(
        storage::list_objects(&world, world.bucket(bucket)?, prefix, delimiter, &after, is_wanted),
        Listed::end,
    );

    let with_placeholders = call.text("includeTrailingDelimiter").eq_ignore_ascii_case("true");
    let (mut items, mut prefixes) = (Vec::new(), Vec::new());
    for entry in entries {
        match entry {
            Listed::Object(object) => items.push(object_json(call, object)),
            Listed::Prefix(prefix) => {
                items.extend(
                    world
                        .object(bucket, prefix)
                        .ok()
                        .filter(|_| with_placeholders)
                        .map(|it| object_json(call, it)),
                );
                prefixes.push(prefix);
            }
        }
    }
    Ok(page("storage#objects", items, prefixes, token))
}

/// Cloud Storage lets `**` stand anywhere, and the library only as a whole segment.
fn compile_glob(glob: &str) -> Result<globset::GlobMatcher> {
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
    let (target, keeps) = ([bucket, name].map(str::to_owned), verb == "PATCH");
    let patched = call.write(bucket, move |txn| {
        let mut object = conditions.find(txn, &target[0], &target[1])?.clone();
        object.attributes =
            object_attributes(object.attributes.as_deref().filter(|_| keeps), &patch);
        object.patches += 1;
        txn.put(object.clone());
        Ok(object)
    });
    Ok(ok(&object_json(call, &patched.await?)))
}

pub async fn delete(call: &Call<'_>, bucket: &str, name: &str) -> Result<Response, Error> {
    let (target, conditions) = ([bucket, name].map(str::to_owned), Conditions::of(call, "")?);
    let deleted = call.write(bucket, move |txn| {
        let object = conditions.find(txn, &target[0], &target[1])?.clone();
        storage::delete_object(txn, &object);
        Ok(())
    });
    deleted.await?;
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
    let (source, target, is_move) =
        (from.map(str::to_owned), to.map(str::to_owned), how == "moveTo");
    let copied = call.write(to[0], move |txn| {
        let source: ObjectRow = on_source.find(txn, &source[0], &source[1])?.clone();
        on_target.check(txn.object(&target[0], &target[1]).ok())?;
        if is_move {
            storage::delete_object(txn, &source);
        }
        let mut inherited = source.attributes.as_deref().cloned().unwrap_or_default();
        if patch.get("metadata").is_some() {
            inherited.remove("metadata");
        }
        storage::put_object(
            txn,
            &target[0],
            &target[1],
            source.content,
            object_attributes(Some(&inherited), &patch),
        )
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
