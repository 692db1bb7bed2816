//! A project is the unit of isolation: of state, of time, of faults and of latency.

use std::collections::BTreeSet;
use std::io::{ErrorKind, Write};
use std::sync::mpsc::{self, Receiver};

use axum::http::{StatusCode, Uri};
use tempfile::TempDir;

use crate::durability::{crash, start_in};
use crate::support::*;
use crate::{batches, storage};

#[test]
fn parallel_clients_in_their_own_projects_never_meet() {
    let emulator = Emulator::start();
    let client = |number: u32| {
        let (control, batches) = (
            format!("/_emulator/v1/projects/p{number}"),
            format!("projects/p{number}/locations/us-central1/batches"),
        );
        for _ in 0..3 {
            emulator.post(&format!("{control}/clock:freeze"), json!({"time": START})).ok();
            let rules = json!([{"duration": format!("{number}m")}, {"match": {"method": "GetBatch"}, "times": 1, "error": "ABORTED", "message": control}]);
            emulator.post(&format!("{control}/rules"), rules).ok();
            emulator
                .post(&format!("{batches}?batchId=same"), json!({"sparkBatch": {"mainClass": "M"}}))
                .ok();
            assert_eq!(emulator.get(&format!("{batches}/same")).error("ABORTED"), control);
            assert_eq!(emulator.get(&format!("{batches}/same")).ok()["state"], "RUNNING");
            emulator.post(&format!("{control}/clock:advance"), json!({"duration": "1h"})).ok();
            assert_eq!(
                emulator.get(&format!("{batches}/same")).ok()["stateTime"],
                format!("2030-01-01T00:{number:02}:00Z")
            );
            assert_eq!(
                items(&emulator.get(&format!("{control}/requests")).ok()["requests"]).len(),
                4
            );
            emulator.post(&format!("{control}:reset"), json!({})).ok();
        }
    };
    std::thread::scope(|scope| {
        (1..=32).for_each(|number| drop(scope.spawn(move || client(number))))
    });
}

#[test]
fn a_restore_and_a_reset_spare_a_staging_bucket_that_another_project_uses() {
    let emulator = Emulator::start();
    let config = json!({"configBucket": "staging", "tempBucket": "only-q"});
    let cluster = json!({"clusterName": "c", "config": config});
    emulator.post("projects/q/regions/us-central1/clusters", cluster).ok();
    let snapshot = emulator.get("/_emulator/v1/projects/q/snapshot").ok();
    emulator.create_cluster("c", json!({"configBucket": "staging"}));
    let job = emulator.submit("j", json!({})).ok();
    emulator.put("/_emulator/v1/projects/q/snapshot", snapshot).ok();
    emulator.post("/_emulator/v1/projects/q:reset", json!({})).ok();
    contains(&emulator.output(&job["driverOutputResourceUri"]), "exited with code 0");
    assert_eq!(emulator.get("/storage/v1/b/only-q").http, 404);
}

fn submit_in(emulator: &Emulator, project: &str, extra: Value) -> Value {
    let path = format!("projects/{project}/regions/us-central1/jobs:submit");
    emulator.post(&path, json!({"job": spark_job("j", extra)})).ok()
}

fn create_cluster_in(emulator: &Emulator, project: &str, config: Value) {
    let path = format!("projects/{project}/regions/us-central1/clusters");
    emulator.finished(emulator.post(&path, json!({"clusterName": "c", "config": config})));
}

#[test]
fn a_restore_does_not_roll_back_another_projects_output_in_its_bucket() {
    for is_created in [false, true] {
        let emulator = Emulator::start();
        if is_created {
            emulator.post("/storage/v1/b?project=p", json!({"name": "staging"})).ok();
        }
        for project in ["p", "q"] {
            create_cluster_in(&emulator, project, json!({"configBucket": "staging"}));
        }
        let job = submit_in(&emulator, "q", lasting("forever"));
        let snapshot = emulator.get("!/snapshot").ok();
        emulator
            .post("/_emulator/v1/projects/q/jobs/j:finish", json!({"output": "the result"}))
            .ok();
        emulator.put("!/snapshot", snapshot).ok();
        contains(&emulator.output(&job["driverOutputResourceUri"]), "the result");
    }
}

