//! Rules, faults, infrastructure events and the request log.

use dataproc_emulator::api::v1::GetJobRequest;

use crate::batches::{batch, create};
use crate::cli::{failure, stdout};
use crate::support::*;
use crate::{grpc, workflows};

fn with_cluster() -> Emulator {
    let emulator = Emulator::frozen();
    emulator.create_cluster("c", json!({}));
    emulator
}

#[test]
fn a_rule_matches_on_everything_that_it_gives() {
    let emulator = with_cluster();
    let matcher = json!({"kind": "job", "id": "etl-*", "labels": {"team": "d*"}, "main": "load.py", "args": ["--day=*"]});
    emulator.rule(json!({"match": matcher, "outcome": "fail", "output": "3 rows"}));
    for (id, difference, state) in [
        ("etl-1", json!({}), "ERROR"),
        ("other", json!({}), "DONE"),
        ("etl-2", json!({"labels": {"team": "web"}}), "DONE"),
        ("etl-3", json!({"pysparkJob": {"mainPythonFileUri": "gs://b/unload.py"}}), "DONE"),
        ("etl-4", json!({"pysparkJob": {"args": []}}), "DONE"),
        ("etl-5", json!({"labels": {"emulator-outcome": "succeed"}}), "DONE"),
    ] {
        let mut job = json!({"sparkJob": null, "labels": {"team": "data"}, "pysparkJob": {"mainPythonFileUri": "gs://b/load.py#17", "args": ["-v", "--day=1"]}});
        overlay(&mut job, difference);
        emulator.submit(id, job).ok();
        assert_eq!(emulator.state(id), state, "{id}");
    }
    contains(&emulator.output(&emulator.job("etl-1")["driverOutputResourceUri"]), "\n3 rows\n");
    has(
        &emulator.get("!/rules").ok(),
        json!({"rules": [{"match": matcher, "fired": 2, "times": null}]}),
    );
}

#[test]
fn a_rule_matches_a_type_however_it_is_spelt() {
    let emulator = with_cluster();
    for (position, spelling) in ["spark-sql", "SPARK_SQL", "sparkSqlJob", "*sql"].iter().enumerate()
    {
        emulator.rule(json!({"match": {"type": spelling}, "outcome": "fail", "times": 1}));
        let (sql, other) = (format!("sql{position}"), format!("other{position}"));
        emulator.submit(&other, json!({})).ok();
        let job = json!({
            "reference": {"jobId": sql}, "placement": {"clusterName": "c"},
            "sparkSqlJob": {"queryFileUri": "gs://b/q.sql"},
        });
        emulator.post("~/jobs:submit", json!({"job": job})).ok();
        assert_eq!([emulator.state(&other), emulator.state(&sql)], ["DONE", "ERROR"]);
    }
    let misspelt = json!({"match": {"type": "pgi"}, "outcome": "succeed"});
    emulator.post("!/rules", misspelt).invalid("must be one of spark, pyspark, spark-r");
}

#[test]
fn a_count_fails_the_first_attempts() {
    let emulator = with_cluster();
    emulator.rule(
        json!([{"match": {"kind": "job"}, "times": 2, "outcome": "fail"}, {"duration": "1m"}]),
    );
    emulator.submit("j", json!({"scheduling": {"maxFailuresTotal": 5}})).ok();
    emulator.advance("1m");
    assert_eq!(
        states(&emulator.job("j"))[3..],
        ["ATTEMPT_FAILURE", "RUNNING", "ATTEMPT_FAILURE", "RUNNING", "DONE"]
    );
    let id = emulator.get("!/rules").ok()["rules"][1]["id"].clone();
    emulator.delete(&format!("!/rules/{}", text(&id))).ok();
    emulator.delete(&format!("!/rules/{}", text(&id))).error("NOT_FOUND");
    emulator.delete("!/rules").ok();
    assert_eq!(emulator.get("!/rules").ok(), json!({"rules": []}));
}

#[test]
fn rules_reach_steps_and_sessions() {
    let emulator = Emulator::start();
    emulator.rule(json!({"rules": [{"match": {"kind": "step", "id": "only"}, "outcome": "oom"}, {"match": {"kind": "session"}, "message": "no luck"}]}));
    let workflow =
        emulator.post("~/workflowTemplates:instantiateInline", workflows::template(json!({}))).ok();
    assert_eq!(emulator.poll(&workflow)["error"]["message"], "Workflow failed");
    assert_eq!(
        emulator.poll(&emulator.post("@/sessions?sessionId=note", json!({})).ok())["error"]["message"],
        "no luck"
    );
}

