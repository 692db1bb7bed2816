//! `--config`: seeds, and the mistakes that people make in them.

use tempfile::TempDir;

use crate::batches::{batch, create};
use crate::cli::{failure, stdout};
use crate::durability::crash;
use crate::support::*;

const CONFIG: &str = "
freezeAt: 2030-01-01T00:00:00Z
buckets:
  - name: code
    folder: jobs
    objects: {notes.txt: hello}
  - name: '{project}-data'
autoscalingPolicies:
  - body:
      id: pol
      workerConfig: {maxInstances: 5}
      basicAlgorithm: {yarnConfig: {scaleUpFactor: 1, gracefulDecommissionTimeout: 0s}}
clusters:
  - body:
      clusterName: c
      labels: {tier: 1, shared: true}
      config:
        softwareConfig: {imageVersion: 2.3}
        autoscalingConfig: {policyUri: pol}
  - {project: other, region: europe-west1, body: {clusterName: theirs}}
workflowTemplates:
  - body: {id: flow}
rules:
  - {match: {id: slow}, duration: 1h}
quotas: {CPUS: 100}
";

fn start(dir: &TempDir, config: &str) -> Emulator {
    std::fs::create_dir_all(dir.path().join("jobs/etl")).unwrap();
    std::fs::write(dir.path().join("jobs/etl/main.py"), "print(1)").unwrap();
    std::fs::write(dir.path().join("config.yaml"), config).unwrap();
    let [config, data] =
        ["config.yaml", "data"].map(|name| dir.path().join(name).display().to_string());
    Emulator::with(&["--pace=realistic", "--config", &config, "--data-dir", &data])
}

#[test]
fn seeds_are_ready_in_every_project_on_first_use() {
    let dir = TempDir::new().unwrap();
    let emulator = start(&dir, CONFIG);
    assert_eq!(emulator.download("gs://code/etl/main.py").unwrap(), b"print(1)");
    emulator.get("/storage/v1/b/fresh-data").ok();
    has(
        &emulator.cluster("c"),
        json!({
            "status": {"state": "RUNNING", "stateStartTime": START},
            "labels": {"tier": "1", "shared": "true"},
            "config": {"softwareConfig": {"imageVersion": "2.3.37-debian12"}},
        }),
    );
    emulator.get("~/workflowTemplates/flow").ok();
    assert_eq!(emulator.get("!/quotas").ok(), json!({"CPUS": 100}));
    assert_eq!(
        ["other", "p"].map(|project| emulator
            .get(&format!("projects/{project}/regions/europe-west1/clusters/theirs"))
            .http),
        [200, 404]
    );
}

#[test]
fn a_restart_plants_nothing_twice_and_a_reset_brings_seeds_back() {
    let dir = TempDir::new().unwrap();
    let emulator = start(&dir, CONFIG);
    let uuid = emulator.cluster("c")["clusterUuid"].clone();
    emulator.delete("~/workflowTemplates/flow").ok();
    emulator.delete("/storage/v1/b/code/o/etl%2Fmain.py").ok();
    crash(emulator);

    let emulator = start(&dir, CONFIG);
    assert_eq!(
        (
            emulator.cluster("c")["clusterUuid"].clone(),
            emulator.get("~/workflowTemplates/flow").http
        ),
        (uuid, 404)
    );
    emulator.post("!:reset", json!({})).ok();
    emulator.get("~/workflowTemplates/flow").ok();
    assert_eq!(emulator.download("gs://code/etl/main.py").unwrap(), b"print(1)");
    crash(emulator);

    let emulator = start(&dir, &CONFIG.replace("duration: 1h", "duration: 2h"));
    has(&emulator.get("!/rules").ok()["rules"], json!([{"duration": "2h"}]));
    assert_eq!(emulator.download("gs://code/etl/main.py").unwrap(), b"print(1)");
}

#[test]
fn a_file_that_leaves_the_folder_leaves_the_bucket_and_the_rules_stay_as_they_were() {
    let dir = TempDir::new().unwrap();
    let old = dir.path().join("jobs/old.py");
    std::fs::create_dir(dir.path().join("jobs")).unwrap();
    std::fs::write(&old, "").unwrap();
    let emulator = start(&dir, CONFIG);
    emulator.post("/upload/storage/v1/b/code/o?name=uploaded", json!({})).ok();
    emulator.rule(json!({"duration": "1s"}));
    create(&emulator, "slow", json!({})).ok();
    let rules = emulator.get("!/rules").ok();
    has(&rules["rules"], json!([{"fired": 1}, {"fired": 0}]));
    crash(emulator);

    std::fs::remove_file(old).unwrap();
    let emulator = start(&dir, CONFIG);
    let names = ["etl/main.py", "notes.txt", "uploaded"].map(|name| json!({"name": name}));
    has(&emulator.get("/storage/v1/b/code/o").ok()["items"], json!(names));
    assert_eq!(emulator.get("!/rules").ok(), rules);
}

