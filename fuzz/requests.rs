//! Sends a series of HTTP requests to a fresh emulator in this process. A line of `---` ends a
//! request, whose first line is `VERB PATH|Header: value|…` and whose other lines are its body.
//! In a path, `~` stands for a region, `@` for a location and `!` for the control API.

#![no_main]

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use dataproc_emulator::engine::Engine;
use dataproc_emulator::server::{Options, Server};
use dataproc_emulator::sim::settings::Settings;
use dataproc_emulator::store::Store;

libfuzzer_sys::fuzz_target!(|script: &str| play(script));

#[tokio::main(worker_threads = 1)]
async fn play(script: &str) {
    let (store, settings) =
        (Store::open(None).await.unwrap(), Settings { random_seed: Some(1), ..Default::default() });
    let (secrets, engine) =
        (store.secrets.clone(), Engine::start(settings, Default::default(), store).await.unwrap());
    let server = Arc::new(Server::new(secrets, engine.clone(), None, Options::default()));
    for request in script.split("\n---\n").filter_map(request) {
        // A rule can delay a call, or fail it with any status.
        let answer =
            tokio::time::timeout(Duration::from_millis(100), server.clone().answer(request));
        if let Ok(Ok(response)) = answer.await {
            assert!(
                !response.status().is_server_error() || script.contains("rules"),
                "{response:?}"
            );
        }
    }
    engine.stop().await;
}

fn request(text: &str) -> Option<Request> {
    let (head, body) = text.split_once('\n').unwrap_or((text, ""));
    let mut fields = head.split('|');
    let (verb, path) = fields.next()?.split_once(' ')?;
    let path = path
        .replace(' ', "+")
        .replace('"', "%22")
        .replace('~', "/v1/projects/p/regions/us-central1")
        .replace('@', "/v1/projects/p/locations/us-central1")
        .replace('!', "/_emulator/v1/projects/p");
    let headers = fields.filter_map(|field| field.split_once(": "));
    let request = headers.fold(Request::builder(), |it, (name, value)| it.header(name, value));
    request.method(verb).uri(path).body(Body::from(body.to_owned())).ok()
}
