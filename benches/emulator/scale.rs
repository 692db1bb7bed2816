//! How costs grow with the number of resources.

use std::time::Instant;

use dataproc_emulator::api::v1::*;
use serde_json::json;
use tempfile::TempDir;

use crate::client::{Call, REGION};
use crate::fixtures::{
    directory_with_jobs, durable, job, job_named, list_every_job, submit_call, time_to_reply,
    with_cluster,
};
use crate::process::{BINARY, Server};
use crate::{Figure, in_turns, report};

const LOCATION: &str = "projects/p/locations/us-central1";

async fn against_small(
    measure: &str,
    [large, small]: [&Server; 2],
    fewer: &str,
    call: Call,
    count: usize,
) {
    let [own, baseline] = in_turns(
        7,
        async || large.cpu_per_call(count, &call).await,
        async || small.cpu_per_call(count, &call).await,
    )
    .await;
    report(&format!("{measure}, 100,000 stored"), own, baseline, &format!("{fewer} stored"));
}

pub async fn jobs() {
    let servers = [
        with_cluster(Server::ephemeral(), json!({})).await,
        with_cluster(Server::ephemeral(), json!({})).await,
        with_cluster(Server::ephemeral(), json!({})).await,
    ];
    let [large, medium, small] = servers.each_ref();
    let empty = large.memory("VmRSS");
    for (server, count) in servers.iter().zip([100_000, 10_000, 100]) {
        server.send(&job_named("first")).await;
        server.cpu_per_call(count, &submit_call(job())).await;
    }
    let per_job = || Figure::Bytes((large.memory("VmRSS") - empty) / 100_000);
    list_every_job(large).await;
    report(
        "Memory for a finished job that every list has returned",
        per_job(),
        Figure::Bytes(2560),
        "the budget",
    );
    against_small(
        "Get a job",
        [large, medium],
        "10,000",
        Call::get(format!("{REGION}/jobs/first")),
        10_000,
    )
    .await;
    for (measure, query) in [
        ("A page of 100 jobs", ""),
        ("The same, by cluster and state", "&clusterName=c&jobStateMatcher=NON_ACTIVE"),
    ] {
        against_small(
            measure,
            [large, medium],
            "10,000",
            Call::get(format!("{REGION}/jobs?pageSize=100{query}")),
            1000,
        )
        .await;
    }
    let page = Call::get(format!("{REGION}/jobs?pageSize=100"));
    against_small("A page of 100 jobs", [large, small], "100", page, 1000).await;
    against_small("Submit a job", [large, medium], "10,000", submit_call(job()), 300).await;
    let full = Figure::Bytes(large.memory("VmRSS"));
    large.send(&Call::control(":reset", json!({}))).await;
    report(
        "Memory after a reset of those jobs",
        Figure::Bytes(large.idle_memory()),
        full,
        "before",
    );
}

pub async fn restart() {
    let [large, medium] =
        [directory_with_jobs(BINARY, 100_000).await, directory_with_jobs(BINARY, 10_000).await];
    let empty = TempDir::new().unwrap();
    let another_project = async |dir| {
        let started = Instant::now();
        let server = durable(dir);
        server.send(&Call::get("/v1/projects/q/regions/us-central1/clusters")).await;
        started.elapsed()
    };
    let [own, baseline] = in_turns(
        21,
        async || another_project(&large).await,
        async || another_project(&empty).await,
    )
    .await;
    report(
        "Start to first reply, 100,000 jobs in another project",
        own,
        baseline,
        "an empty directory",
    );
    let restart = async |dir| time_to_reply(|| durable(dir)).await;
    let [own, baseline] =
        in_turns(3, async || restart(&large).await, async || restart(&medium).await).await;
    report("Start to first reply of the project with 100,000 jobs", own, baseline, "10,000 jobs");
}

pub async fn drain() {
    let time_to_drain = async |count| {
        let group =
            json!({"nodeGroup": {"roles": ["DRIVER"], "nodeGroupConfig": {"numInstances": 4}}});
        let server =
            with_cluster(Server::ephemeral(), json!({"auxiliaryNodeGroups": [group]})).await;
        server.send(&Call::control("/clock:freeze", json!({}))).await;
        // Thousands of different sizes and durations, so that no shortcut for equal requests applies.
        let varied = |number: usize| {
            let mut job = job();
            job["driverSchedulingConfig"] =
                json!({"memoryMb": 512 + number * 7919 % 8000, "vcores": 1 + number % 3});
            job["labels"] = json!({"emulator-duration": format!("{}s", 30 + number * 31 % 90)});
            submit_call(job)
        };
        server.load(count, 1, varied).await;
        let time = server
            .load(1, 1, |_| Call::control("/clock:advance", json!({"duration": "30days"})))
            .await;
        assert_eq!(
            server.send(&Call::get(format!("{REGION}/jobs?jobStateMatcher=ACTIVE"))).await,
            "{}"
        );
        time
    };
    let [own, baseline] =
        in_turns(7, async || time_to_drain(10_000).await, async || time_to_drain(1000).await).await;
    report("Drain 10,000 queued drivers", own, baseline, "1,000");
}

