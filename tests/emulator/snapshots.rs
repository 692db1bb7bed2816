use reqwest::blocking::RequestBuilder;
use tempfile::TempDir;

use crate::batches::{batch, create};
use crate::durability::start_in;
use crate::support::*;
use crate::{autoscaling, storage, workflows};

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

#[test]
fn snapshots_are_whole_while_objects_are_overwritten_and_no_file_is_left_over() {
    let dir = TempDir::new().unwrap();
    let emulator = &start_in(&dir);
    emulator.post("/storage/v1/b?project=p", json!({"name": "bkt"})).ok();
    let overwrite =
        |digit: u32| storage::upload(emulator, "o", &digit.to_string().repeat(50_000), "").ok();
    overwrite(0);
    let snapshots: Vec<_> = std::thread::scope(|scope| {
        for digit in 1..=4 {
            scope.spawn(move || (0..25).for_each(|_| drop(overwrite(digit))));
        }
        (0..20).map(|_| emulator.get("!/snapshot").ok()).collect()
    });
    let files = || std::fs::read_dir(dir.path().join("blobs")).unwrap().count();
    // A file goes a moment after the last reader has let go of it.
    assert!((0..1_000_000).any(|_| files() == 1), "{} files are left", files());

    let target = Emulator::start();
    for snapshot in snapshots {
        target.put("!/snapshot", snapshot).ok();
        let content = target.download("gs://bkt/o").unwrap();
        assert_eq!(content, [content[0]; 50_000]);
    }
}

/// Something of every kind, with work in flight.
fn busy_project() -> Emulator {
    let emulator = Emulator::frozen();
    emulator.put("!/quotas", json!({"CPUS": 900})).ok();
    emulator.post("~/autoscalingPolicies", autoscaling::policy(json!({}))).ok();
    emulator.rule(json!({"match": {"id": "held"}, "output": "words", "duration": "10m"}));
    emulator.create_cluster(
        "c",
        json!({
            "configBucket": "bkt", "auxiliaryNodeGroups": [driver_group(1)],
             "lifecycleConfig": {"idleDeleteTtl": "3600s"},
            "initializationActions": [{"executableFile": "gs://code/init.sh"}],
        }),
    );
    emulator.create_cluster("scaled", json!({"autoscalingConfig": {"policyUri": "pol"}}));
    let mut hungry =
        json!({"placement": {"clusterName": "scaled"}, "labels": {"emulator-duration": "10m"}});
    hungry["sparkJob"] = json!({"properties": {"spark.executor.instances": "9"}});
    emulator.submit("hungry", hungry).ok();
    for id in ["held", "queued"] {
        let job = spark_job(id, driver(2048, 4, "10m"));
        emulator.post("~/jobs:submitAsOperation", json!({"job": job, "requestId": id})).ok();
    }
    emulator
        .post(
            "~/clusters/c/nodeGroups/pool:resize",
            json!({"size": 0, "gracefulDecommissionTimeout": "1800s"}),
        )
        .ok();
    create(&emulator, "held", json!({})).ok();
    emulator.post("@/sessions?sessionId=live", json!({})).ok();
    let step = |id, after: &[&str]| json!({"stepId": id, "prerequisiteStepIds": after, "sparkJob": {"mainClass": "M"}, "labels": {"emulator-duration": "5m"}});
    let flow = workflows::template(json!({"jobs": [step("one", &[]), step("two", &["one"])]}));
    emulator.post("~/workflowTemplates:instantiateInline", flow).ok();
    storage::upload(&emulator, "o", "content", "").ok();
    emulator
}

/// The JSON pointer of everything inside `value`.
fn pointers(value: &Value, at: &str) -> Vec<String> {
    let children: Vec<_> = match value {
        Value::Object(fields) => {
            fields.iter().map(|(key, it)| (key.replace('/', "~1"), it)).collect()
        }
        _ => items(value).iter().enumerate().map(|(index, it)| (index.to_string(), it)).collect(),
    };
    let with_own = |(step, child)| {
        let own = format!("{at}/{step}");
        pointers(child, &own).into_iter().chain([own])
    };
    children.into_iter().flat_map(with_own).collect()
}

