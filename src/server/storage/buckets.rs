use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::wire::{bucket_json, merge, require_object};
use super::{Call, Error};
use crate::api::paging::Pager;
use crate::api::{Result, Status};
use crate::server::body::{ok, read_json};
use crate::sim::Txn;
use crate::sim::platform::storage;

pub fn get(call: &Call, bucket: &str) -> Result<Response, Error> {
    Ok(ok(&bucket_json(call, call.server.engine.world().bucket(bucket)?)))
}

/// Every bucket has a flat namespace.
pub fn layout(call: &Call, bucket: &str) -> Result<Response, Error> {
    let json = bucket_json(call, call.server.engine.world().bucket(bucket)?);
    Ok(ok(
        &json!({"kind": "storage#storageLayout", "bucket": bucket, "location": json["location"], "locationType": json["locationType"]}),
    ))
}

pub fn list(call: &Call) -> Result<Response, Error> {
    let (world, collection) =
        (call.server.engine.world(), format!("projects/{}/buckets/", project(call)?));
    let prefix = [&collection, call.text("prefix")].concat();
    let pager = Pager::new(
        call.number("maxResults")?.unwrap_or(0),
        1000,
        call.text("pageToken"),
        &[&prefix],
    )?;
    let after = collection + &pager.last_key::<String>()?.unwrap_or_default();
    let (buckets, token) =
        pager.take(world.buckets.under_after(&prefix, &after), |bucket| bucket.name().to_owned());
    let items: Vec<_> = buckets.iter().map(|bucket| bucket_json(call, bucket)).collect();
    Ok(page("storage#buckets", items, Vec::new(), token))
}

/// Empty parts are left out.
pub fn page(kind: &str, items: Vec<Value>, prefixes: Vec<&str>, token: String) -> Response {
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
    let create = move |txn: &mut Txn| storage::create_bucket(txn, &name, attributes);
    Ok(ok(&bucket_json(
        call,
        &call.server.engine.write(project(call)?, call.caller.clone(), create).await?,
    )))
}

pub async fn patch(call: &Call<'_>, bucket: &str, body: Body) -> Result<Response, Error> {
    let (patch, name) = (require_object(read_json(&call.headers, body).await?)?, bucket.to_owned());
    let patched = call.write(bucket, move |txn| {
        let mut row = txn.bucket(&name)?.clone();
        let mut attributes = Value::Object(row.attributes);
        merge(&mut attributes, &patch);
        row.attributes = attributes.as_object().cloned().unwrap_or_default();
        txn.put(row.clone());
        Ok(row)
    });
    Ok(ok(&bucket_json(call, &patched.await?)))
}

pub async fn delete(call: &Call<'_>, bucket: &str) -> Result<Response, Error> {
    let name = bucket.to_owned();
    call.write(bucket, move |txn| storage::delete_bucket(txn, &name)).await?;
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
