//! Every method, through each way of calling it. The tour is recorded in many projects, and then
//! replayed a step at a time in all of them, so that each step is timed on fresh state.

use std::collections::BTreeMap;
use std::time::Duration;

use dataproc_emulator::api::json;
use dataproc_emulator::server::methods::Method;

use serde_json::{Value, json};

use crate::client::{Call, Connection};
use crate::process::Server;
use crate::tour;

struct Step {
    method: String,
    rest: Call,
    grpc: Call,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Rest,
    Grpc,
    Proxy,
}

pub async fn every_method() {
    let small = record(100, json!({})).await;
    let large = record(10, json!({"workerConfig": {"numInstances": 1000}})).await;
    let columns = [
        replay(&small, Way::Rest).await,
        replay(&small, Way::Grpc).await,
        replay(&small, Way::Proxy).await,
        replay(&large, Way::Rest).await,
    ];
    let mut methods: Vec<_> = columns[0].keys().collect();
    methods.sort_by_key(|method| std::cmp::Reverse(columns[0][*method]));
    println!(
        "\n| Method | REST | gRPC | gRPC by proxy | REST, 1,000 workers |\n|---|--:|--:|--:|--:|"
    );
    for method in methods {
        let cells = columns.iter().map(|column| format!(" {}µs |", column[method].as_micros()));
        println!("| {method} |{}", cells.collect::<String>());
    }
}

/// With one seed and one time, every server gives the same names.
async fn start(projects: usize) -> Server {
    let server = Server::emulator(&["--ephemeral", "--seed=1"]);
    let time = json!({"time": "2030-01-01T00:00:00Z"});
    let freeze = |number| {
        Call::rest("POST", format!("/_emulator/v1/projects/p{number}/clock:freeze"), &time)
    };
    server.load(projects, 1, freeze).await;
    server
}

/// Each project's steps.
async fn record(projects: usize, config: Value) -> Vec<Vec<Step>> {
    let server = start(projects).await;
    let all = move || {
        let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
        let send = |verb: &str, path: &str, body: &Value| -> Value {
            let request =
                client.request(verb.parse().unwrap(), format!("http://{}{path}", server.host));
            request.json(body).send().unwrap().error_for_status().unwrap().json().unwrap()
        };
        let in_project = |number| {
            let mut calls = Vec::new();
            tour::take(&format!("p{number}"), &config, |verb, path, body| {
                calls.push(Call::rest(verb, path, &body));
                send(verb, path, &body)
            });
            let log =
                send("GET", &format!("/_emulator/v1/projects/p{number}/requests"), &json!({}));
            calls.into_iter().zip(log["requests"].as_array().unwrap()).map(step).collect()
        };
        (0..projects).map(in_project).collect()
    };
    tokio::task::spawn_blocking(all).await.unwrap()
}

fn step((rest, logged): (Call, &Value)) -> Step {
    let method = logged["method"].as_str().unwrap();
    let descriptor = Method::named(method).unwrap().descriptor().unwrap();
    let message = json::to_protobuf(&descriptor.input(), &logged["request"]).unwrap();
    let path = format!("{}/{method}", descriptor.parent_service().full_name());
    Step { method: method.into(), rest, grpc: Call::raw_grpc(&path, &message) }
}

/// The server's CPU time for each method, at its costliest step.
async fn replay(tours: &[Vec<Step>], way: Way) -> BTreeMap<String, Duration> {
    let server = start(tours.len()).await;
    let mut connection = match way {
        Way::Proxy => Connection::through_proxy(&server).await,
        _ => Connection::open(&server.host, way == Way::Grpc).await,
    };
    let mut costs = BTreeMap::<_, Duration>::new();
    for (position, first) in tours[0].iter().enumerate() {
        let mut samples = Vec::new();
        for Step { rest, grpc, .. } in tours.iter().map(|steps| &steps[position]) {
            let before = server.cpu_time();
            connection.send(if way == Way::Rest { rest } else { grpc }).await;
            samples.push(server.cpu_time() - before);
        }
        samples.sort();
        let cost = costs.entry(first.method.clone()).or_default();
        *cost = samples[samples.len() / 2].max(*cost);
    }
    costs
}
