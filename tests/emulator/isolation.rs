//! A project is the unit of isolation: of state, of time, of faults and of latency.

use crate::support::*;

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
