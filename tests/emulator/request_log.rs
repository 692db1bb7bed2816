//! What the request log and the emulator's own log say of each call.

use std::process::Stdio;

use crate::cli::stdout;
use crate::grpc::call_raw;
use crate::support::*;

/// Each call as `SERVICE METHOD STATUS`.
fn summaries(log: &Value) -> Vec<String> {
    let summary =
        |call: &Value| ["service", "method", "status"].map(|it| text(&call[it])).join(" ");
    items(&log["requests"]).iter().map(summary).collect()
}

/// What an emulator prints on stderr while `act` runs.
fn printed(flags: &[&str], act: impl FnOnce(&Emulator)) -> Vec<String> {
    let mut serve = command(&["serve", "--ephemeral", "--port=0"]);
    let mut emulator = Emulator::spawn(serve.args(flags).stderr(Stdio::piped()));
    let stderr = emulator.process.stderr.take().unwrap();
    act(&emulator);
    drop(emulator);
    std::io::read_to_string(stderr).unwrap().lines().map(Into::into).collect()
}

fn call_everything(emulator: &Emulator) {
    emulator.get("~/clusters").ok();
    emulator.get("~/clusters/two%0Alines");
    emulator.post("/storage/v1/b?project=p&access_token=hush", json!({"name": "bkt"})).ok();
    emulator.post("/token", json!({})).ok();
    emulator.get("/healthz").ok();
    emulator.get("~/clustres");
    emulator.get("@/batches/b/sparkApplications:search");
    call_raw(&emulator.url, "google.pubsub.v1.Publisher/Publish", Default::default()).unwrap_err();
    emulator.delete("/storage/v1/b/bkt").ok();
}

#[test]
fn all_adds_the_other_services_and_the_mistakes_in_their_order() {
    let emulator = Emulator::start();
    call_everything(&emulator);
    emulator.post("/storage/v1/b?project=other", json!({"name": "theirs"})).ok();
    emulator.get("/storage/v1/b/theirs/o").ok();
    let all = emulator.get("!/requests?all=true").ok();
    assert_eq!(
        summaries(&all),
        [
            "dataproc ListClusters OK",
            "dataproc GetCluster NOT_FOUND",
            "storage POST /storage/v1/b?project=p OK",
            "oauth2 POST /token OK",
            &format!("dataproc GET /v1/{REGION}/clustres NOT_FOUND"),
            &format!(
                "dataproc GET /v1/{LOCATION}/batches/b/sparkApplications:search UNIMPLEMENTED"
            ),
            "pubsub POST /google.pubsub.v1.Publisher/Publish UNIMPLEMENTED",
            "storage DELETE /storage/v1/b/bkt OK",
        ]
    );
    assert_eq!(summaries(&emulator.get("!/requests").ok()), summaries(&all)[..2]);
    let by_command =
        stdout(&mut command(&["requests", "--all", "--project=p", "--endpoint", &emulator.url]));
    assert_eq!(by_command.parse::<Value>().unwrap(), all);
    assert_eq!(summaries(&emulator.get("!/requests?all=true&method=DELETE*").ok()).len(), 1);
    emulator.get("!/requests?all=yes").invalid("'all'");

    emulator.post("!:reset", json!({})).ok();
    assert_eq!(emulator.get("!/requests?all=true").ok(), json!({"requests": []}));
    let theirs = summaries(&emulator.get("/_emulator/v1/projects/other/requests?all=true").ok());
    assert_eq!(theirs.len(), 4, "its own two, and the two that name no project: {theirs:?}");
}

#[test]
fn a_bad_token_is_logged_without_the_token() {
    let emulator = Emulator::with(&["--ephemeral", "--token=secret"]);
    send(emulator.request("GET", "~/clusters?access_token=hush").bearer_auth("hush"))
        .error("UNAUTHENTICATED");
    let log = send(emulator.request("GET", "!/requests?all=true").bearer_auth("secret")).ok();
    has(&log["requests"], json!([{"status": "UNAUTHENTICATED", "httpStatus": 401}]));
    assert!(!log.to_string().contains("hush"));
}

#[test]
fn a_body_that_does_not_parse_is_kept_as_it_was_sent() {
    let emulator = Emulator::start();
    let misspelt = json!({"clusterName": "c", "confg": {"workerConfig": {}}});
    emulator.post("~/clusters", misspelt.clone()).invalid("confg");
    send(emulator.request("POST", "~/clusters").body("{\"clusterName\": "))
        .error("INVALID_ARGUMENT");
    call_raw(&emulator.url, "ClusterController/GetCluster", b"\xff"[..].into()).unwrap_err();
    call_raw(&emulator.url, "ClusterController/GetCluster", vec![0; 11 << 20].into()).unwrap_err();
    has(
        &emulator.get("!/requests?all=true").ok()["requests"],
        json!([
            {"method": "CreateCluster", "request": misspelt},
            {"method": "CreateCluster", "request": "{\"clusterName\": "},
            {"method": "GetCluster", "request": "/w==", "status": "INVALID_ARGUMENT"},
            {"method": "GetCluster", "transport": "grpc"},
        ]),
    );
}

#[test]
fn a_call_has_the_warnings_of_its_operation() {
    let emulator = Emulator::start();
    let cluster = emulator
        .try_cluster("c", json!({"workerConfig": {"diskConfig": {"bootDiskSizeGb": 30}}}))
        .ok();
    let batch = emulator.post("@/batches", json!({"sparkBatch": {"mainClass": "Main"}})).ok();
    emulator.submit("j", json!({})).ok();
    let [cluster, batch] =
        [cluster, batch].map(|operation| operation["metadata"]["warnings"].clone());
    assert!(cluster.is_array() && batch.is_array());
    has(
        &emulator.get("!/requests").ok()["requests"],
        json!([{"warnings": cluster}, {"warnings": batch}, {"warnings": null}]),
    );
}

#[test]
fn verbose_prints_one_line_for_each_call() {
    let lines = printed(&["-v"], call_everything);
    let expected = [
        &format!("dataproc ListClusters {REGION}/clusters OK"),
        "two\\nlines NOT_FOUND",
        "storage POST /storage/v1/b?project=p OK",
        "oauth2 POST /token OK",
        "clustres NOT_FOUND",
        "sparkApplications:search UNIMPLEMENTED",
        "Publisher/Publish UNIMPLEMENTED",
        "storage DELETE /storage/v1/b/bkt OK",
    ];
    assert_eq!(lines.len(), expected.len(), "{lines:#?}");
    lines.iter().zip(expected).for_each(|(line, part)| contains(line, part));
}

#[test]
fn what_is_not_served_is_printed_even_without_verbose() {
    let lines = printed(&[], call_everything);
    assert_eq!(lines.len(), 3, "{lines:#?}");
    contains(&lines[0], "has no route for GET");
    lines[1..].iter().for_each(|line| contains(line, "does not implement"));
}
