use dataproc_emulator::api::v1::CreateBatchRequest;
use dataproc_emulator::api::{self, Result, Time};
use dataproc_emulator::sim::dataproc::serverless::batches::create_batch;
use dataproc_emulator::sim::dataproc::workflows::instantiate_inline_workflow_template;
use dataproc_emulator::sim::kernel::ProjectRow;
use dataproc_emulator::sim::platform::rules;
use dataproc_emulator::sim::settings::Settings;
use dataproc_emulator::sim::{Caller, Inputs, Txn, World};
use tempfile::TempDir;

use crate::grpc::message;
use crate::support::*;
use crate::{batches, storage, workflows};

pub fn start_in(dir: &TempDir) -> Emulator {
    Emulator::with(&["--data-dir", dir.path().to_str().unwrap()])
}

pub fn crash(mut emulator: Emulator) {
    emulator.process.kill().unwrap();
    emulator.process.wait().unwrap();
}

#[test]
fn after_kill_9_everything_is_there_and_work_goes_on() {
    let dir = TempDir::new().unwrap();
    let emulator = start_in(&dir).freeze();
    emulator.create_driver_cluster(1, json!({}));
    for number in 0..5 {
        emulator.submit(&format!("j{number}"), driver(2048, 2, "1m")).ok();
    }
    batches::create(&emulator, "held", lasting("2m")).ok();
    emulator.post("/storage/v1/b?project=p", json!({"name": "bkt"})).ok();
    storage::upload(&emulator, "o", "kept", "").ok();
    let resize = |emulator: &Emulator| {
        emulator
            .post("~/clusters/c/nodeGroups/pool:resize", json!({"size": 2, "requestId": "once"}))
            .ok()
    };
    let first = resize(&emulator);
    let lists = |emulator: &Emulator| {
        ["~/clusters", "~/jobs", "@/batches", "~/operations", "!/clock"]
            .map(|path| emulator.get(path).ok())
    };
    let before = lists(&emulator);
    crash(emulator);

    let emulator = start_in(&dir);
    assert_eq!(lists(&emulator), before);
    assert_eq!(resize(&emulator)["name"], first["name"]);
    assert_eq!(emulator.download("gs://bkt/o").unwrap(), b"kept");
    emulator.advance("2m");
    assert_eq!(emulator.count_jobs("DONE"), 5);
    assert_eq!(batches::batch(&emulator, "held")["state"], "SUCCEEDED");
    contains(
        &emulator.output(&emulator.job("j4")["driverOutputResourceUri"]),
        "exited with code 0",
    );
}

#[test]
fn a_running_clock_finishes_work_by_itself() {
    let emulator = Emulator::start();
    emulator.create_cluster("c", json!({}));
    emulator.submit("j", lasting("20ms")).ok();
    assert!((0..100_000).any(|_| emulator.state("j") == "DONE"));
}

#[test]
fn a_reset_forgets_one_project_for_good() {
    let dir = TempDir::new().unwrap();
    let emulator = start_in(&dir).freeze();
    emulator.create_cluster("c", json!({"configBucket": "bkt"}));
    emulator.submit("j", lasting("forever")).ok();
    storage::upload(&emulator, "o", "x", "").ok();
    emulator.post("projects/pp/regions/us-central1/clusters", json!({"clusterName": "c"})).ok();
    emulator.post("!:reset", json!({})).ok();
    assert_eq!(std::fs::read_dir(dir.path().join("blobs")).unwrap().count(), 0);
    crash(emulator);

    let emulator = start_in(&dir);
    for path in ["~/clusters", "~/jobs", "~/operations"] {
        assert_eq!(emulator.get(path).ok(), json!({}));
    }
    assert_eq!(emulator.get("/storage/v1/b/bkt").http, 404);
    assert_eq!(emulator.get("!/clock").ok()["frozen"], false);
    emulator.get("projects/pp/regions/us-central1/clusters/c").ok();
}

#[test]
fn the_clock_refuses_what_makes_no_sense() {
    let emulator = Emulator::frozen();
    for body in [
        json!({}),
        json!({"duration": "-5s"}),
        json!({"duration": "forever"}),
        json!({"duration": "9000years"}),
    ] {
        emulator.post("!/clock:advance", body).error("INVALID_ARGUMENT");
    }
    emulator.post("!/clock:freeze", json!({"time": "noon"})).invalid("time");
    for time in ["1969-12-31T23:59:59Z", "9999-12-31T23:59:59-01:00"] {
        emulator.post("!/clock:freeze", json!({"time": time})).invalid("1970 and 9999");
    }
    batches::create(&emulator, "held", lasting("1h")).ok();
    emulator
        .post("!/clock:freeze", json!({"time": "2029-01-01T00:00:00Z"}))
        .refused("FAILED_PRECONDITION", "cannot go back");
    has(&emulator.post("!/clock:resume", json!({})).ok(), json!({"time": START, "frozen": false}));
    assert!(text(&emulator.get("!/clock").ok()["time"]).starts_with("2030-01-01T00:0"));
}

#[test]
fn a_deleted_data_directory_refuses_writes_and_a_second_emulator() {
    let dir = TempDir::new().unwrap();
    let emulator = start_in(&dir);
    emulator.create_cluster("c", json!({"configBucket": "bkt"}));
    std::fs::remove_dir_all(dir.path()).unwrap();

    emulator.submit("j", json!({})).refused("FAILED_PRECONDITION", "was deleted");
    assert_eq!(storage::upload(&emulator, "o", "x", "").http, 400);
    assert_ne!(emulator.get("/healthz").http, 200);
    assert_eq!(emulator.get("~/jobs").ok(), json!({}));
    let second = command(&["serve", "--port=0", "--data-dir", dir.path().to_str().unwrap()])
        .output()
        .unwrap();
    contains(&String::from_utf8_lossy(&second.stderr), "another emulator is using");
}