#[test]
fn a_changed_config_is_planted_whatever_the_project_has_become() {
    let dir = TempDir::new().unwrap();
    let emulator = start(&dir, &CONFIG.replace("CPUS: 100", "CPUS: 16"));
    emulator.rule(json!({"match": {"kind": "cluster"}, "outcome": "zone-exhausted"}));
    emulator.advance("10days");
    emulator.post("!/clock:resume", json!({})).ok();
    crash(emulator);

    let config = CONFIG.replace("clusters:", "clusters:\n  - body: {clusterName: added}");
    let emulator = start(&dir, &config);
    assert_eq!(emulator.cluster("added")["status"]["state"], "RUNNING");
    contains(text(&emulator.get("!/clock").ok()["time"]), "2030-01-11");
    crash(emulator);

    let emulator = Emulator::with(&["--data-dir", dir.path().join("data").to_str().unwrap()]);
    assert_eq!(emulator.get("!/quotas").ok(), json!({}));
    has(&emulator.get("!/rules").ok()["rules"], json!([{"outcome": "zone-exhausted"}]));
}

#[test]
fn seeds_and_clients_agree_on_the_project_and_region() {
    let script = r#"echo "$CLOUDSDK_CORE_PROJECT $CLOUDSDK_DATAPROC_REGION"; "$0" snapshot save "$1"; cat "$1""#;
    for (config, own_region, project, region) in [
        ("", "europe-west1", "test-project", "europe-west1"),
        ("project: mine\nregion: asia-east1\n", "europe-west1", "mine", "asia-east1"),
    ] {
        let (config, snapshot) =
            (file_with(format!("{config}clusters: [body: {{clusterName: c}}]")), file_with(""));
        let mut run = command(&[
            "run",
            "--config",
            config.path().to_str().unwrap(),
            "sh",
            "-c",
            script,
            BINARY,
        ]);
        run.arg(snapshot.path())
            .env("CLOUDSDK_DATAPROC_REGION", own_region)
            .env("CLOUDSDK_CONFIG", "/nonexistent");
        let printed = stdout(&mut run);
        contains(&printed, &format!("{project} {region}\n"));
        contains(&printed, &format!("projects/{project}/regions/{region}/clusters/c"));
    }
}

#[test]
fn a_seeded_bucket_can_lack_a_main_file() {
    let dir = TempDir::new().unwrap();
    let emulator = start(&dir, CONFIG);
    for (id, file, state) in [
        ("here", "gs://code/etl/main.py", "SUCCEEDED"),
        ("typo", "gs://code/etl/mian.py", "FAILED"),
        ("away", "gs://elsewhere/main.py", "SUCCEEDED"),
    ] {
        create(&emulator, id, json!({"pysparkBatch": {"mainPythonFileUri": file}})).ok();
        emulator.advance("5m");
        assert_eq!(batch(&emulator, id)["state"], state);
    }
    contains(
        text(&batch(&emulator, "typo")["stateMessage"]),
        "File not found: gs://code/etl/mian.py",
    );
}

#[test]
fn a_file_loads_the_same_however_it_was_saved() {
    let yaml = "clusters:\n  - body:\n      clusterName: c\n      labels:\n        city: zürich\n";
    let json = json!({"clusters": [{"body": {"clusterName": "c", "labels": {"city": "zürich"}}}]});
    let utf16: Vec<u8> =
        format!("\u{feff}{yaml}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [
        yaml.into(),
        format!("\u{feff}{}", yaml.replace('\n', "\r\n")).into(),
        format!("{json:#}").replace("  ", "\t").into(),
        utf16,
    ] {
        let file = file_with(content);
        let emulator = Emulator::with(&["--ephemeral", "--config", file.path().to_str().unwrap()]);
        assert_eq!(emulator.cluster("c")["labels"]["city"], "zürich");
    }
    assert_eq!(Emulator::configured("# nothing yet\n", &[]).get("~/clusters").ok(), json!({}));
    assert_eq!(
        Emulator::configured("clusters:\n# - body: {}\n", &[]).get("~/clusters").ok(),
        json!({})
    );
    let latin = file_with(b"# caf\xe9\n");
    contains(
        &failure(&mut command(&[
            "--ephemeral",
            "--port=0",
            "--config",
            latin.path().to_str().unwrap(),
        ])),
        "UTF-8",
    );
}