#[test]
fn using_more_memory_than_the_driver_has_is_exit_code_137() {
    let emulator = Emulator::start();
    emulator.create_driver_cluster(1, json!({}));
    emulator.rule(json!({"memoryUsedMb": 4096}));
    for (id, memory_mb) in [("small", 4095), ("enough", 4096)] {
        emulator.submit(id, driver(memory_mb, 1, "0s")).ok();
    }
    contains(text(&emulator.job("small")["status"]["details"]), "exit code 137");
    assert_eq!(emulator.state("enough"), "DONE");
}

#[test]
fn a_test_finishes_what_it_holds() {
    let emulator = Emulator::start();
    emulator.rule(json!({"duration": "forever"}));
    emulator.try_cluster("c", json!({})).ok();
    emulator.submit("j", json!({})).ok();
    create(&emulator, "held", json!({})).ok();
    emulator.post("!/jobs/j:finish", json!({})).refused("FAILED_PRECONDITION", "running driver");
    emulator.post("!/regions/us-central1/clusters/c:finish", json!({})).ok();
    emulator
        .post("!/jobs/j:finish", json!({"outcome": "zone-exhausted"}))
        .invalid("not an outcome of a job");
    emulator.post("!/jobs/j:finish", json!({"output": "bye"})).ok();
    emulator.post("!/batches/held:finish", json!({"message": "boom"})).ok();
    emulator.post("!/batches/none:finish", json!({})).error("NOT_FOUND");
    contains(
        &emulator.output(&emulator.job("j")["driverOutputResourceUri"]),
        "bye\n[dataproc-emulator] Driver exited with code 0",
    );
    contains(text(&batch(&emulator, "held")["stateMessage"]), "[boom]");
}

#[test]
fn a_mistake_in_a_rule_names_its_field_and_adds_nothing() {
    let emulator = Emulator::start();
    for (rule, phrase) in [
        (json!({"match": {"method": "GetBach"}, "error": "INTERNAL"}), "Did you mean 'GetBatch'?"),
        (
            json!({"match": {"method": "GetBatch"}, "error": "DOWN"}),
            "error: unknown variant `DOWN`",
        ),
        (json!({"match": {"method": "GetBatch"}}), "'error' or 'delay' is required"),
        (json!({"match": {"method": "GetBatch"}, "outcome": "fail"}), "'outcome' does not go with"),
        (json!({"error": "INTERNAL"}), "needs 'match.method'"),
        (json!({"match": {"kind": "cluster"}, "outcome": "oom"}), "not an outcome of a cluster"),
        (json!({"match": {"name": "x"}, "outcome": "fail"}), "unknown field `name`"),
        (json!({"duration": "long"}), "duration: 'long' is not a duration"),
        (json!({"match": {"kind": "job"}}), "is required"),
    ] {
        emulator.post("!/rules", json!([{"outcome": "fail"}, rule])).invalid(phrase);
    }
    assert_eq!(emulator.get("!/rules").ok(), json!({"rules": []}));
}

#[test]
fn faults_strike_both_transports_and_are_logged() {
    let emulator = with_cluster();
    emulator.rule(json!({"match": {"method": "SubmitJob"}, "times": 1, "error": "UNAVAILABLE", "afterApply": true}));
    emulator.rule(json!({"match": {"method": "Get*", "id": "j"}, "times": 2, "error": "INTERNAL", "message": "hiccup", "delay": "1ms"}));
    emulator.submit("j", json!({})).error("UNAVAILABLE");
    emulator.submit("j", json!({})).error("ALREADY_EXISTS");
    assert_eq!(emulator.get("~/jobs/j").error("INTERNAL"), "hiccup");
    let get = grpc::message::<GetJobRequest>(
        json!({"projectId": "p", "region": "us-central1", "jobId": "j"}),
    );
    assert_eq!(
        grpc::call::<_, ()>(&emulator.url, "JobController/GetJob", get).unwrap_err().code(),
        tonic::Code::Internal
    );
    emulator.job("j");
    emulator.post("~/jobs:submit", json!({"typo": 1})).error("INVALID_ARGUMENT");

    has(
        &emulator.get("!/requests?method=*Job").ok()["requests"],
        json!([
            {"method": "SubmitJob", "status": "UNAVAILABLE", "time": START, "request": {"projectId": "p", "job": {"reference": {"jobId": "j"}}}},
            {"status": "ALREADY_EXISTS"},
            {"method": "GetJob", "transport": "rest", "message": "hiccup"},
            {"transport": "grpc", "status": "INTERNAL"},
            {"status": "OK", "message": null},
            {"method": "SubmitJob", "status": "INVALID_ARGUMENT"},
        ]),
    );
    emulator.get("!/requests?method=SubmitJbo").invalid("Did you mean 'SubmitJob'?");
}