pub async fn batches() {
    let batch = |team: &str| json!({"pysparkBatch": {"mainPythonFileUri": "gs://b/main.py"}, "labels": {"team": team}});
    let create = |id: &str, team: &str| {
        Call::post(format!("/v1/{LOCATION}/batches?batchId={id}"), batch(team))
    };
    let servers = [Server::ephemeral(), Server::ephemeral()];
    // The batches that the filter wants are the oldest, which is the worst case for a scan.
    for (server, count) in servers.iter().zip([100_000, 100]) {
        server.load(20, 1, |number| create(&format!("rare-{number}"), "rare")).await;
        server.cpu_per_call(count - 20, &create("", "common")).await;
    }
    let (name, filter) =
        (format!("{LOCATION}/batches/rare-7"), "state=SUCCEEDED AND labels.team=rare");
    for (measure, call, count) in [
        ("Get a batch, REST", Call::get(format!("/v1/{name}")), 10_000),
        (
            "Get a batch, gRPC",
            Call::grpc::<GetBatchRequest>("BatchController/GetBatch", json!({"name": name})),
            10_000,
        ),
        (
            "Filter batches, REST",
            Call::get(format!("/v1/{LOCATION}/batches?filter={}", filter.replace(' ', "+"))),
            3000,
        ),
        (
            "Filter batches, gRPC",
            Call::grpc::<ListBatchesRequest>(
                "BatchController/ListBatches",
                json!({"parent": LOCATION, "filter": filter}),
            ),
            3000,
        ),
        ("Create a batch, REST", create("", "common"), 200),
        (
            "Create a batch, gRPC",
            Call::grpc::<CreateBatchRequest>(
                "BatchController/CreateBatch",
                json!({"parent": LOCATION, "batch": batch("common")}),
            ),
            200,
        ),
    ] {
        let fewer = if measure.starts_with("Create") { "100 to 2,900" } else { "100" };
        against_small(measure, servers.each_ref(), fewer, call, count).await;
    }
}

pub async fn workflow() {
    let server = Server::ephemeral();
    let placement = json!({"managedCluster": {"clusterName": "wf"}});
    for (shape, depth) in [("a chain", 1), ("layers of 20", 20)] {
        let instantiate = |count: usize| {
            let step = |number: usize| {
                let before =
                    Vec::from_iter(number.checked_sub(depth).map(|before| format!("step{before}")));
                json!({"stepId": format!("step{number}"), "sparkJob": job()["sparkJob"], "prerequisiteStepIds": before})
            };
            let template =
                json!({"placement": placement, "jobs": (0..count).map(step).collect::<Vec<_>>()});
            Call::post(format!("{REGION}/workflowTemplates:instantiateInline"), template)
        };
        let cost = async |count| server.load(1, 1, |_| instantiate(count)).await;
        let [own, baseline] =
            in_turns(7, async || cost(1000).await, async || cost(100).await).await;
        report(&format!("A workflow of 1,000 steps in {shape}"), own, baseline, "100 steps");
    }
}

pub async fn controls() {
    let [crowded, alone] =
        [with_cluster(Server::ephemeral(), json!({})).await, Server::ephemeral()];
    crowded.cpu_per_call(100_000, &submit_call(job())).await;
    let reset = async |server: &Server| {
        let in_project = |number: usize, call: &str, body| {
            Call::post(format!("/v1/projects/q{number}/regions/us-central1/{call}"), body)
        };
        server
            .load(200, 1, |number| in_project(number, "clusters", json!({"clusterName": "c"})))
            .await;
        server
            .load(2000, 1, |number| in_project(number % 200, "jobs:submit", json!({"job": job()})))
            .await;
        server
            .load(200, 1, |number| {
                Call::post(format!("/_emulator/v1/projects/q{number}:reset"), json!({}))
            })
            .await
    };
    let [own, baseline] =
        in_turns(5, async || reset(&crowded).await, async || reset(&alone).await).await;
    report("Reset a small project, 100,000 jobs in another", own, baseline, "no other project");

    let yarn =
        json!({"scaleUpFactor": 1, "scaleDownFactor": 1, "gracefulDecommissionTimeout": "0s"});
    let policy = json!({"id": "policy", "basicAlgorithm": {"yarnConfig": yarn}, "workerConfig": {"maxInstances": 9}});
    alone.send(&Call::post(format!("{REGION}/autoscalingPolicies"), policy)).await;
    let idle = |number| json!({"clusterName": format!("c{number}"), "config": {"autoscalingConfig": {"policyUri": "policy"}}});
    alone.load(1000, 1, |number| Call::post(format!("{REGION}/clusters"), idle(number))).await;
    let advance = async |duration| {
        alone
            .load(1000, 1, |_| Call::control("/clock:advance", json!({"duration": duration})))
            .await
    };
    let [own, baseline] =
        in_turns(7, async || advance("30days").await, async || advance("1m").await).await;
    report("Advance 30 days over 1,000 idle, autoscaled clusters", own, baseline, "one minute");
}
