//! Google's JSON rules, errors, and the guards at the door.

use std::io::Write;

use crate::support::*;

fn raw(emulator: &Emulator, path: &str, body: impl Into<Vec<u8>>) -> Reply {
    send(emulator.request("POST", path).body(body.into()))
}

#[test]
fn bodies_are_read_as_people_and_clients_write_them() {
    let emulator = Emulator::start();
    emulator.create_cluster("c", json!({}));
    let clean = json!({"mainClass": "M", "args": ["1"], "loggingConfig": {"driverLogLevels": {"root": "INFO"}}});
    for spark_job in [
        r#""sparkJob": {"mainClass": "M", "args": ["1"], "loggingConfig": {"driverLogLevels": {"root": "INFO"}}}"#,
        r#""spark_job": {"main_class": "M", "args": "1", "logging_config": {"driver_log_levels": {"root": 4}},},"#,
        r#"sparkJob: {'mainClass': 'M', args: ['1',], properties: null, loggingConfig: {driverLogLevels: {root: 'INFO'}}}"#,
        r#""hiveJob": null, "sparkJob": {"mainJarFileUri": null, "mainClass": "M", "args": ["1"], "jarFileUris": [],
           "loggingConfig": {"driverLogLevels": {"root": "INFO"}}}, "scheduling": {"maxFailuresTotal": "0"}"#,
    ] {
        let body = format!(
            "\u{feff}{{\"job\":\r\n{{\"placement\": {{\"clusterName\": \"c\"}}, {spark_job}}}}}"
        );
        assert_eq!(raw(&emulator, "~/jobs:submit", body).ok()["sparkJob"], clean, "{spark_job}");
    }
}

#[test]
fn empty_messages_are_kept_and_empty_lists_are_not() {
    let emulator = Emulator::start();
    assert_eq!(emulator.get("~/clusters").ok(), json!({}));
    assert_eq!(emulator.create_cluster("c", json!({}))["config"]["endpointConfig"], json!({}));
    let job = emulator.submit("j", json!({"sparkJob": {"loggingConfig": {}}})).ok();
    assert_eq!(job["sparkJob"], json!({"mainClass": "Main", "loggingConfig": {}}));
}

#[test]
fn enums_are_numbers_only_on_request_also_inside_an_any() {
    let emulator = Emulator::start();
    let operation = emulator
        .post("~/clusters?%24alt=json%3Benum-encoding%3Dint", json!({"clusterName": "c"}))
        .ok();
    assert_eq!(operation["metadata"]["status"]["state"], 1);
    assert_eq!(
        emulator.get("~/clusters/c?$alt=json%3Benum-encoding=int").ok()["status"]["state"],
        2
    );
    assert_eq!(
        emulator.get("~/clusters/c?alt=json&prettyPrint=false&").ok()["status"]["state"],
        "RUNNING"
    );
}

#[test]
fn mistakes_are_worded_as_google_words_them() {
    let emulator = Emulator::start();
    for (path, body, message) in [
        (
            "~/clusters",
            r#"{"softwareConfig": {}}"#,
            r#"Invalid JSON payload received. Unknown name "softwareConfig" at 'cluster': Cannot find field."#,
        ),
        (
            "~/jobs:submit",
            r#"{"job": {"driverSchedulingConfig": {"memoryMb]": 1}}}"#,
            r#"Invalid JSON payload received. Unknown name "memoryMb]" at 'job.driver_scheduling_config': Cannot find field."#,
        ),
        (
            "~/jobs:submit",
            r#"{"task": 1}"#,
            r#"Invalid JSON payload received. Unknown name "task": Cannot find field."#,
        ),
        (
            "~/clusters",
            r#"{"clusterName": {}}"#,
            "Invalid value at 'cluster' (cluster_name), Starting an object on a scalar field",
        ),
        (
            "~/clusters",
            r#"{"config": {"workerConfig": {"numInstances": 3e9}}}"#,
            "Invalid value at 'cluster.config.worker_config.num_instances' (TYPE_INT32), 3000000000.0",
        ),
        (
            "~/clusters",
            r#"{"config": {"softwareConfig": {"optionalComponents": ["NOPE"]}}}"#,
            r#"Invalid value at 'cluster.config.software_config.optional_components[0]' (type.googleapis.com/google.cloud.dataproc.v1.Component), "NOPE""#,
        ),
        (
            "~/jobs:submit",
            r#"{"job": {"hiveJob": {}, "pigJob": {}}}"#,
            "Invalid value at 'job' (oneof), oneof field 'type_job' is already set. Cannot set 'pigJob'",
        ),
        (
            "~/clusters?colour=red",
            "{}",
            r#"Invalid JSON payload received. Unknown name "colour": Cannot bind query parameter. Field 'colour' could not be found in request message."#,
        ),
    ] {
        assert_eq!(raw(&emulator, path, body).error("INVALID_ARGUMENT"), message);
    }
    let details = &raw(&emulator, "~/clusters", r#"{"config": {"x": 1}}"#).body["error"]["details"];
    has(
        details,
        json!([{"@type": "type.googleapis.com/google.rpc.BadRequest", "fieldViolations": [{"field": "cluster.config"}]}]),
    );
    raw(&emulator, "~/clusters", "{\n\"clusterName\" \"c\"}").invalid("line 2");
    raw(&emulator, "~/clusters", b"\xff\xfe{\0").invalid("not UTF-8");
    raw(&emulator, "~/jobs:submit", "[]").invalid("Root element must be a message");
    assert_eq!(emulator.get("~/clusters").ok(), json!({}));
}

#[test]
fn a_body_past_a_limit_is_refused() {
    let emulator = Emulator::start();
    let padded = |size: usize| format!("{{\"clusterName\": \"c\"{}}}", " ".repeat(size - 20));
    let gzipped = |text: String| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        send(
            emulator
                .request("POST", "~/clusters")
                .header("content-encoding", "gzip")
                .body(encoder.finish().unwrap()),
        )
    };
    gzipped(padded((10 << 20) + 1)).invalid("exceeds the limit");
    gzipped(padded(10 << 20)).ok();
    let nested =
        |depth: usize| format!("{{\"x\":{}{}}}", "[".repeat(depth - 1), "]".repeat(depth - 1));
    raw(&emulator, "~/clusters", nested(100)).invalid("Cannot find field");
    raw(&emulator, "~/clusters", nested(101)).invalid("too deep");
    raw(&emulator, "~/clusters", nested(1_000_000)).invalid("too deep");
}

