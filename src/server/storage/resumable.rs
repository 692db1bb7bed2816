//! Resumable uploads. Their sessions live in memory: after a restart a client gets 404 and begins again.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_RANGE, LOCATION, RANGE};
use axum::response::{AppendHeaders, IntoResponse, Response};
use bytes::Buf;
use futures_util::TryStreamExt;
use serde_json::Value;
use uuid::Uuid;

use super::upload::{Target, request_chunks};
use super::wire::object_json;
use super::{Call, Error};
use crate::api::{Code, Result, Status};
use crate::server::body::ok;
use crate::server::parts::header;
use crate::store::BlobWriter;

/// Beyond this, the oldest session is forgotten.
const MAX_SESSIONS: usize = 10_000;

type SharedSession = Arc<tokio::sync::Mutex<Session>>;

#[derive(Default)]
pub struct UploadSessions(Mutex<VecDeque<(String, SharedSession)>>);

enum Session {
    Open(Box<Target>, BlobWriter),
    /// Kept for a client that missed the last reply and asks again.
    Done(Value),
    Gone,
}

pub fn open(call: &Call, bucket: &str, target: Target) -> Result<Response, Error> {
    let (id, session) = (
        Uuid::new_v4().simple().to_string(),
        Session::Open(target.into(), call.server.engine.blobs().writer()?),
    );
    let location = format!(
        "{}/upload/storage/v1/b/{bucket}/o?uploadType=resumable&upload_id={id}",
        call.caller.origin()
    );
    let mut sessions = call.server.uploads.0.lock().unwrap_or_else(PoisonError::into_inner);
    sessions.truncate(MAX_SESSIONS - 1);
    sessions.push_front((id, Arc::new(session.into())));
    Ok([(LOCATION, location)].into_response())
}

pub async fn resume(call: &Call<'_>, verb: &str, body: Body) -> Result<Response, Error> {
    let unknown = || Code::NotFound.with("No such upload. Start it again.");
    let find = |sessions: &VecDeque<(String, SharedSession)>| {
        Some(sessions.iter().find(|(id, _)| id == call.text("upload_id"))?.1.clone())
    };
    let session = find(&call.server.uploads.0.lock().unwrap_or_else(PoisonError::into_inner))
        .ok_or_else(unknown)?;
    let mut session = session.lock().await;
    if verb == "DELETE" {
        *session = Session::Gone;
        return Err(Code::Cancelled.with("The upload was cancelled.").into());
    }
    if let Session::Open(_, writer) = &mut *session
        && !receive(call, writer, body).await?
    {
        return Ok(incomplete(call, writer.size()));
    }
    let object = match std::mem::replace(&mut *session, Session::Gone) {
        Session::Open(target, writer) => object_json(call, &target.commit(call, writer).await?),
        Session::Done(object) => object,
        Session::Gone => return Err(unknown().into()),
    };
    let response = ok(&object);
    *session = Session::Done(object);
    Ok(response)
}

/// Takes one chunk, and returns whether the upload is complete.
async fn receive(call: &Call<'_>, writer: &mut BlobWriter, body: Body) -> Result<bool, Error> {
    let text = header(&call.headers, CONTENT_RANGE).unwrap_or("bytes 0-*/*");
    let invalid = |cause: &str| Status::invalid(format!("Content-Range '{text}' {cause}."));
    let (span, total) =
        text.trim_start_matches("bytes ").split_once('/').ok_or_else(|| invalid("has no total"))?;
    let total = (total != "*")
        .then(|| total.parse::<u64>())
        .transpose()
        .map_err(|_| invalid("has a bad total"))?;
    if let Some((first, last)) = span.split_once('-').filter(|(_, last)| *last != "-1") {
        let first: u64 = first.parse().map_err(|_| invalid("has a bad offset"))?;
        // A client that retries may send again what has already arrived.
        let mut repeated = writer
            .size()
            .checked_sub(first)
            .ok_or_else(|| invalid(&format!("leaves a gap after byte {}", writer.size())))?;
        let fresh = request_chunks(call, body).map_ok(move |mut chunk| {
            let skipped = repeated.min(chunk.len() as u64);
            repeated -= skipped;
            chunk.advance(skipped as usize);
            chunk
        });
        writer.append(fresh).await?;
        if last == "*" {
            return Ok(true);
        }
    }
    match total {
        Some(total) if writer.size() > total => {
            Err(invalid(&format!("is less than the {} bytes received", writer.size())).into())
        }
        total => Ok(total == Some(writer.size())),
    }
}

fn incomplete(call: &Call, received: u64) -> Response {
    let range =
        AppendHeaders(received.checked_sub(1).map(|last| (RANGE, format!("bytes=0-{last}"))));
    // Go's client asks for this, because its HTTP library would follow a 308.
    if call.headers.contains_key("x-guploader-no-308") {
        return (range, [("x-http-status-code-override", "308")]).into_response();
    }
    (StatusCode::PERMANENT_REDIRECT, range).into_response()
}
