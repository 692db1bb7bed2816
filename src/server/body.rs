//! JSON bodies, in and out.

use std::io::Read;

use axum::body::{Body, HttpBody};
use axum::http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde_json::Value;

use super::parts::header;
use crate::api::{Result, Status, json};
use crate::engine::off_the_workers_if;

pub const MAX_BODY: usize = 10 * 1024 * 1024;

/// Parsing one larger than this would keep an async worker from its other calls.
pub const LARGE_BODY: usize = 64 * 1024;

pub fn too_large() -> Status {
    Status::invalid(format!("Request payload size exceeds the limit: {MAX_BODY} bytes."))
}

pub async fn read(body: Body) -> Result<Bytes> {
    if body.size_hint().lower() > MAX_BODY as u64 {
        return Err(too_large());
    }
    axum::body::to_bytes(body, MAX_BODY).await.map_err(|_| too_large())
}

pub async fn read_json(headers: &HeaderMap, body: Body) -> Result<Value> {
    let bytes = read_plain(headers, body).await?;
    off_the_workers_if(bytes.len() > LARGE_BODY, || json::parse(&bytes))
}

/// Google's Java clients compress what they send.
pub async fn read_plain(headers: &HeaderMap, body: Body) -> Result<Bytes> {
    let bytes = read(body).await?;
    if header(headers, CONTENT_ENCODING) != Some("gzip") || bytes.is_empty() {
        return Ok(bytes);
    }
    let mut plain = Vec::new();
    match flate2::read::GzDecoder::new(&*bytes).take(MAX_BODY as u64 + 1).read_to_end(&mut plain) {
        Ok(0..=MAX_BODY) => Ok(plain.into()),
        Ok(_) => Err(too_large()),
        Err(error) => Err(Status::invalid(format!("The body is not valid gzip: {error}."))),
    }
}

pub fn json_response(http: u16, json: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Body::from(json.into()));
    *response.status_mut() =
        StatusCode::from_u16(http).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("application/json; charset=UTF-8"));
    response
}

pub fn ok(json: &Value) -> Response {
    json_response(200, json.to_string())
}

impl IntoResponse for Status {
    fn into_response(self) -> Response {
        let mut response = json_response(self.code.http(), json::error(&self).to_string());
        // For the request log.
        response.extensions_mut().insert(self);
        response
    }
}
