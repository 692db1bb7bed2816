//! What most scenarios begin with.

use std::process::Command;
use std::time::{Duration, Instant};

use dataproc_emulator::api::v1::{ListJobsRequest, SubmitJobRequest};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::client::{Call, REGION};
use crate::process::{BINARY, Server};

pub fn durable(dir: &TempDir) -> Server {
    durable_of(BINARY, dir)
}

pub fn durable_of(binary: &str, dir: &TempDir) -> Server {
    Server::of(binary, &["--data-dir", dir.path().to_str().unwrap()])
}

/// A data directory in which project `p` has `count` finished jobs.
pub async fn directory_with_jobs(binary: &str, count: usize) -> TempDir {
    let dir = TempDir::new().unwrap();
    let server = with_cluster(durable_of(binary, &dir), json!({})).await;
    server.load(count, 64, |_| submit_call(job())).await;
    dir
}

/// Pages through project `p`'s jobs, with and without a filter, over REST and gRPC.
pub async fn list_every_job(server: &Server) {
    for filter in ["", "status.state = NON_ACTIVE"] {
        let mut token = Some(String::new());
        while let Some(page) = token {
            let request = json!({"projectId": "p", "region": "us-central1", "pageSize": 1000, "pageToken": page, "filter": filter});
            server.send(&Call::grpc::<ListJobsRequest>("JobController/ListJobs", request)).await;
            let path = format!(
                "{REGION}/jobs?pageSize=1000&filter={}&pageToken={page}",
                filter.replace(' ', "+")
            );
            token = server.json(&Call::get(path)).await["nextPageToken"].as_str().map(Into::into);
        }
    }
}

/// How long `run -- true` takes.
pub fn time_to_run(binary: &str) -> Duration {
    let started = Instant::now();
    assert!(Command::new(binary).args(["run", "--", "true"]).status().unwrap().success());
    started.elapsed()
}

pub async fn with_cluster(server: Server, config: Value) -> Server {
    server
        .send(&Call::post(
            format!("{REGION}/clusters"),
            json!({"clusterName": "c", "config": config}),
        ))
        .await;
    server
}

pub fn job() -> Value {
    let jar = "file:///usr/lib/spark/examples/jars/spark-examples.jar";
    json!({"placement": {"clusterName": "c"}, "sparkJob": {"mainClass": "org.apache.spark.examples.SparkPi", "jarFileUris": [jar], "args": ["1000"]}})
}

pub fn submit_call(job: Value) -> Call {
    Call::post(format!("{REGION}/jobs:submit"), json!({"job": job}))
}

pub fn grpc_submit_call() -> Call {
    let request = json!({"projectId": "p", "region": "us-central1", "job": job()});
    Call::grpc::<SubmitJobRequest>("JobController/SubmitJob", request)
}

pub fn job_named(id: &str) -> Call {
    let mut job = job();
    job["reference"] = json!({"jobId": id});
    submit_call(job)
}

/// From before the process exists to the reply to a list of clusters.
pub async fn time_to_reply(start: impl FnOnce() -> Server) -> Duration {
    let started = Instant::now();
    let server = start();
    server.send(&Call::get(format!("{REGION}/clusters"))).await;
    started.elapsed()
}
