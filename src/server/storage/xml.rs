//! The one call of the XML API that is served: `GET /BUCKET/NAME`, which is how Go's client reads.

use axum::extract::Request;
use axum::http::Method;
use axum::response::{IntoResponse, Response};

use super::{Call, route};
use crate::api::Result;
use crate::server::parts::{header, query};
use crate::server::{Server, rest};
use crate::sim::Caller;

const CONDITIONS: [(&str, &str); 2] = [
    ("x-goog-if-generation-match", "ifGenerationMatch"),
    ("x-goog-if-metageneration-match", "ifMetagenerationMatch"),
];

/// Only these are served at the root, so that any other path is still unknown.
pub fn is_bucket(server: &Server, name: &str) -> bool {
    server.engine.bucket_row(name).is_ok()
        || server.engine.settings().seeded_buckets.project_of(name).is_some()
}

pub async fn read_object(server: &Server, caller: Caller, request: Request) -> Result<Response> {
    let (parts, body) = request.into_parts();
    let is_read = matches!(parts.method, Method::GET | Method::HEAD);
    let object =
        parts.uri.path()[1..].split_once('/').filter(|(_, name)| is_read && !name.is_empty());
    let (bucket, name) = object.ok_or_else(|| rest::no_route(&parts.method, parts.uri.path()))?;
    let mut query = query(&parts.uri);
    query.insert("alt".into(), "media".into());
    query.extend(CONDITIONS.iter().filter_map(|(name, parameter)| {
        Some(((*parameter).into(), header(&parts.headers, *name)?.into()))
    }));
    let path = format!("/b/{bucket}/o/{}", name.replace('/', "%2F"));
    let call = Call { server, caller, headers: parts.headers, query };
    Ok(route(&call, "GET", &path, body).await.into_response())
}
