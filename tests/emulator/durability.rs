use dataproc_emulator::api::Time;
use dataproc_emulator::sim::settings::Settings;
use dataproc_emulator::sim::{Caller, Inputs, World};
use tempfile::TempDir;

use crate::support::*;
use crate::{batches, storage};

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
fn time_goes_on_when_the_machines_clock_is_set_back() {
    let (settings, caller, mut world) = (Settings::default(), Caller::default(), World::default());
    let times = [5000, 1000, 1200].map(|micros| {
        let wall = Time::from_micros(micros);
        let inputs = Inputs { settings: &settings, caller: &caller, wall, neighbours: &() };
        let now;
        (world, now) = world.transact(inputs, |txn| Ok(txn.now())).unwrap();
        now.micros()
    });
    assert_eq!(times, [5000, 5000, 5200]);
}
