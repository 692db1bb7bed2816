//! Sends the outbox to the storage server that `--storage-endpoint` names.

use std::time::Duration;

use anyhow::{Result, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Body, Client, StatusCode};
use serde_json::json;

use super::Engine;
use crate::api::names::project_of;
use crate::sim::platform::storage::{self, ExportRow};
use crate::sim::{Caller, Row, World};

const RETRY: Duration = Duration::from_millis(250);
const TIMEOUT: Duration = Duration::from_secs(5);

pub(super) async fn run(engine: Engine, endpoint: String) {
    let client = Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(TIMEOUT)
        .read_timeout(TIMEOUT)
        .build();
    let exporter = Exporter {
        engine: &engine,
        client: client.expect("the client has no TLS to set up"),
        endpoint: &endpoint,
    };
    let (mut changes, outage) = (engine.changes(), &engine.shared.storage_outage);
    loop {
        let world = engine.world();
        let failure = exporter.send_all(&world).await.err();
        match (&failure, outage.send_replace(failure.is_some())) {
            (Some(error), false) => tracing::warn!(
                "storage at {endpoint} is not taking output, which is kept and retried: {}",
                error.root_cause()
            ),
            (None, true) => tracing::info!("storage at {endpoint} is back and has all the output"),
            _ => {}
        }
        drop(world);
        if failure.is_some() {
            tokio::time::sleep(RETRY).await;
        } else if changes.changed().await.is_err() {
            return;
        }
    }
}

impl Engine {
    /// Waits for the other server to have what the world shows now, so that a client who sees a
    /// job as done can read its output there. During an outage, calls do not wait.
    pub async fn exported(&self) {
        let (mut outage, world) = (self.shared.storage_outage.subscribe(), self.world());
        let is_pending = |row: &ExportRow| self.world().exports.find(row.key()).is_some();
        while !*outage.borrow_and_update()
            && world.exports.under("").any(is_pending)
            && outage.changed().await.is_ok()
        {}
    }
}

struct Exporter<'a> {
    engine: &'a Engine,
    client: Client,
    endpoint: &'a str,
}

impl Exporter<'_> {
    /// In key order, which puts a stream's text before its end marker.
    async fn send_all(&self, world: &World) -> Result<()> {
        for row in world.exports.under("") {
            self.send(world, row).await?;
            let sent = row.clone();
            let acknowledged =
                self.engine.write(project_of(row.key()), Caller::default(), move |txn| {
                    storage::acknowledge(txn, &sent);
                    Ok(())
                });
            acknowledged.await?;
        }
        Ok(())
    }

    async fn send(&self, world: &World, row: &ExportRow) -> Result<()> {
        let Some((bucket, name)) = storage::split_uri(&row.uri) else { return Ok(()) };
        let endpoint = self.endpoint;
        let create_bucket = async || {
            let request = self
                .client
                .post(format!("{endpoint}/storage/v1/b"))
                .query(&[("project", project_of(row.key()))]);
            expect(
                request.json(&json!({"name": bucket})).send().await?.status(),
                StatusCode::CONFLICT,
            )
        };
        let Some(object) = world.object_at(&row.uri) else {
            if name.is_empty() {
                return create_bucket().await;
            }
            let url = format!(
                "{endpoint}/storage/v1/b/{bucket}/o/{}",
                utf8_percent_encode(name, NON_ALPHANUMERIC)
            );
            return expect(self.client.delete(url).send().await?.status(), StatusCode::NOT_FOUND);
        };
        let upload = async || -> Result<StatusCode> {
            let size = object.content.size();
            let body = Body::wrap_stream(self.engine.blobs().read(&object.content, 0, size).await?);
            let request = self
                .client
                .post(format!("{endpoint}/upload/storage/v1/b/{bucket}/o"))
                .query(&[("uploadType", "media"), ("name", name)]);
            Ok(request
                .header("content-type", object.content_type())
                .header("content-length", size)
                .body(body)
                .send()
                .await?
                .status())
        };
        // The server may have come back without its buckets.
        match upload().await? {
            StatusCode::NOT_FOUND => {
                create_bucket().await.and(expect(upload().await?, StatusCode::OK))
            }
            status => expect(status, StatusCode::OK),
        }
    }
}

fn expect(status: StatusCode, also_fine: StatusCode) -> Result<()> {
    ensure!(status.is_success() || status == also_fine, "it answered {status}");
    Ok(())
}