#[test]
fn a_commit_of_thousands_of_rows_is_whole_after_a_kill() {
    let dir = TempDir::new().unwrap();
    let emulator = start_in(&dir);
    let steps = (0..700).map(
        |number| json!({"stepId": format!("step{number}"), "pigJob": {"queryFileUri": "gs://b/q"}}),
    );
    let template = workflows::template(json!({"jobs": steps.collect::<Vec<_>>()}));
    emulator.finished(emulator.post("~/workflowTemplates:instantiateInline", template));
    crash(emulator);
    assert_eq!(start_in(&dir).count_jobs("DONE"), 700);
}

/// A project with no server, whose machine's clock is set by hand.
pub struct Alone {
    settings: Settings,
    pub world: World,
}

impl Alone {
    pub fn new(settings: Settings) -> Self {
        Self { world: World::new(ProjectRow::new("p", &settings, 0)), settings }
    }

    /// Returns the result of `work`, and the bytes that a store would have to write.
    pub fn at<T>(&mut self, seconds: i64, work: impl FnOnce(&mut Txn) -> Result<T>) -> (T, usize) {
        let wall = Time::from_micros(seconds * 1_000_000);
        let inputs =
            Inputs { settings: &self.settings, caller: &Caller::default(), wall, neighbours: &() };
        let (after, result) = self.world.transact(inputs, work).unwrap();
        let bytes =
            after.changes_since(&self.world).flat_map(|it| it.json).map(|it| it.len()).sum();
        self.world = after;
        (result, bytes)
    }
}

#[test]
fn a_step_of_a_long_workflow_stores_no_more_than_one_of_a_short_workflow() {
    let [short, long] = [10, 500].map(|count: usize| {
        let step = |number: usize| json!({
            "stepId": format!("step{number}"), "sparkJob": {"mainClass": "M"}, "labels": {"emulator-duration": "60s"},
            "prerequisiteStepIds": Vec::from_iter(number.checked_sub(1).map(|before| format!("step{before}"))),
        });
        let template = workflows::template(json!({"jobs": (0..count).map(step).collect::<Vec<_>>()}));
        let request = message(json!({"parent": REGION, "template": template}));
        let mut project = Alone::new(Settings::default());
        project.at(0, |txn| instantiate_inline_workflow_template(txn, request));
        let ((), bytes) = project.at(61, |_| Ok(()));
        assert_eq!(project.world.jobs.len(), 2);
        bytes
    });
    assert!(long < short + short / 10, "{long} bytes against {short}");
}

#[test]
fn a_rule_that_fires_is_not_stored_again() {
    let mut project = Alone::new(Settings::default());
    // Blank, so that none of it goes to the log.
    let rule = serde_json::from_value(json!({"output": " ".repeat(1_000_000)})).unwrap();
    project.at(0, |txn| rules::add(txn, rule, false));
    let [first, second] =
        ["first", "second"].map(|id| project.at(0, |txn| create_batch(txn, batch_request(id))).1);
    assert!(first > 1_000_000 && second < 50_000, "{first} bytes, then {second}");
}

fn batch_request(id: &str) -> CreateBatchRequest {
    message(json!({"parent": LOCATION, "batchId": id, "batch": {"sparkBatch": {"mainClass": "M"}}}))
}

#[test]
fn a_real_batch_does_not_run_while_the_emulator_is_stopped() {
    let states_after = |seconds| {
        let mut project = Alone::new(Settings {
            spark: Some(Default::default()),
            pace: "realistic".parse().unwrap(),
            ..Settings::default()
        });
        project.at(0, |txn| create_batch(txn, batch_request("real")));
        project.at(seconds, |_| Ok(()));
        let batch = api::json::to_value(&*project.world.batches.all().next().unwrap().batch);
        (states(&batch).join(" "), text(&batch["stateTime"]).to_owned())
    };
    assert_eq!(states_after(3600), ("PENDING RUNNING".into(), "1970-01-01T01:00:00Z".into()));
    // By then its TTL has passed.
    assert_eq!(states_after(30 * 86_400).0, "PENDING CANCELLING CANCELLED");
}

#[test]
fn time_goes_on_when_the_machines_clock_is_set_back() {
    let mut project = Alone::new(Settings::default());
    let times = [5000, 1000, 1200].map(|seconds| project.at(seconds, |txn| Ok(txn.now())).0);
    assert_eq!(times.map(|time| time.micros() / 1_000_000), [5000, 5000, 5200]);
}

#[test]
fn after_a_restart_work_goes_on_in_a_project_that_nobody_calls() {
    let dir = TempDir::new().unwrap();
    let emulator = start_in(&dir);
    emulator.post("/storage/v1/b?project=other", json!({"name": "logs"})).ok();
    emulator.create_driver_cluster(1, json!({}));
    emulator.submit("first", driver(2048, 4, "300ms")).ok();
    let mut queued = driver(2048, 4, "0s");
    queued["sparkJob"] = json!({"properties": {"spark.eventLog.dir": "gs://logs/events"}});
    emulator.submit("queued", queued).ok();
    crash(emulator);

    let emulator = start_in(&dir);
    assert!(
        (0..100_000).any(|_| items(&emulator.get("/storage/v1/b/logs/o").ok()["items"]).len() == 1)
    );
}
