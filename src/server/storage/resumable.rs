//! Resumable uploads. Their sessions live in memory: after a restart a client gets 404 and begins again.

use std::collections::VecDeque;
use std::future::ready;
use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_RANGE, LOCATION, RANGE};
use axum::response::{AppendHeaders, IntoResponse, Response};
use bytes::{Buf, Bytes};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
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

#[derive(Default)]
pub struct UploadSessions(Mutex<VecDeque<(String, Arc<Session>)>>);

struct Session {
    state: tokio::sync::Mutex<State>,
    /// While a chunk is arriving, the size of the upload without it.
    receiving_after: watch::Sender<Option<u64>>,
    /// Cancels the latest chunk. A client that has given up on one may leave its socket open.
    latest_chunk: Mutex<CancellationToken>,
}

enum State {
    Open(Box<Target>, BlobWriter),
    /// Kept for a client that missed the last reply and asks again.
    Done(Value),
    Gone,
}

/// A request's `Content-Range`.
struct Span<'a> {
    text: &'a str,
    /// Where the request's bytes start. A query of the status has none.
    first: Option<u64>,
    /// Whether the upload ends where this request's body does.
    is_open_ended: bool,
    total: Option<u64>,
}

pub fn open(call: &Call, bucket: &str, target: Target) -> Result<Response, Error> {
    let id = Uuid::new_v4().simple().to_string();
    let session = Session {
        state: State::Open(target.into(), call.server.engine.blobs().writer()?).into(),
        receiving_after: watch::Sender::default(),
        latest_chunk: Mutex::default(),
    };
    let location = format!(
        "{}/upload/storage/v1/b/{bucket}/o?uploadType=resumable&upload_id={id}",
        call.caller.origin()
    );
    let mut sessions = call.server.uploads.0.lock();
    sessions.truncate(MAX_SESSIONS - 1);
    sessions.push_front((id, session.into()));
    Ok([(LOCATION, location)].into_response())
}

pub async fn resume(call: &Call<'_>, verb: &str, body: Body) -> Result<Response, Error> {
    let unknown = || Code::NotFound.with("No such upload. Start it again.");
    let session = call.server.uploads.find(call.text("upload_id")).ok_or_else(unknown)?;
    if verb == "DELETE" {
        session.supersede();
        *session.state.lock().await = State::Gone;
        return Err(Code::Cancelled.with("The upload was cancelled.").into());
    }
    let span = Span::parse(header(&call.headers, CONTENT_RANGE).unwrap_or("bytes 0-*/*"))?;
    let chunk = span.first.map(|first| (first, session.supersede()));
    let mut state = tokio::select! {
        state = session.state.lock() => state,
        size = session.size_while_receiving(), if chunk.is_none() => return Ok(incomplete(call, size)),
    };
    if let State::Open(_, writer) = &mut *state {
        if let Some((first, superseded)) = chunk {
            let gap = || span.invalid(&format!("leaves a gap after byte {}", writer.size()));
            // A client that retries may send again what has already arrived.
            let repeated = writer.size().checked_sub(first).ok_or_else(gap)?;
            session.receiving_after.send_replace(Some(writer.size()));
            scopeguard::defer!(_ = session.receiving_after.send_replace(None));
            writer
                .append(failing_on(superseded, skip(repeated, request_chunks(call, body))))
                .await?;
        }
        if !span.is_complete_at(writer.size())? {
            return Ok(incomplete(call, writer.size()));
        }
    }
    let object = match std::mem::replace(&mut *state, State::Gone) {
        State::Open(target, writer) => object_json(call, &target.commit(call, writer).await?),
        State::Done(object) => object,
        State::Gone => return Err(unknown().into()),
    };
    let response = ok(&object);
    *state = State::Done(object);
    Ok(response)
}

impl UploadSessions {
    fn find(&self, id: &str) -> Option<Arc<Session>> {
        Some(self.0.lock().iter().find(|(own, _)| own == id)?.1.clone())
    }
}

impl Session {
    /// Cancels the chunk that is arriving, if any. The token is for the next one.
    fn supersede(&self) -> CancellationToken {
        let mut latest = self.latest_chunk.lock();
        std::mem::take(&mut *latest).cancel();
        latest.clone()
    }

    /// Waits until a chunk is arriving.
    async fn size_while_receiving(&self) -> u64 {
        let mut updates = self.receiving_after.subscribe();
        let size = updates.wait_for(Option::is_some).await;
        size.ok().and_then(|size| *size).expect("the session holds the sender")
    }
}

impl<'a> Span<'a> {
    fn parse(text: &'a str) -> Result<Self> {
        let mut span = Self { text, first: None, is_open_ended: false, total: None };
        let parts = text.trim_start_matches("bytes ").split_once('/');
        let (range, total) = parts.ok_or_else(|| span.invalid("has no total"))?;
        if total != "*" {
            span.total = Some(total.parse().map_err(|_| span.invalid("has a bad total"))?);
        }
        if let Some((first, last)) = range.split_once('-').filter(|(_, last)| *last != "-1") {
            span.first = Some(first.parse().map_err(|_| span.invalid("has a bad offset"))?);
            span.is_open_ended = last == "*";
        }
        Ok(span)
    }

    fn is_complete_at(&self, size: u64) -> Result<bool> {
        if !self.is_open_ended && self.total.is_some_and(|total| size > total) {
            return Err(self.invalid(&format!("is less than the {size} bytes received")));
        }
        Ok(self.is_open_ended || self.total == Some(size))
    }

    fn invalid(&self, cause: &str) -> Status {
        Status::invalid(format!("Content-Range '{}' {cause}.", self.text))
    }
}

fn skip(
    mut length: u64,
    chunks: impl Stream<Item = io::Result<Bytes>>,
) -> impl Stream<Item = io::Result<Bytes>> {
    chunks.map_ok(move |mut chunk| {
        let skipped = length.min(chunk.len() as u64);
        length -= skipped;
        chunk.advance(skipped as usize);
        chunk
    })
}

fn failing_on(
    superseded: CancellationToken,
    chunks: impl Stream<Item = io::Result<Bytes>>,
) -> impl Stream<Item = io::Result<Bytes>> {
    let failure =
        io::Error::new(io::ErrorKind::InvalidData, "a later request took over the upload");
    let until_superseded = chunks.take_until(superseded.clone().cancelled_owned());
    until_superseded
        .chain(stream::iter([Err(failure)]).filter(move |_| ready(superseded.is_cancelled())))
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
