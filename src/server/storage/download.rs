use std::ops::Range;

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::response::Response;

use super::wire::{Conditions, etag, hashes};
use super::{Call, Error};
use crate::api::{Code, Result};
use crate::server::parts;

pub async fn media(call: &Call<'_>, bucket: &str, name: &str) -> Result<Response, Error> {
    let object = Conditions::of(call, "")?.find(&call.bucket(bucket).await?, name)?;
    let digest = object.content.digest();
    let range = parts::header(&call.headers, header::RANGE)
        .and_then(|text| parse_range(text, digest.size))
        .transpose()?;
    let Range { start, end } = range.clone().unwrap_or(0..digest.size);
    let mut response = Response::new(Body::from_stream(
        call.server.engine.blobs().read(&object.content, start, end - start).await?,
    ));

    let (md5, crc32c) = hashes(digest);
    let encoding = object.attribute("contentEncoding");
    let headers = [
        ("content-type", Some(object.content_type().to_owned())),
        ("content-length", Some((end - start).to_string())),
        (
            "content-range",
            range.as_ref().map(|_| format!("bytes {start}-{}/{}", end - 1, digest.size)),
        ),
        ("content-encoding", encoding.map(Into::into)),
        ("etag", Some(etag(&object))),
        ("x-goog-generation", Some(object.generation.to_string())),
        ("x-goog-metageneration", Some(object.metageneration().to_string())),
        ("x-goog-hash", Some(format!("crc32c={crc32c},md5={md5}"))),
        ("x-goog-stored-content-encoding", Some(encoding.unwrap_or("identity").into())),
        ("x-goog-stored-content-length", Some(digest.size.to_string())),
        // An object shares its origin with the control API, so a browser must never run one.
        ("content-disposition", Some("attachment".into())),
        ("content-security-policy", Some("sandbox; default-src 'none'".into())),
        ("x-content-type-options", Some("nosniff".into())),
    ];
    let valid = |(name, value): (_, Option<String>)| {
        Some((HeaderName::from_static(name), HeaderValue::try_from(value?).ok()?))
    };
    response.headers_mut().extend(headers.into_iter().filter_map(valid));
    if range.is_some() {
        *response.status_mut() = StatusCode::PARTIAL_CONTENT;
    }
    Ok(response)
}

/// A range that does not parse is ignored, as HTTP says.
fn parse_range(text: &str, size: u64) -> Option<Result<Range<u64>>> {
    let range = match text.strip_prefix("bytes=")?.split_once('-')? {
        ("", last) => size.saturating_sub(last.parse().ok()?)..size,
        (first, "") => first.parse().ok()?..size,
        (first, last) => first.parse().ok()?..last.parse::<u64>().ok()?.saturating_add(1).min(size),
    };
    Some(if range.is_empty() {
        Err(Code::OutOfRange.with("The requested range cannot be satisfied."))
    } else {
        Ok(range)
    })
}
