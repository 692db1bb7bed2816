//! How long one project's calls wait while another project is busy. These are wall times.

use std::cell::Cell;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;
use tempfile::TempDir;

use crate::client::{Call, Connection, REGION};
use crate::fixtures::{job, submit_call, with_cluster};
use crate::process::{BINARY, Server};
use crate::{Figure, report};

const BUSY: &str = "/v1/projects/busy/regions/us-central1";

pub async fn neighbours() {
    for (cpus, on) in [("0-1", "two CPUs"), ("0", "one CPU")] {
        for is_durable in [false, true] {
            let mut rounds = Vec::new();
            for _ in 0..5 {
                rounds.push(round(cpus, is_durable).await);
            }
            rounds.sort();
            let [wait, work] = rounds[2].map(Figure::Time);
            let mode = if is_durable { "durable" } else { "ephemeral" };
            report(
                &format!("Slowest call beside a busy project, {mode}, {on}"),
                wait,
                work,
                "the busy project's call",
            );
        }
    }
}

/// The slowest of one project's reads and writes, and the other's one long call.
async fn round(cpus: &str, is_durable: bool) -> [Duration; 2] {
    let dir = TempDir::new().unwrap();
    let storage = if is_durable {
        format!("--data-dir={}", dir.path().display())
    } else {
        "--ephemeral".into()
    };
    let server =
        Server::spawn(Command::new("taskset").args(["-c", cpus, BINARY, "--port=0", &storage]));
    let server = with_cluster(server, json!({})).await;
    let control =
        |verb, body| Call::post(format!("/_emulator/v1/projects/busy/clock:{verb}"), body);
    server.send(&control("freeze", json!({}))).await;
    server.send(&Call::post(format!("{BUSY}/clusters"), json!({"clusterName": "c"}))).await;
    let mut flaky = job();
    flaky["labels"] = json!({"emulator-duration": "10m", "emulator-outcome": "fail"});
    flaky["scheduling"] = json!({"maxFailuresTotal": 10});
    server
        .load(5000, 16, |_| Call::post(format!("{BUSY}/jobs:submit"), json!({"job": flaky})))
        .await;

    let is_over = Cell::new(false);
    let work = async {
        let started = Instant::now();
        server.send(&control("advance", json!({"duration": "2years"}))).await;
        is_over.set(true);
        started.elapsed()
    };
    let probe = async {
        let mut connection = Connection::open(&server.host, false).await;
        let calls = [submit_call(job()), Call::get(format!("{REGION}/clusters/c"))];
        let mut slowest = Duration::ZERO;
        for call in calls.iter().cycle().take_while(|_| !is_over.get()) {
            let started = Instant::now();
            connection.send(call).await;
            slowest = slowest.max(started.elapsed());
            // A client that never paused would take half of a single CPU from the busy project.
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        slowest
    };
    tokio::join!(probe, work).into()
}