#[test]
fn projects_frozen_at_one_instant_all_show_in_one_history_server() {
    // The same seed gives each project the same random numbers.
    let emulator = Emulator::with(&["--ephemeral", "--seed", "1"]);
    let software =
        |key: &str| json!({"softwareConfig": {"properties": {key: "gs://history/logs"}}});
    for project in ["a", "b", "c"] {
        emulator
            .post(&format!("/_emulator/v1/projects/{project}/clock:freeze"), json!({"time": START}))
            .ok();
        create_cluster_in(&emulator, project, software("spark:spark.eventLog.dir"));
        submit_in(
            &emulator,
            project,
            json!({"sparkJob": {"properties": {"spark.app.name": project}}}),
        );
    }
    emulator.create_cluster("phs", software("spark:spark.history.fs.logDirectory"));
    let listed = emulator
        .get(&format!("/gateway/{REGION}/clusters/phs/sparkhistory/api/v1/applications"))
        .ok();
    let names: BTreeSet<_> = items(&listed).iter().map(|it| text(&it["name"])).collect();
    assert_eq!(names, ["a", "b", "c"].into());
}

#[test]
fn a_workload_can_name_another_projects_history_server_also_after_a_restart() {
    let dir = TempDir::new().unwrap();
    let emulator = start_in(&dir);
    create_cluster_in(&emulator, "q", json!({}));
    crash(emulator);

    let emulator = start_in(&dir);
    let naming = |cluster: &str| {
        let server = json!({"dataprocCluster": format!("projects/q/regions/us-central1/clusters/{cluster}")});
        batches::create(
            &emulator,
            "",
            json!({"environmentConfig": {"peripheralsConfig": {"sparkHistoryServerConfig": server}}}),
        )
    };
    naming("c").ok();
    naming("gone").invalid("no such cluster");
}

