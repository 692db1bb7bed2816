use std::sync::Arc;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::wire::{bucket_json, merge, require_object};
use super::{Call, Error};
use crate::api::paging::Pager;
use crate::api::{Result, Status};
use crate::server::body::{ok, read_json};
use crate::sim::platform::storage::BucketChange;

pub fn get(call: &Call, bucket: &str) -> Result<Response, Error> {
    Ok(ok(&bucket_json(call, &call.server.engine.bucket_row(bucket)?)))
}

/// Every bucket has a flat namespace.
pub fn layout(call: &Call, bucket: &str) -> Result<Response, Error> {
    let json = bucket_json(call, &call.server.engine.bucket_row(bucket)?);
    Ok(ok(
        &json!({"kind": "storage#storageLayout", "bucket": bucket, "location": json["location"], "locationType": json["locationType"]}),
    ))
}

pub fn list(call: &Call) -> Result<Response, Error> {
    let (project, prefix) = (project(call)?, call.text("prefix"));
    let pager = Pager::new(
        call.number("maxResults")?.unwrap_or(0),
        1000,
        call.text("pageToken"),
        &[project, prefix],
    )?;
    let after: Arc<str> = pager.last_key()?.unwrap_or_default();
    let wanted = call
        .server
        .engine
        .buckets_of(project)
        .into_iter()
        .filter(|it| it.name.starts_with(prefix) && it.name > after);
    let (buckets, token) = pager.take(wanted, |bucket| bucket.name.clone());
    let items: Vec<_> = buckets.iter().map(|bucket| bucket_json(call, bucket)).collect();
    Ok(page("storage#buckets", items, Vec::new(), token))
}

/// Empty parts are left out.
pub fn page(kind: &str, items: Vec<Value>, prefixes: Vec<String>, token: String) -> Response {
    let mut page = json!({"kind": kind});
    let parts = [
        ("items", items.into()),
        ("prefixes", prefixes.into()),
        ("nextPageToken", Value::from(token)),
    ];
    for (name, part) in parts.into_iter().filter(|(_, part)| *part != json!([]) && part != "") {
        page[name] = part;
    }
    ok(&page)
}

pub async fn insert(call: &Call<'_>, body: Body) -> Result<Response, Error> {
    let given = require_object(read_json(&call.headers, body).await?)?;
    let name = given["name"].as_str().unwrap_or_default().to_owned();
    let attributes = given.as_object().cloned().unwrap_or_default();
    Ok(ok(&bucket_json(
        call,
        &call.server.engine.create_bucket(project(call)?, &name, attributes).await?,
    )))
}

pub async fn patch(call: &Call<'_>, bucket: &str, body: Body) -> Result<Response, Error> {
    let patch = require_object(read_json(&call.headers, body).await?)?;
    let patched = call.change(bucket, move |change| {
        let row = &mut change.bucket.row;
        let mut attributes = Value::Object(std::mem::take(&mut row.attributes));
        merge(&mut attributes, &patch);
        row.attributes = attributes.as_object().cloned().unwrap_or_default();
        Ok(row.clone())
    });
    Ok(ok(&bucket_json(call, &patched.await?)))
}

pub async fn delete(call: &Call<'_>, bucket: &str) -> Result<Response, Error> {
    call.change(bucket, BucketChange::delete_bucket).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

/// Python's client sends `<none>` when it has an emulator and no project.
fn project<'a>(call: &'a Call) -> Result<&'a str> {
    match call.text("project") {
        "" => Err(Status::invalid("Required parameter: project")),
        "<none>" => Ok("none"),
        project => Ok(project),
    }
}
