//! Cloud Storage's JSON API, as far as Dataproc's users and their clients need it.

mod buckets;
mod download;
mod error;
mod multipart;
mod objects;
mod resumable;
mod upload;
mod wire;
mod xml;

use std::str::FromStr;

use axum::body::Body;
use axum::extract::Request;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use error::Error;
use percent_encoding::percent_decode_str;
pub use resumable::UploadSessions;
use serde_json::json;
pub use xml::{is_bucket, read_object};

use super::body::ok;
use super::parts::{query, verb};
use super::{Server, rest};
use crate::api::names::check_project;
use crate::api::{Result, Status, StringMap};
use crate::sim::Caller;
use crate::sim::platform::storage::{Bucket, BucketChange};

/// One request, apart from its path and body.
struct Call<'a> {
    server: &'a Server,
    caller: Caller,
    headers: HeaderMap,
    query: StringMap,
}

pub async fn answer(server: &Server, caller: Caller, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let call = Call { server, caller, headers: parts.headers, query: query(&parts.uri) };
    let verb = verb(&parts.method, &call.headers);
    route(&call, verb, parts.uri.path(), body).await.unwrap_or_else(IntoResponse::into_response)
}

async fn route(call: &Call<'_>, verb: &str, path: &str, body: Body) -> Result<Response, Error> {
    let decode = |segment| {
        percent_decode_str(segment)
            .decode_utf8()
            .map_err(|_| Status::invalid("The path is not UTF-8."))
    };
    let segments: Vec<_> = path.split('/').skip(1).map(decode).collect::<Result<_>>()?;
    let segments: Vec<&str> = segments.iter().map(AsRef::as_ref).collect();
    let (is_upload, segments) = match segments.strip_suffix(&[""]).unwrap_or(&segments) {
        ["upload", "storage", "v1", rest @ ..]
        | ["resumable", "upload", "storage", "v1", rest @ ..] => (true, rest),
        // Node leaves the prefix out when it is given STORAGE_EMULATOR_HOST.
        ["storage", "v1", rest @ ..] | ["download", "storage", "v1", rest @ ..] | rest => {
            (false, rest)
        }
    };
    let engine = &call.server.engine;
    let owner =
        segments.get(1).and_then(|bucket| engine.settings().seeded_buckets.project_of(bucket));
    if let Some(project) = owner
        .or(call.query.get("project").map(String::as_str))
        .filter(|it| check_project(it).is_ok())
    {
        // A project's first use plants its buckets.
        engine.world(project).await?;
    }
    match (verb, segments) {
        (_, ["b", _, "o"]) if is_upload && call.query.contains_key("upload_id") => {
            resumable::resume(call, verb, body).await
        }
        ("POST", ["b", bucket, "o"]) if is_upload => upload::begin(call, bucket, body).await,
        ("GET", ["b"]) => buckets::list(call),
        ("POST", ["b"]) => buckets::insert(call, body).await,
        ("GET", ["b", bucket]) => buckets::get(call, bucket),
        ("GET", ["b", bucket, "storageLayout"]) => buckets::layout(call, bucket),
        // No bucket has any of these, but clients list them before they delete one.
        ("GET", ["b", bucket, "managedFolders" | "anywhereCaches" | "notificationConfigs"]) => {
            Ok(engine.bucket_row(bucket).map(|_| ok(&json!({})))?)
        }
        ("PATCH" | "PUT", ["b", bucket]) => buckets::patch(call, bucket, body).await,
        ("DELETE", ["b", bucket]) => buckets::delete(call, bucket).await,
        ("GET", ["b", bucket, "o"]) => objects::list(call, bucket).await,
        ("POST", ["b", bucket, "o", name, "compose"]) => {
            upload::compose(call, bucket, name, body).await
        }
        (
            "POST",
            ["b", bucket, "o", name, how @ ("copyTo" | "rewriteTo"), "b", to_bucket, "o", to_name],
        ) => objects::copy(call, how, [bucket, name], [to_bucket, to_name], body).await,
        ("POST", ["b", bucket, "o", name, how @ "moveTo", "o", to_name]) => {
            objects::copy(call, how, [bucket, name], [bucket, to_name], body).await
        }
        ("GET" | "HEAD", ["b", bucket, "o", name @ ..]) if call.text("alt") == "media" => {
            download::media(call, bucket, &name.join("/")).await
        }
        ("GET" | "HEAD", ["b", bucket, "o", name @ ..]) => {
            objects::get(call, bucket, &name.join("/")).await
        }
        ("PATCH" | "PUT", ["b", bucket, "o", name @ ..]) => {
            objects::update(call, verb, bucket, &name.join("/"), body).await
        }
        ("DELETE", ["b", bucket, "o", name @ ..]) => {
            objects::delete(call, bucket, &name.join("/")).await
        }
        _ => Err(rest::no_route(verb, path).into()),
    }
}

impl Call<'_> {
    fn text(&self, parameter: &str) -> &str {
        self.query.get(parameter).map_or("", String::as_str)
    }

    fn number<T: FromStr>(&self, parameter: &str) -> Result<Option<T>> {
        let invalid = |text| {
            Status::invalid(format!(
                "Parameter '{parameter}' is '{text}', which is not a valid number."
            ))
        };
        self.query.get(parameter).map(|text| text.parse().map_err(|_| invalid(text))).transpose()
    }

    async fn bucket(&self, name: &str) -> Result<Bucket> {
        self.server.engine.bucket(name).await
    }

    async fn change<T: Send + 'static>(
        &self,
        bucket: &str,
        work: impl FnOnce(&mut BucketChange) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.server.engine.change_bucket(bucket, work).await
    }
}
