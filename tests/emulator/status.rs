//! What `status` says that a project is doing.

use crate::cli::stdout;
use crate::support::*;

fn report(emulator: &Emulator) -> String {
    stdout(&mut command(&["status", "--project=p", "--endpoint", &emulator.url]))
}

/// The reason that the piece of work with this id gives.
#[track_caller]
fn reason(emulator: &Emulator, id: &str) -> String {
    let status = emulator.get("!/status").ok();
    let has_id = |work: &&Value| text(&work["name"]).ends_with(&format!("/{id}"));
    text(&items(&status["work"]).iter().find(has_id).unwrap_or_else(|| panic!("{status:#}"))["reason"]).into()
}

#[test]
fn an_idle_project_has_only_its_clock_to_tell() {
    let emulator = Emulator::frozen();
    assert_eq!(
        report(&emulator),
        "Project p. Its clock is frozen at 2030-01-01T00:00:00.000000Z.\n\nNo work is in flight.\n"
    );
    let json =
        stdout(&mut command(&["status", "--json", "--project=p", "--endpoint", &emulator.url]));
    has(&json.parse().unwrap(), json!({"time": START, "frozen": true, "work": [], "failures": []}));
}

#[test]
fn a_job_says_at_each_stage_what_it_waits_for() {
    let emulator = Emulator::frozen();
    let mut cluster =
        json!({"clusterName": "c", "config": {"auxiliaryNodeGroups": [driver_group(1)]}});
    overlay(&mut cluster, lasting("forever"));
    emulator.post("~/clusters", cluster).ok();
    emulator.submit("first", driver(1024, 4, "10m")).ok();
    emulator.submit("second", driver(1024, 4, "forever")).ok();
    contains(&reason(&emulator, "c"), "holds it forever");
    contains(
        &report(&emulator),
        "  job first in us-central1 is PENDING\n    Its cluster c is CREATING.\n",
    );

    emulator.post("!/clusters/c:finish", json!({})).ok();
    contains(
        &reason(&emulator, "first"),
        "in 10m, at 2030-01-01T00:10:00.000000Z, but the clock is frozen",
    );
    contains(&reason(&emulator, "second"), "No driver node has");
    emulator.post("!/clock:resume", json!({})).ok();
    assert!(!reason(&emulator, "first").contains("frozen"));

    emulator.advance("10m");
    contains(&reason(&emulator, "second"), "holds it forever");
    emulator.delete("~/clusters/c?gracefulTerminationTimeout=3600s").ok();
    contains(&reason(&emulator, "c"), "lets running jobs end first");
}

#[test]
fn batches_sessions_and_workflows_are_work_too() {
    let emulator = Emulator::with(&["--ephemeral", "--pace=realistic"]).freeze();
    emulator.post("@/batches?batchId=nightly", json!({"sparkBatch": {"mainClass": "Main"}})).ok();
    let session = json!({"jupyterSession": {}, "labels": {"emulator-duration": "forever"}});
    emulator.post("@/sessions?sessionId=notebook", session).ok();
    let step = json!({"stepId": "step", "sparkJob": {"mainClass": "Main"}, "labels": {"emulator-duration": "forever"}});
    let template = json!({"placement": {"managedCluster": {"clusterName": "own", "config": {}}}, "jobs": [step]});
    let workflow = emulator.post("~/workflowTemplates:instantiateInline", template).ok();
    let workflow = text(&workflow["name"]).rsplit('/').next().unwrap();
    contains(&reason(&emulator, "nightly"), "the clock is frozen");
    contains(&reason(&emulator, "notebook"), "holds it forever");
    contains(&reason(&emulator, workflow), "is being created");
    emulator.advance("30m");
    contains(&reason(&emulator, workflow), "1 of its steps");
}

#[test]
fn failures_come_newest_first_with_the_end_of_their_output() {
    let emulator = Emulator::frozen();
    assert_eq!(emulator.get("/of/an/earlier/test").http, 404);
    let output = format!("{}KeyError: \u{1b}[2Jday", "a long line of progress\n".repeat(1000));
    emulator.rule(json!({"match": {"kind": "job"}, "message": "boom", "output": output}));
    emulator.create_cluster("c", json!({}));
    emulator.submit("j", json!({})).ok();
    emulator.advance("1m");
    emulator
        .post(
            "~/clusters",
            json!({"clusterName": "d", "labels": {"emulator-outcome": "zone-exhausted"}}),
        )
        .ok();
    emulator.advance("1m");
    emulator
        .post(
            "@/batches",
            json!({"sparkBatch": {"mainClass": "Main"}, "labels": {"emulator-outcome": "oom"}}),
        )
        .ok();
    emulator.post("/storage/v1/b?project=p", json!({"name": "bkt"})).ok();
    for path in
        ["~/clusters/typo", "~/clusters/typo", "/storage/v1/b/bkt/o/none", "/storage/v1/b/typo/o"]
    {
        assert_eq!(emulator.get(path).http, 404);
    }

    let status = emulator.get("!/status").ok();
    has(
        &status["failures"],
        json!([{"kind": "batch"}, {"kind": "cluster"}, {"kind": "job", "time": START}]),
    );
    has(
        &status["failedCalls"],
        json!([{"method": "GET /storage/v1/b/typo/o"}, {"method": "GetCluster"}]),
    );
    let output = text(&status["failures"][2]["output"]);
    assert!(output.starts_with("a long line") && output.len() <= 4096, "{output}");
    let report = report(&emulator);
    for part in [
        "exit code 137",
        "enough resources",
        "[boom]",
        "      KeyError: \u{fffd}[2Jday\n",
        "No runtime version",
    ] {
        contains(&report, part);
    }
}

#[test]
fn a_long_queue_is_counted_and_not_listed() {
    let emulator = Emulator::frozen();
    emulator.create_cluster("c", json!({}));
    (0..60).for_each(|number| _ = emulator.submit(&format!("j{number}"), lasting("1h")).ok());
    assert_eq!(items(&emulator.get("!/status").ok()["work"]).len(), 50);
    contains(&report(&emulator), "  and 10 more\n");
}
