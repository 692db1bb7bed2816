//! This build beside the one that `OTHER_BUILD` names, such as the last release.

use serde_json::json;

use crate::fixtures::{
    directory_with_jobs, durable_of, grpc_submit_call, job, list_every_job, submit_call,
    time_to_reply, time_to_run, with_cluster,
};
use crate::overhead::{get_calls, read_in_turns, server_to_read};
use crate::process::{BINARY, Server};
use crate::{Figure, in_turns, report};

const BASELINE: &str = "the other build";

pub async fn compare() {
    let Ok(other) = std::env::var("OTHER_BUILD") else { return };
    let start = async |binary| with_cluster(Server::of(binary, &["--ephemeral"]), json!({})).await;

    for (measure, call) in get_calls() {
        let [own, baseline] = read_in_turns(&call, async || server_to_read(&other).await).await;
        report(measure, own, baseline, BASELINE);
    }

    for (transport, call) in [("REST", submit_call(job())), ("gRPC", grpc_submit_call())] {
        let cost = async |binary| {
            let server = start(binary).await;
            server.cpu_per_call(3000, &call).await;
            server.cpu_per_call(6000, &call).await
        };
        let [own, baseline] =
            in_turns(7, async || cost(BINARY).await, async || cost(&other).await).await;
        report(&format!("Submit a job through to DONE, {transport}"), own, baseline, BASELINE);
    }

    let memory = async |binary| {
        let server = start(binary).await;
        let empty = server.memory("VmRSS");
        server.cpu_per_call(100_000, &submit_call(job())).await;
        list_every_job(&server).await;
        Figure::Bytes((server.memory("VmRSS") - empty) / 100_000)
    };
    let measure = "Memory for a finished job that every list has returned";
    report(measure, memory(BINARY).await, memory(&other).await, BASELINE);

    let own_dir = directory_with_jobs(BINARY, 100_000).await;
    let other_dir = directory_with_jobs(&other, 100_000).await;
    let restart = async |binary, dir| time_to_reply(|| durable_of(binary, dir)).await;
    let [own, baseline] = in_turns(
        5,
        async || restart(BINARY, &own_dir).await,
        async || restart(&other, &other_dir).await,
    )
    .await;
    report("Start to first reply of the project with 100,000 jobs", own, baseline, BASELINE);

    let [own, baseline] =
        in_turns(41, async || time_to_run(BINARY), async || time_to_run(&other)).await;
    report("`run -- true`", own, baseline, BASELINE);
}