#[test]
fn a_mistake_names_the_file_the_line_and_the_field() {
    for (config, line, field) in [
        ("buckets:\n- {name: bkt, project: my project}", 2, "Project ID"),
        ("clusters:\n- body: {clusterName: c}\n- body: {clusterName: c}", 3, "'c' is already in"),
        ("freezeAt: 2030-01-01", 1, "such as 2030-01-01T00:00:00Z"),
        ("rules:\n- match:\n    main: *_slow.py", 3, "put quotes"),
        ("buckets:\n- name: {project}-data", 2, "put quotes"),
        ("clusters: []\nclustres: []\n", 2, "clustres"),
        ("clusters:\n  - body:\n      clusterName: c\n      confg: {}\n", 4, "confg"),
        (
            "clusters:\n  - body: {clusterName: ok}\n  - body: {clusterName: c, config: {workerConfig: {numInstances: 20000}}}\n",
            3,
            "worker_config.num_instances",
        ),
        (
            "rules:\n  - duration: 1m\n  - match: {method: GetJbo}\n    error: INTERNAL\n",
            3,
            "match.method",
        ),
        ("rules:\n  - match: {kind: job}\n    outcome: explode\n", 3, "explode"),
        ("rules:\n  - duration: 1m\n    times: many\n", 3, "rules[0].times: "),
        ("rules:\n  - duration: 1m\n    times: -1\n", 3, "expected a whole number"),
        ("rules:\n  - duration: 1m\n    match: {args: {a: b}}\n", 3, "rules[0].match.args: "),
        ("quotas:\n  CPUS: [1]\n", 2, "quotas.CPUS: "),
        (
            "clusters:\n  - body:\n      config:\n        workerConfig: {numInstances: two}\n",
            4,
            "clusters[0].body.config.workerConfig.numInstances: expected a whole number",
        ),
        ("buckets:\n  - {name: bkt, folder: missing}\n", 2, "folder"),
        ("iam:\n  bindings:\n    - {role: roles/dataproc.veiwer, members: []}\n", 3, "'role'"),
    ] {
        let file = file_with(config);
        let path = file.path().to_str().unwrap();
        let message = failure(&mut command(&["--ephemeral", "--port=0", "--config", path]));
        [path, &format!("line {line}"), field].iter().for_each(|part| contains(&message, part));
    }
}

#[test]
fn an_anchor_can_be_used_many_times() {
    let reuse = |number| format!("  - {{match: {{id: job{number}}}, duration: *long}}\n");
    let rules: String = (1..300).map(reuse).collect();
    let emulator =
        Emulator::configured(&format!("rules:\n  - {{duration: &long 2h}}\n{rules}"), &[]);
    let rules = emulator.get("!/rules").ok();
    has(&rules["rules"][299], json!({"match": {"id": "job299"}, "duration": "2h"}));
}

#[test]
fn quoted_numbers_and_names_in_any_case_read_as_their_plain_forms() {
    let typed = json!([
        {"match": {"kind": "JOB"}, "times": "3", "outcome": "OOM", "memoryUsedMb": " 512"},
        {"match": {"kind": "Cluster"}, "outcome": "ZONE_EXHAUSTED"},
        {"match": {"method": "GetJob"}, "error": "deadline_exceeded", "afterApply": "True"},
    ]);
    let plain = json!([
        {"match": {"kind": "job"}, "times": 3, "outcome": "oom", "memoryUsedMb": 512},
        {"match": {"kind": "cluster"}, "outcome": "zone-exhausted"},
        {"match": {"method": "GetJob"}, "error": "DEADLINE_EXCEEDED", "afterApply": true},
    ]);
    let config = format!(
        "rules: {typed}\nquotas: {{CPUS: '24'}}\n\
         clusters: [body: {{clusterName: c, config: {{workerConfig: {{numInstances: '3'}}}}}}]"
    );
    let emulator = Emulator::configured(&config, &[]);
    has(&emulator.get("!/rules").ok()["rules"], plain.clone());
    assert_eq!(emulator.get("!/quotas").ok(), json!({"CPUS": 24}));
    assert_eq!(emulator.cluster("c")["config"]["workerConfig"]["numInstances"], 3);
    has(&emulator.post("!/rules", typed).ok()["rules"], plain);
    for times in ["many", "null", "-3", "1.5"] {
        let refusal = emulator.post("!/rules", json!({"duration": "1s", "times": times}));
        refusal
            .invalid(&format!("times: invalid type: string \"{times}\", expected a whole number"));
    }
}

#[test]
fn a_file_with_one_rule_names_its_mistyped_field() {
    let file = file_with("{times: three, outcome: fail}");
    contains(&failure(command(&["rules", "add"]).arg(file.path())), ": times: invalid type");
}
