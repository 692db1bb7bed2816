//! What the emulator costs over a bare server.

use std::time::Duration;

use dataproc_emulator::api::v1::*;
use serde_json::json;
use tempfile::TempDir;

use crate::client::{Call, REGION};
use crate::fixtures::{
    durable, grpc_submit_call, job, submit_call, time_to_reply, time_to_run, with_cluster,
};
use crate::process::{BINARY, Server};
use crate::{Figure, in_turns, report};

pub async fn start() {
    let (mut bare, _files) = Server::bare_command(b"{}", b"");
    let used = TempDir::new().unwrap();
    with_cluster(durable(&used), json!({})).await;
    type Start<'a> = &'a dyn Fn(&TempDir) -> Server;
    let ways: [(&str, Start); 3] = [
        ("ephemeral", &|_| Server::ephemeral()),
        ("new data directory", &durable),
        ("existing data directory", &|_| durable(&used)),
    ];
    for (way, start) in ways {
        let own = async || {
            let fresh = TempDir::new().unwrap();
            time_to_reply(|| start(&fresh)).await
        };
        let [own, baseline] =
            in_turns(41, own, async || time_to_reply(|| Server::spawn(&mut bare)).await).await;
        report(&format!("Start to first reply, {way}"), own, baseline, "bare axum");
    }
    let serve = async || time_to_reply(Server::ephemeral).await;
    let [own, baseline] = in_turns(41, async || time_to_run(BINARY), serve).await;
    report("`run -- true`", own, baseline, "start to first reply, ephemeral");
    let [own, baseline] = [durable(&used), Server::spawn(&mut bare)];
    for server in [&own, &baseline] {
        server.send(&Call::get(format!("{REGION}/clusters"))).await;
    }
    report(
        "Idle memory",
        Figure::Bytes(own.idle_memory()),
        Figure::Bytes(baseline.idle_memory()),
        "bare axum",
    );
    let mut held = job();
    held["labels"] = json!({"emulator-duration": "forever"});
    own.send(&submit_call(held)).await;
    std::thread::sleep(Duration::from_millis(100));
    let (before, period) = (own.cpu_time(), Duration::from_secs(5));
    std::thread::sleep(period);
    report(
        "Idle CPU, with a job running",
        Figure::Time(own.cpu_time() - before),
        Figure::Time(period),
        "the time that passed",
    );
}

/// Against a bare server that sends the same bytes.
pub async fn get() {
    let [(_, rest), (_, grpc)] = get_calls();
    let first = server_to_read(BINARY).await;
    let (json, protobuf) = (first.send(&rest).await, first.send(&grpc).await);
    let baselines = ["bare axum, same bytes", "bare tonic, same bytes"];
    for ((measure, call), baseline_is) in get_calls().into_iter().zip(baselines) {
        let [own, baseline] = read_in_turns(&call, async || Server::bare(&json, &protobuf)).await;
        report(measure, own, baseline, baseline_is);
    }
}

pub fn get_calls() -> [(&'static str, Call); 2] {
    let request = json!({"projectId": "p", "region": "us-central1", "clusterName": "c"});
    [
        ("Get a cluster, REST", Call::get(format!("{REGION}/clusters/c?alt=json"))),
        (
            "Get a cluster, gRPC",
            Call::grpc::<GetClusterRequest>("ClusterController/GetCluster", request),
        ),
    ]
}

pub async fn server_to_read(binary: &str) -> Server {
    let config = json!({"endpointConfig": {"enableHttpPortAccess": true}});
    with_cluster(Server::of(binary, &["--ephemeral"]), config).await
}

/// One process can be a tenth faster than the next, so each round has new ones.
pub async fn read_in_turns(call: &Call, start_baseline: impl AsyncFn() -> Server) -> [Figure; 2] {
    let cost = async |server: Server| {
        // Enough to fill the request log.
        server.cpu_per_call(10_000, call).await;
        server.cpu_per_call(10_000, call).await
    };
    let own = async || cost(server_to_read(BINARY).await).await;
    in_turns(31, own, async || cost(start_baseline().await).await).await
}

pub async fn submit() {
    let (dir, call) = (TempDir::new().unwrap(), submit_call(job()));
    let [ephemeral, durable] = [
        with_cluster(Server::ephemeral(), json!({})).await,
        with_cluster(durable(&dir), json!({})).await,
    ];
    let grpc = grpc_submit_call();
    let bare = Server::bare(&ephemeral.send(&call).await, &ephemeral.send(&grpc).await);
    for (transport, call, read) in [("REST", &call, &Call::get(REGION)), ("gRPC", &grpc, &grpc)] {
        let [own, baseline] = in_turns(
            5,
            async || ephemeral.cpu_per_call(3000, call).await,
            async || bare.cpu_per_call(3000, read).await,
        )
        .await;
        report(
            &format!("Submit a job through to DONE, {transport}"),
            own,
            baseline,
            "a bare reply of the same bytes",
        );
    }
    let load = async |server: &Server| server.load(3000, 64, |_| call.clone()).await;
    let [own, baseline] =
        in_turns(5, async || load(&durable).await, async || load(&ephemeral).await).await;
    report("The same, durable, 64 clients", own, baseline, "ephemeral");
}
