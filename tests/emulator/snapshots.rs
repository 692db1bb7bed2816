use crate::batches::{batch, create};
use crate::storage;
use crate::support::*;

#[test]
fn a_snapshot_restores_into_another_emulator_where_work_goes_on() {
    let source = Emulator::frozen();
    source.create_cluster(
        "c",
        json!({"configBucket": "bkt", "auxiliaryNodeGroups": [driver_group(1)]}),
    );
    for id in ["a", "b", "c"] {
        source.submit(id, driver(2048, 2, "1m")).ok();
    }
    let large = "0123456789".repeat(100_000);
    for (name, content) in [("large", &*large), ("empty", "")] {
        storage::upload(&source, name, content, "").ok();
    }
    let snapshot = source.get("!/snapshot").ok();

    let target = Emulator::start();
    target.create_cluster("replaced", json!({}));
    let mut damaged = snapshot.clone();
    damaged["blobs"].as_array_mut().unwrap().pop();
    target.put("!/snapshot", damaged).invalid("missing or damaged");
    target
        .put("/_emulator/v1/projects/q/snapshot", snapshot.clone())
        .invalid("only into that project");
    target.cluster("replaced");

    target.put("!/snapshot", snapshot).ok();
    for path in ["~/clusters", "~/jobs", "~/operations", "!/clock"] {
        assert_eq!(target.get(path).ok(), source.get(path).ok());
    }
    assert_eq!(
        ["large", "empty"].map(|name| target.download(&format!("gs://bkt/{name}")).unwrap()),
        [large.as_bytes(), b""]
    );
    assert_eq!(target.state("c"), "QUEUED");
    target.advance("2m");
    assert_eq!(target.count_jobs("DONE"), 3);
}

#[test]
fn output_in_a_shared_bucket_is_that_of_the_present_run() {
    let emulator = Emulator::configured("buckets: [{name: shared}]", &[]).freeze();
    emulator.create_cluster("c", json!({"configBucket": "shared"}));
    let job = emulator.submit("j", lasting("forever")).ok();
    let snapshot = emulator.get("!/snapshot").ok();
    for (word, earlier) in [("first", "second"), ("second", "first")] {
        emulator.put("!/snapshot", snapshot.clone()).ok();
        emulator.rule(json!({"match": {"kind": "batch"}, "output": word}));
        let execution = json!({"executionConfig": {"stagingBucket": "shared"}});
        create(&emulator, "bbbb", json!({"environmentConfig": execution})).ok();
        emulator.post("!/jobs/j:finish", json!({"output": word})).ok();
        let batch = batch(&emulator, "bbbb");
        for uri in [&job["driverOutputResourceUri"], &batch["runtimeInfo"]["outputUri"]] {
            let output = emulator.output(uri);
            assert!(output.contains(word) && !output.contains(earlier), "{output}");
        }
    }
}

#[test]
fn another_storage_server_follows_a_reset_and_a_restore() {
    let storage = Emulator::start();
    let emulator = Emulator::with(&["--ephemeral", "--storage-endpoint", &storage.url]);
    emulator.create_cluster("c", json!({}));
    let uri = emulator.submit("j", json!({})).ok()["driverOutputResourceUri"].clone();
    let (snapshot, output) = (emulator.get("!/snapshot").ok(), storage.output(&uri));
    // A Dataproc call waits for the exports.
    let settle = || emulator.get("~/jobs").ok();
    emulator.post("!:reset", json!({})).ok();
    settle();
    assert_eq!(storage.download(&format!("{}.000000001", text(&uri))), None);
    emulator.put("!/snapshot", snapshot).ok();
    settle();
    assert_eq!(storage.output(&uri), output);
}

#[test]
fn a_job_that_waited_for_real_spark_fails_where_there_is_none() {
    let emulator = Emulator::frozen();
    emulator.create_driver_cluster(1, json!({}));
    for id in ["holder", "real"] {
        emulator.submit(id, driver(2048, 4, "1m")).ok();
    }
    let mut snapshot = emulator.get("!/snapshot").ok();
    snapshot["rows"]["jobs"][1]["run"]["is_real"] = json!(true);
    emulator.put("!/snapshot", snapshot).ok();
    emulator.advance("1m");
    contains(text(&emulator.job("real")["status"]["details"]), "no --runner spark");
}