#[test]
fn a_busy_project_holds_up_no_other() {
    let dir = TempDir::new().unwrap();
    let mut command = command(&["serve", "--port=0", "--data-dir", dir.path().to_str().unwrap()]);
    // As on one CPU, where work that took the only async worker would stop everything.
    let emulator = Emulator::spawn(command.env("TOKIO_WORKER_THREADS", "1")).freeze();
    emulator.create_cluster("c", json!({"workerConfig": {"numInstances": 500}}));
    for _ in 0..20 {
        let mut job = json!({"scheduling": {"maxFailuresTotal": 240}, "labels": {"emulator-outcome": "fail", "emulator-duration": "1m"}});
        job["sparkJob"] = json!({"properties": {"spark.executor.instances": "1000"}});
        emulator.submit("", job).ok();
    }
    // Millions of containers start on the way, which takes far longer than the rest of this test.
    let mut busy = emulator.connect();
    let body = json!({"duration": "30days"}).to_string();
    let head = "POST /_emulator/v1/projects/p/clock:advance HTTP/1.1\r\nHost: localhost";
    write!(busy, "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();

    for project in ["a", "b", "c"] {
        create_cluster_in(&emulator, project, json!({"configBucket": "bkt"}));
        emulator.output(&submit_in(&emulator, project, json!({}))["driverOutputResourceUri"]);
        storage::upload(&emulator, project, "content", "").ok();
        emulator.post(&format!("/_emulator/v1/projects/{project}:reset"), json!({})).ok();
    }
    assert_eq!(emulator.count_jobs("ERROR"), 0, "its own reads go on, too");
    busy.set_nonblocking(true).unwrap();
    assert_eq!(busy.peek(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
    crash(emulator);
}

/// A storage server that refuses whatever concerns the bucket `bad`. Returns its URL, and the
/// targets of the requests that it takes.
fn picky_storage() -> (String, Receiver<String>) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (taken, receiver) = mpsc::channel();
    let router = axum::Router::new().fallback(async move |target: Uri, body: String| {
        if target.path().contains("/b/bad/") || body == r#"{"name":"bad"}"# {
            return StatusCode::BAD_REQUEST;
        }
        _ = taken.send(target.to_string());
        StatusCode::OK
    });
    listener.set_nonblocking(true).unwrap();
    std::thread::spawn(|| {
        let serve =
            async { axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await };
        tokio::runtime::Runtime::new().unwrap().block_on(serve)
    });
    (url, receiver)
}

#[test]
fn a_bucket_that_the_storage_server_refuses_holds_up_no_other() {
    let (url, taken) = picky_storage();
    let dir = TempDir::new().unwrap();
    let start = || {
        Emulator::with(&["--storage-endpoint", &url, "--data-dir", dir.path().to_str().unwrap()])
    };
    let exports = |emulator: &Emulator, project: &str| {
        create_cluster_in(emulator, project, json!({"configBucket": format!("good-{project}")}));
        submit_in(emulator, project, json!({}));
        let is_end = |target: &String| {
            target.contains(&format!("/b/good-{project}/")) && target.ends_with("000000001")
        };
        assert!(taken.try_iter().any(|target| is_end(&target)), "{project}'s output was not sent");
    };
    let emulator = start();
    create_cluster_in(&emulator, "p", json!({"configBucket": "bad"}));
    submit_in(&emulator, "p", json!({}));
    exports(&emulator, "q");
    crash(emulator);

    let emulator = start();
    exports(&emulator, "r");
    emulator.post("!:reset", json!({})).ok();
    exports(&emulator, "p");
}

#[test]
fn hundreds_of_projects_can_reset_while_they_upload_to_one_bucket() {
    let emulator = &Emulator::configured("buckets: [{name: bkt, objects: {seeded: x}}]", &[]);
    let client = |number: u32| {
        for _ in 0..3 {
            storage::upload(emulator, &number.to_string(), "x", "").ok();
            emulator.post(&format!("/_emulator/v1/projects/p{number}:reset"), json!({})).ok();
        }
    };
    // More than the 512 threads that tokio allows by default.
    std::thread::scope(|scope| {
        (0..800).for_each(|number| drop(scope.spawn(move || client(number))))
    });
}

#[test]
fn a_restore_loses_no_upload_in_a_bucket_that_is_or_was_shared() {
    for is_created in [false, true] {
        let emulator = Emulator::start();
        if is_created {
            emulator.post("/storage/v1/b?project=p", json!({"name": "bkt"})).ok();
        }
        for project in ["p", "q"] {
            create_cluster_in(&emulator, project, json!({"configBucket": "bkt"}));
        }
        let restores_and_keeps = |path: &str, snapshot: Value| {
            emulator.put(path, snapshot).ok();
            assert_eq!(emulator.download("gs://bkt/main.py").unwrap(), b"code");
        };
        let of_q = "/_emulator/v1/projects/q/snapshot";
        let [early_p, early_q] = ["!/snapshot", of_q].map(|path| emulator.get(path).ok());
        storage::upload(&emulator, "main.py", "code", "").ok();
        restores_and_keeps("!/snapshot", early_p);
        if !is_created {
            emulator.post("!:reset", json!({})).ok();
            restores_and_keeps(of_q, emulator.get(of_q).ok());
            restores_and_keeps(of_q, early_q);
        }
    }
}

#[test]
fn a_bucket_that_nobody_created_stays_with_its_first_user_across_a_restart() {
    let dir = TempDir::new().unwrap();
    let emulator = start_in(&dir);
    for project in ["z", "a"] {
        create_cluster_in(&emulator, project, json!({"configBucket": "bkt", "tempBucket": "bkt"}));
    }
    emulator
        .put(
            "/_emulator/v1/projects/a/snapshot",
            emulator.get("/_emulator/v1/projects/a/snapshot").ok(),
        )
        .ok();
    crash(emulator);
    has(&start_in(&dir).get("/storage/v1/b?project=z").ok(), json!({"items": [{"name": "bkt"}]}));
}

#[test]
fn a_seeded_bucket_is_there_throughout_a_reset() {
    let emulator =
        &Emulator::configured("buckets: [{name: '{project}-data', objects: {f: x}}]", &[]);
    emulator.get("~/clusters").ok();
    std::thread::scope(|scope| {
        let resets =
            scope.spawn(|| (0..200).for_each(|_| drop(emulator.post("!:reset", json!({})).ok())));
        while !resets.is_finished() {
            assert_eq!(emulator.download("gs://p-data/f").unwrap(), b"x");
        }
    });
}