#[test]
fn a_delay_holds_the_reply() {
    let emulator = Emulator::start();
    emulator.rule(json!({"match": {"method": "ListJobs"}, "delay": "1h"}));
    assert!(
        emulator
            .request("GET", "~/jobs")
            .timeout(std::time::Duration::from_millis(500))
            .send()
            .unwrap_err()
            .is_timeout()
    );
    emulator.get("~/clusters").ok();
    let logged = || emulator.get("!/requests?method=ListJobs").ok()["requests"][0].clone();
    assert!((0..100_000).any(|_| logged()["status"] == "CANCELLED"));
}

#[test]
fn a_fault_can_name_what_a_call_creates() {
    let emulator = Emulator::start();
    emulator.rule(json!({"match": {"method": "*", "id": "doomed"}, "error": "UNAVAILABLE"}));
    emulator.create_cluster("c", json!({}));
    emulator.submit("j", json!({})).ok();
    emulator.try_cluster("doomed", json!({})).error("UNAVAILABLE");
    emulator.submit("doomed", json!({})).error("UNAVAILABLE");
    create(&emulator, "doomed", json!({})).error("UNAVAILABLE");
}

#[test]
fn a_lost_node_takes_its_drivers_and_a_preempted_one_comes_back() {
    let emulator = Emulator::frozen();
    emulator.create_cluster("c", json!({"auxiliaryNodeGroups": [driver_group(1)], "secondaryWorkerConfig": {"numInstances": 1}}));
    let node =
        emulator.get("~/clusters/c/nodeGroups/pool").ok()["nodeGroupConfig"]["instanceNames"][0]
            .clone();
    emulator.submit("a", driver(1024, 4, "1h")).ok();
    emulator.submit("b", driver(1024, 4, "1h")).ok();
    emulator
        .post("!/clusters/c:preemptNode", json!({"node": node}))
        .invalid("no running preemptible node");
    emulator.post("!/clusters/c:loseNode", json!({"node": node})).ok();
    contains(text(&emulator.job("a")["status"]["details"]), "was lost");
    assert_eq!(emulator.state("b"), "QUEUED");
    emulator.finished(emulator.post(
        "~/clusters/c/nodeGroups/pool:repair",
        json!({"repairAction": "REPLACE", "instanceNames": [node]}),
    ));

    contains(
        text(&emulator.post("!/clusters/c:preemptNode", json!({"duration": "5m"})).ok()["node"]),
        "c-sw-",
    );
    assert_eq!(["nodes-active", "nodes-lost"].map(|name| emulator.yarn_metric(name)), [2, 1]);
    emulator.advance("5m");
    assert_eq!((emulator.yarn_metric("nodes-active"), emulator.state("b")), (3, "RUNNING".into()));
}

#[test]
fn quotas_refuse_clusters_and_fail_batches() {
    let emulator = Emulator::frozen();
    emulator.put("!/quotas", json!({"CPUS": 23, "INSTANCES": 10})).ok();
    emulator
        .try_cluster("c", json!({"workerConfig": {"numInstances": 13}}))
        .invalid("Insufficient 'INSTANCES' quota. Requested 14.0, available 10.0.");
    emulator.create_cluster("c", json!({}));
    let grow = |size: u32| {
        emulator.patch(
            "~/clusters/c?updateMask=config.worker_config.num_instances",
            json!({"config": {"workerConfig": {"numInstances": size}}}),
        )
    };
    grow(5).invalid("Insufficient 'CPUS' quota. Requested 12.0, available 11.0.");
    create(&emulator, "late", json!({})).ok();
    contains(
        text(&batch(&emulator, "late")["stateMessage"]),
        "Insufficient 'CPUS' quota. Requested 12.0, available 11.0.",
    );
    emulator.finished(emulator.post("~/clusters/c:stop", json!({})));
    create(&emulator, "fits", lasting("1m")).ok();
    emulator.post("~/clusters/c:start", json!({})).invalid("'CPUS' quota");
    emulator.advance("1m");
    emulator.finished(emulator.post("~/clusters/c:start", json!({})));
}

