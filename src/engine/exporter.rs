//! Sends the outbox to the storage server that `--storage-endpoint` names. Each bucket has a task
//! of its own, so one that the server refuses holds up no other.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Body, Client, StatusCode};
use serde_json::json;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::Engine;
use super::outbox::{Export, Pending};
use crate::api::Code;
use crate::sim::platform::storage::{Object, split_uri};

const TIMEOUT: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

#[derive(Clone)]
struct Exporter {
    engine: Engine,
    client: Client,
    endpoint: Arc<str>,
}

enum Failure {
    /// The server did not answer, so nothing else is worth trying now.
    Outage(anyhow::Error),
    Refused(StatusCode),
}

pub(super) fn start(engine: &Engine) {
    let Some(endpoint) = engine.settings().storage_endpoint.as_deref() else { return };
    let client = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    let client = client
        .connect_timeout(TIMEOUT)
        .read_timeout(TIMEOUT)
        .build()
        .expect("the client has no TLS to set up");
    tokio::spawn(
        Exporter { engine: engine.clone(), client, endpoint: endpoint.into() }.supervise(),
    );
}

impl Exporter {
    /// Keeps one task running for each bucket that has entries.
    async fn supervise(self) {
        let outbox = &self.engine.0.outbox;
        let mut added = outbox.added.subscribe();
        let mut tasks = JoinSet::new();
        let mut busy = BTreeSet::new();
        loop {
            for bucket in outbox.buckets().into_iter().filter(|bucket| busy.insert(bucket.clone()))
            {
                tasks.spawn(self.clone().drain(bucket));
            }
            tokio::select! {
                Some(Ok(bucket)) = tasks.join_next() => drop(busy.remove(&bucket)),
                _ = added.changed() => {}
            }
        }
    }

    /// New entries go at once, and those that have failed after a pause. Returns the bucket once it has none.
    async fn drain(self, bucket: Arc<str>) -> Arc<str> {
        let (outbox, endpoint) = (&self.engine.0.outbox, &self.endpoint);
        let mut added = outbox.added.subscribe();
        let mut pause = Duration::ZERO;
        while let Some(pending) = Some(outbox.pending(&bucket)).filter(|it| !it.is_empty()) {
            let Some(failure) = self.send_all(&bucket, pending).await else { continue };
            if pause.is_zero() {
                tracing::warn!(
                    "storage at {endpoint} is not taking output for gs://{bucket}, which is kept and retried: {failure}"
                );
            }
            // An outage can end at any moment, but a refusal seldom does.
            let is_refused =
                matches!(failure, Failure::Refused(status) if status.is_client_error());
            pause = if is_refused {
                (2 * pause).clamp(FIRST_RETRY, LONGEST_RETRY)
            } else {
                FIRST_RETRY
            };
            let retry = Instant::now() + pause;
            while tokio::time::timeout_at(retry, added.changed()).await.is_ok()
                && Instant::now() < retry
            {
                let mut new = outbox.pending(&bucket);
                new.retain(|it| !it.has_failed);
                self.send_all(&bucket, new).await;
            }
        }
        if !pause.is_zero() {
            tracing::info!(
                "storage at {endpoint} is back and has all the output for gs://{bucket}"
            );
        }
        bucket
    }

    /// Returns the last failure.
    async fn send_all(&self, bucket: &str, pending: Vec<Pending>) -> Option<Failure> {
        let mut failure = None;
        let mut failed_folder = None;
        for entry in pending {
            let uri = entry.export.uri.clone();
            let folder = uri.trim_end_matches(|c| c != '/');
            // An output's end marker must not arrive without its text.
            let is_held_back = matches!(failure, Some(Failure::Outage(_)))
                || failed_folder.as_deref() == Some(folder)
                    && matches!(failure, Some(Failure::Refused(status)) if status.is_server_error());
            let mut is_done = false;
            if !is_held_back {
                match self.send_and_forget(&entry).await {
                    Ok(()) => is_done = true,
                    Err(cause) => {
                        failure = Some(cause);
                        failed_folder = Some(folder.to_owned());
                    }
                }
            }
            self.engine.0.outbox.settle(bucket, &entry, is_done);
        }
        failure
    }

    async fn send_and_forget(&self, entry: &Pending) -> Result<(), Failure> {
        self.send(&entry.export).await?;
        let removals: Vec<_> = entry.removals().collect();
        // If the records stay, the next start only sends it once more.
        _ = self
            .engine
            .blocking(|engine| engine.0.store.commit(&[], removals.into_iter()).map(drop))
            .await;
        Ok(())
    }

    async fn send(&self, export: &Export) -> Result<(), Failure> {
        let Some((bucket, name)) = split_uri(&export.uri) else { return Ok(()) };
        if name.is_empty() {
            return self.create_bucket(&export.project, bucket).await;
        }
        // The files of a project that cannot be loaded are not there, but they have not been deleted.
        self.engine.world(&export.project).await?;
        let object = match self.engine.object_at(&export.uri).await {
            Ok(object) => object,
            Err(error) if error.code == Code::NotFound => return self.delete(bucket, name).await,
            Err(error) => return Err(Failure::from(error)),
        };
        match self.upload(&object).await {
            // The server may have come back without its buckets.
            Err(Failure::Refused(StatusCode::NOT_FOUND)) => {
                self.create_bucket(&export.project, bucket).await?;
                self.upload(&object).await
            }
            outcome => outcome,
        }
    }

    async fn create_bucket(&self, project: &str, bucket: &str) -> Result<(), Failure> {
        let request = self
            .client
            .post(format!("{}/storage/v1/b", self.endpoint))
            .query(&[("project", project)]);
        let status = request.json(&json!({"name": bucket})).send().await?.status();
        // Nothing is lost by giving up on one that has been reset away.
        expect(status, status == StatusCode::CONFLICT || self.engine.bucket_row(bucket).is_err())
    }

    /// An object that the server would not take in the first place may not be one that it can delete.
    async fn delete(&self, bucket: &str, name: &str) -> Result<(), Failure> {
        let url = format!(
            "{}/storage/v1/b/{bucket}/o/{}",
            self.endpoint,
            utf8_percent_encode(name, NON_ALPHANUMERIC)
        );
        let status = self.client.delete(url).send().await?.status();
        expect(status, status.is_client_error() && status != StatusCode::TOO_MANY_REQUESTS)
    }

    async fn upload(&self, object: &Object) -> Result<(), Failure> {
        let body = Body::wrap_stream(self.engine.blobs().read_all(&object.content).await?);
        let request = self
            .client
            .post(format!("{}/upload/storage/v1/b/{}/o", self.endpoint, object.bucket()))
            .query(&[("uploadType", "media"), ("name", object.name())])
            .header("content-type", object.content_type())
            .header("content-length", object.content.size());
        expect(request.body(body).send().await?.status(), false)
    }
}

fn expect(status: StatusCode, is_fine_anyway: bool) -> Result<(), Failure> {
    if status.is_success() || is_fine_anyway { Ok(()) } else { Err(Failure::Refused(status)) }
}

impl<E: std::error::Error + Send + Sync + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Outage(error.into())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Outage(error) => write!(f, "{}", error.root_cause()),
            Self::Refused(status) => write!(f, "it answered {status}"),
        }
    }
}
