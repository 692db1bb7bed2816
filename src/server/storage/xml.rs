//! The one call of the XML API that is served: `GET /BUCKET/NAME`, which is how Go's client reads.

use axum::extract::Request;
use axum::http::Method;
use axum::response::{IntoResponse, Response};

use super::{Call, route};
use crate::server::Server;
use crate::server::parts::{header, query};
use crate::sim::Caller;

const CONDITIONS: [(&str, &str); 2] = [
    ("x-goog-if-generation-match", "ifGenerationMatch"),
    ("x-goog-if-metageneration-match", "ifMetagenerationMatch"),
];

/// `None` unless the request reads from a known bucket, so that any other path is still unknown.
pub async fn read_object(server: &Server, caller: Caller, request: Request) -> Option<Response> {
    let (parts, body) = request.into_parts();
    let (bucket, name) = parts.uri.path().strip_prefix('/')?.split_once('/')?;
    let is_known = server.engine.bucket_row(bucket).is_ok()
        || server.engine.settings().seeded_buckets.project_of(bucket).is_some();
    if !is_known || name.is_empty() || !matches!(parts.method, Method::GET | Method::HEAD) {
        return None;
    }
    let mut query = query(&parts.uri);
    query.insert("alt".into(), "media".into());
    query.extend(CONDITIONS.iter().filter_map(|(name, parameter)| {
        Some(((*parameter).into(), header(&parts.headers, *name)?.into()))
    }));
    let path = format!("/b/{bucket}/o/{}", name.replace('/', "%2F"));
    let call = Call { server, caller, headers: parts.headers, query };
    Some(route(&call, "GET", &path, body).await.into_response())
}