#[test]
fn a_pace_divides_only_the_services_own_durations() {
    let emulator = Emulator::with(&["--ephemeral", "--pace=10"]).freeze();
    emulator.try_cluster("c", json!({})).ok();
    emulator.submit("j", lasting("1m")).ok();
    emulator.advance("1h");
    assert_eq!(emulator.cluster("c")["status"]["stateStartTime"], "2030-01-01T00:00:14Z");
    assert_eq!(emulator.job("j")["status"]["stateStartTime"], "2030-01-01T00:01:14.043Z");
}

#[test]
fn one_seed_and_one_start_time_give_equal_resources() {
    let run = |seed: &str| {
        let emulator = Emulator::with(&["--ephemeral", "--seed", seed]).freeze();
        emulator.create_driver_cluster(2, json!({}));
        emulator.submit("", driver(1024, 1, "1m")).ok();
        create(&emulator, "", json!({})).ok();
        ["~/clusters", "~/jobs", "@/batches", "~/operations"].map(|path| emulator.get(path).ok())
    };
    assert_eq!(run("7"), run("7"));
    assert_ne!(run("7"), run("8"));
}

#[test]
fn subcommands_reach_the_controls() {
    let emulator = with_cluster();
    let cli = |args: &[&str]| {
        let mut command = command(args);
        command.envs([("DATAPROC_EMULATOR_HOST", &*emulator.url), ("GOOGLE_CLOUD_PROJECT", "p")]);
        command
    };
    let (rules, snapshot) =
        (file_with("- match: {kind: job}\n  duration: forever\n"), file_with(""));
    let [rules, snapshot] = [&rules, &snapshot].map(|file| file.path().to_str().unwrap());
    stdout(&mut cli(&["rules", "add", rules]));
    emulator.submit("j", json!({})).ok();
    contains(&stdout(&mut cli(&["clock", "advance", "30m"])), "2030-01-01T00:30:00Z");
    contains(&stdout(&mut cli(&["rules"])), r#""fired": 1"#);
    contains(&stdout(&mut cli(&["requests", "--method", "SubmitJob"])), r#""jobId": "j""#);
    stdout(&mut cli(&["snapshot", "save", snapshot]));
    stdout(&mut cli(&["reset"]));
    contains(&failure(&mut cli(&["finish", "job", "j"])), "Not found: Job 'j'");
    stdout(&mut cli(&["snapshot", "restore", snapshot]));
    stdout(&mut cli(&["finish", "job", "j", "--outcome", "fail"]));
    assert_eq!(emulator.state("j"), "ERROR");

    let bad = file_with("- duration: 1m\n- match: {method: Nope}\n  error: INTERNAL\n");
    contains(
        &failure(&mut cli(&["rules", "add", bad.path().to_str().unwrap()])),
        "line 2: Field 'match.method'",
    );
}

#[test]
fn a_misspelt_label_is_refused_and_others_of_the_users_pass() {
    let emulator = Emulator::start();
    emulator.create_cluster("c", json!({}));
    for key in ["emulator_outcome", "emulator-outcomes"] {
        emulator
            .submit("j", json!({"labels": {key: "fail"}}))
            .invalid("Did you mean 'emulator-outcome'?");
    }
    emulator.submit("j", json!({"labels": {"emulator": "yes", "emulator-owner": "ada"}})).ok();
}

#[test]
fn rules_come_from_stdin_and_a_snapshot_may_start_with_a_byte_order_mark() {
    let emulator = Emulator::start();
    let rules = std::fs::File::open(file_with("- duration: 1h")).unwrap();
    let mut add = command(&["rules", "add", "-", "--project=p", "--endpoint", &emulator.url]);
    assert!(add.stdin(rules).output().unwrap().status.success());
    let snapshot = emulator.get("!/snapshot").ok();
    emulator.post("!:reset", json!({})).ok();
    send(emulator.request("PUT", "!/snapshot").body(format!("\u{feff}{snapshot}"))).ok();
    has(&emulator.get("!/rules").ok()["rules"], json!([{"duration": "1h"}]));
}

#[test]
fn the_clock_cannot_go_back_under_held_work() {
    let emulator = Emulator::frozen();
    emulator.create_cluster("c", json!({}));
    emulator.submit("j", lasting("forever")).ok();
    let go_back = || emulator.post("!/clock:freeze", json!({"time": "2020-01-01T00:00:00Z"}));
    go_back().refused("FAILED_PRECONDITION", "cannot go back");
    emulator.post("!/jobs/j:finish", json!({})).ok();
    go_back().ok();
}