#[test]
fn an_unknown_path_is_a_json_404_and_an_unserved_method_names_itself() {
    let emulator = Emulator::start();
    emulator.get("/nothing").refused("NOT_FOUND", "GET /nothing");
    emulator.get("~/gadgets").refused("NOT_FOUND", "no route");
    let reply = emulator.get("@/batches/b/sparkApplications:search");
    assert_eq!(reply.http, 400);
    reply.refused("UNIMPLEMENTED", "BatchController.SearchSparkApplications");
}

#[test]
fn regions_are_checked_and_projects_are_apart() {
    let emulator = Emulator::start();
    emulator.create_cluster("c", json!({}));
    for region in ["us-central1-a", "us-central", "mars-north1", "US-CENTRAL1"] {
        emulator
            .get(&format!("projects/p/regions/{region}/clusters"))
            .invalid(&format!("Region '{region}' is invalid."));
    }
    for parent in ["projects/p/regions/europe-west12", "projects/example.com:q/regions/us-central1"]
    {
        let message = emulator.get(&format!("{parent}/clusters/c")).error("NOT_FOUND");
        assert_eq!(message, format!("Not found: Cluster {parent}/clusters/c"));
    }
}

#[test]
fn web_pages_are_kept_out() {
    let emulator = Emulator::with(&["--ephemeral", "--allowed-host", "ci.example.com"]);
    let with =
        |name: &str, value: &str| send(emulator.request("GET", "~/clusters").header(name, value));
    for host in [
        "localhost:1",
        "emulator",
        "[::1]:80",
        "10.0.0.1",
        "a.svc",
        "host.docker.internal:9",
        "CI.example.com",
    ] {
        with("host", host).ok();
    }
    for host in ["evil.example.com", "127.0.0.1.evil.com:80", "notgoogleapis.com", "a\"b"] {
        with("host", host).refused("PERMISSION_DENIED", "--allowed-host");
    }
    with("origin", &emulator.url).ok();
    for (name, value) in
        [("origin", "http://evil.example"), ("origin", "null"), ("sec-fetch-site", "cross-site")]
    {
        with(name, value).refused("PERMISSION_DENIED", "other sites");
    }
}

#[test]
fn a_bare_nan_is_refused_and_not_taken_as_unset() {
    let body = r#"{"clusterName": "c", "config": {"workerConfig": {"numInstances": NaN}}}"#;
    let emulator = Emulator::start();
    send(emulator.request("POST", "~/clusters").body(body)).invalid("num_instances");
}

#[test]
fn the_openapi_document_leads_back_to_this_emulator() {
    let emulator = Emulator::start();
    let document = emulator.get("/openapi.json").ok();
    assert_eq!(document["servers"], json!([{"url": emulator.url}]));
    let clusters = &document["paths"]["/v1/projects/{project}/regions/{region}/clusters"];
    assert_eq!(clusters["post"]["operationId"], "CreateCluster");
}