fn without(snapshot: &Value, pointer: &str) -> Value {
    let mut damaged = snapshot.clone();
    let (parent, step) = pointer.rsplit_once('/').unwrap();
    match damaged.pointer_mut(parent).unwrap() {
        Value::Object(fields) => drop(fields.shift_remove(&step.replace("~1", "/"))),
        list => drop(list.as_array_mut().unwrap().remove(step.parse().unwrap())),
    }
    damaged
}

#[test]
fn a_snapshot_that_lacks_what_its_work_needs_is_refused_and_nothing_is_lost() {
    let emulator = busy_project();
    let (snapshot, jobs) = (emulator.get("!/snapshot").ok(), emulator.get("~/jobs").ok());
    for (pointer, cause) in [
        ("/rows/clusters/0", "cluster"),
        ("/rows/clusters/0/cluster/config/workerConfig/machineTypeUri", "machine"),
        ("/rows/jobs/0/spec/sparkJob", "sparkJob"),
    ] {
        emulator.put("!/snapshot", without(&snapshot, pointer)).invalid(cause);
    }
    assert_eq!(emulator.get("~/jobs").ok(), jobs);
}

/// `DAMAGE_STRIDE=1` tries every part, which takes minutes.
#[test]
fn a_damaged_snapshot_is_refused_or_else_works() {
    let stride = std::env::var("DAMAGE_STRIDE").map_or(41, |it| it.parse().unwrap());
    let emulator = busy_project();
    let snapshot = emulator.get("!/snapshot").ok();
    let (mut accepted, mut failures) = (0, Vec::new());
    for pointer in pointers(&snapshot, "").into_iter().step_by(stride) {
        let with = |value: Value| {
            let mut damaged = snapshot.clone();
            *damaged.pointer_mut(&pointer).unwrap() = value;
            damaged
        };
        let mut variants = vec![without(&snapshot, &pointer)];
        match snapshot.pointer(&pointer).unwrap() {
            Value::Number(_) => {
                variants.extend([0, 7, i32::MAX as u64, u64::MAX].map(|it| with(it.into())))
            }
            Value::String(_) => variants.push(with("".into())),
            Value::Array(_) => variants.push(with(json!([]))),
            _ => variants.push(with(Value::Null)),
        }
        for damaged in variants {
            let change = damaged
                .pointer(&pointer)
                .map(|it| it.to_string().chars().take(20).collect::<String>());
            let restored = emulator.put("!/snapshot", damaged);
            accepted += usize::from(restored.http == 200);
            let uses =
                (restored.http == 200).then(|| use_everything(&emulator)).into_iter().flatten();
            let failed = uses.chain([("restore", restored.http)]).filter(|(_, http)| *http >= 500);
            failures
                .extend(failed.map(|(call, _)| format!("{pointer} = {change:?}: {call}")).take(1));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
    assert!(accepted > 0);
}

/// Each call, and its HTTP status. A dropped connection counts as 500.
fn use_everything(emulator: &Emulator) -> Vec<(&'static str, u16)> {
    let reads = [
        "~/clusters",
        "~/jobs",
        "~/operations",
        "@/batches",
        "@/sessions",
        "!/rules",
        "!/snapshot",
        "/metrics",
        "/storage/v1/b/bkt/o",
        "/console/projects/p/regions/us-central1/clusters/c",
    ];
    let writes = [
        ("/v2/entries:list", json!({"resourceNames": ["projects/p"]})),
        ("~/jobs:submit", json!({"job": spark_job("new", driver(1024, 1, "1m"))})),
        ("~/clusters/c:diagnose", json!({})),
        ("!/clock:advance", json!({"duration": "2days"})),
    ];
    let status = |request: RequestBuilder| {
        request
            .send()
            .and_then(|reply| Ok((reply.status().as_u16(), reply.bytes()?).0))
            .unwrap_or(500)
    };
    let reads = reads.into_iter().map(|path| (path, status(emulator.request("GET", path))));
    let writes = writes
        .into_iter()
        .map(|(path, body)| (path, status(emulator.request("POST", path).json(&body))));
    reads.chain(writes).collect()
}
