use dataproc_emulator::sim::dataproc::spark::Reader;

use crate::support::*;

pub const EVENT_LOG: &str = r#"{"Event":"SparkListenerApplicationStart","App Name":"count","App ID":"app-1","Timestamp":1000,"User":"ada"}
{"Event":"SparkListenerExecutorAdded","Timestamp":1001,"Executor ID":"1","Executor Info":{"Total Cores":4}}
{"Event":"SparkListenerJobStart","Job ID":0,"Submission Time":1002,"Stage Infos":[{"Stage ID":0,"Stage Name":"map"},{"Stage ID":1,"Stage Name":"save"}]}
{"Event":"SparkListenerStageSubmitted","Stage Info":{"Stage ID":1}}
{"Event":"SparkListenerTaskEnd","Stage ID":1,"Task Info":{"Executor ID":"1"},"Task Metrics":{"Executor Run Time":70,"JVM GC Time":7,"Input Metrics":{"Bytes Read":5,"Records Read":1}}}
{"Event":"SparkListenerTaskEnd","Stage ID":1,"Task Info":{"Executor ID":"1"},"Task Metrics":{"Executor Run Time":30,"Shuffle Read Metrics":{"Local Bytes Read":2,"Remote Bytes Read":9}}}
{"Event":"SparkListenerStageCompleted","Stage Info":{"Stage ID":1}}
{"Event":"SparkListenerJobEnd","Job ID":0,"Completion Time":1500,"Job Result":{"Result":"JobSucceeded"}}
{"Event":"SparkListenerApplicationEnd","Timestamp":3000}
"#;

fn single_node(properties: Value) -> Value {
    let mut properties = json!({"properties": properties});
    properties["properties"]["dataproc:dataproc.allow.zero.workers"] = json!("true");
    json!({"softwareConfig": properties})
}

fn with_history_server() -> Emulator {
    let emulator = Emulator::frozen();
    emulator.create_cluster(
        "phs",
        single_node(json!({
            "spark:spark.history.fs.logDirectory": "gs://history/*/spark-job-history",
            "mapred:mapreduce.jobhistory.read-only.dir-pattern": "gs://history/*/done",
            "dataproc:yarn.atsv2.bigtable.instance": "projects/p/instances/timeline",
        })),
    );
    emulator
}

fn applications(emulator: &Emulator, path: &str) -> Value {
    emulator
        .get(&format!("/gateway/{REGION}/clusters/phs/sparkhistory/api/v1/applications{path}"))
        .ok()
}

#[test]
fn a_history_server_shows_the_work_of_deleted_clusters_and_of_batches() {
    let emulator = with_history_server();
    for (id, directory) in [("one", "one"), ("two", "two"), ("unmatched", "too/deep")] {
        let properties = json!({"spark:spark.eventLog.dir": format!("gs://history/{directory}/spark-job-history")});
        emulator.create_cluster("c", single_node(properties));
        emulator.submit(id, json!({})).ok();
        emulator.finished(emulator.delete("~/clusters/c"));
        emulator.advance("1s");
    }
    let server =
        json!({"sparkHistoryServerConfig": {"dataprocCluster": format!("{REGION}/clusters/phs")}});
    let batch = json!({"sparkBatch": {"mainClass": "M"}, "environmentConfig": {"peripheralsConfig": server}});
    emulator.finished(emulator.post("@/batches?batchId=nightly", batch));
    let names = [
        format!("{LOCATION}/batches/nightly"),
        format!("{REGION}/jobs/two"),
        format!("{REGION}/jobs/one"),
    ];
    has(
        &applications(&emulator, ""),
        names.map(|name| json!({"name": name, "simulated": true})).into(),
    );
    assert_eq!(items(&applications(&emulator, "?name=JOBS/t")).len(), 1);
    let own = emulator
        .get(&format!("/gateway/{LOCATION}/batches/nightly/sparkhistory/api/v1/applications"))
        .ok();
    has(&own, json!([{"attempts": [{"completed": true}]}]));
}

#[test]
fn a_running_job_shows_only_with_a_flushing_stream() {
    let emulator = with_history_server();
    emulator.create_cluster(
        "c",
        single_node(json!({"spark:spark.eventLog.dir": "gs://history/c/spark-job-history"})),
    );
    for kind in ["BASIC", "FLUSHABLE_COMPOSITE"] {
        let properties =
            json!({"spark.history.fs.gs.outputstream.type": kind, "spark.app.name": kind});
        emulator.submit(kind, json!({"labels": {"emulator-duration": "1m"}, "sparkJob": {"properties": properties}})).ok();
    }
    has(
        &applications(&emulator, ""),
        json!([{"name": "FLUSHABLE_COMPOSITE", "attempts": [{"completed": false}]}]),
    );
    emulator.advance("1m");
    assert_eq!(applications(&emulator, "?status=completed"), applications(&emulator, ""));
    assert_eq!(items(&applications(&emulator, "")).len(), 2);
}

#[test]
fn an_uploaded_log_is_summed_and_a_damaged_one_says_so() {
    let emulator = with_history_server();
    emulator.post("/storage/v1/b?project=p", json!({"name": "history"})).ok();
    let upload = |log: &str| {
        let path = "/upload/storage/v1/b/history/o?uploadType=media&name=x/spark-job-history/app-1";
        send(emulator.request("POST", path).body(log.to_owned())).ok();
    };
    upload(EVENT_LOG);
    has(
        &applications(&emulator, "/app-1"),
        json!({"caveat": null, "attempts": [{"duration": 2000}]}),
    );
    has(&applications(&emulator, "/app-1/jobs"), json!([{"status": "SUCCEEDED", "name": "save"}]));
    has(
        &applications(&emulator, "/app-1/stages"),
        json!([{"status": "COMPLETE", "inputBytes": 5}, {"status": "SKIPPED"}]),
    );
    let executor =
        json!({"totalCores": 4, "totalDuration": 100, "totalGCTime": 7, "totalShuffleRead": 11});
    has(&applications(&emulator, "/app-1/executors"), json!([executor]));
    upload(&EVENT_LOG[..EVENT_LOG.find("Remote").unwrap()]);
    contains(text(&applications(&emulator, "/app-1")["caveat"]), "Partial");
    has(&applications(&emulator, "/app-1/executors"), json!([{"totalDuration": 70}]));
}

#[test]
fn other_records_go_where_they_are_configured() {
    let emulator = with_history_server();
    emulator.create_cluster(
        "c",
        single_node(json!({
            "mapred:mapreduce.jobhistory.done-dir": "gs://history/c/done",
            "yarn:yarn.nodemanager.remote-app-log-dir": "gs://history/c/yarn-logs",
            "dataproc:yarn.atsv2.bigtable.instance": "projects/p/instances/timeline",
        })),
    );
    for (kind, spec) in
        [("hadoopJob", json!({"mainClass": "M"})), ("hiveJob", json!({"queryFileUri": "gs://b/q"}))]
    {
        emulator.submit(kind, json!({"sparkJob": null, kind: spec})).ok();
    }
    let objects = emulator.get("/storage/v1/b/history/o").ok().to_string();
    ["c/done/job_", "c/yarn-logs/root/logs/application_"]
        .iter()
        .for_each(|name| contains(&objects, name));
    let timeline = emulator
        .get(&format!("/gateway/{REGION}/clusters/phs/apphistory/ws/v2/timeline/apps"))
        .ok();
    has(&timeline, json!([{"type": "HIVE", "info": {"state": "DONE"}}]));
}

#[test]
fn the_pages_limits_warn_and_a_missing_bigtable_instance_refuses() {
    let emulator = Emulator::configured("outside: {bigtableInstances: [timeline]}", &[]);
    let software = json!({"imageVersion": "2.1", "properties": {"spark:spark.eventLog.dir": "gs://history/c/spark"}});
    emulator.create_cluster("c", json!({"softwareConfig": software}));
    let properties = json!({
        "spark:spark.history.fs.logDirectory": "gs://history/*/spark",
        "spark:spark.eventLog.dir": "gs://other/spark",
        "flink:historyserver.archive.fs.dir": "gs://history/*/flink",
    });
    let security = json!({"kerberosConfig": {"enableKerberos": true}});
    let operation = emulator
        .try_cluster(
            "phs",
            json!({"softwareConfig": {"properties": properties}, "securityConfig": security}),
        )
        .ok();
    for phrase in ["single node", "Kerberos", "FLINK", "same bucket", "same image version"] {
        contains(&operation["metadata"]["warnings"].to_string(), phrase);
    }
    let missing =
        single_node(json!({"dataproc:yarn.atsv2.bigtable.instance": "projects/p/instances/other"}));
    emulator.try_cluster("late", missing).invalid("Bigtable");
}

#[test]
fn analysis_names_the_cause() {
    let emulator = Emulator::frozen();
    let held =
        json!({"sparkBatch": {"mainClass": "M"}, "labels": {"emulator-duration": "forever"}});
    let analyze = |id: &str| emulator.post(&format!("@/batches/{id}:analyze"), json!({}));
    for (id, finish, cause) in [
        ("memory", json!({"outcome": "oom"}), "ran out of memory"),
        (
            "class",
            json!({"message": "java.lang.ClassNotFoundException: M"}),
            "class is missing: java.lang",
        ),
        ("expired", Value::Null, "by its TTL"),
    ] {
        emulator.post(&format!("@/batches?batchId={id}"), held.clone()).ok();
        analyze(id).refused("FAILED_PRECONDITION", "ended");
        match finish {
            Value::Null => emulator.advance("5h"),
            finish => drop(emulator.post(&format!("!/batches/{id}:finish"), finish).ok()),
        }
        let metadata = &analyze(id).ok()["metadata"];
        contains(text(&metadata["description"]), "Rule-based");
        contains(text(&metadata["warnings"][0]), cause);
    }
}

/// A snapshot is the way to give a batch an event log without running Spark.
#[test]
fn an_event_log_shows_collection_and_skew_and_gives_the_metrics_that_are_asked_for() {
    let emulator = Emulator::frozen();
    let runtime = json!({"properties": {"spark.dataproc.executor.metrics": "executor:jvmGCTime"}});
    emulator
        .post(
            "@/batches?batchId=slow",
            json!({"sparkBatch": {"mainClass": "M"}, "runtimeConfig": runtime}),
        )
        .ok();
    let mut reader = Reader::default();
    reader
        .feed(EVENT_LOG.replace(r#"70,"JVM GC Time":7"#, r#"70000,"JVM GC Time":9000"#).as_bytes());
    let mut snapshot = emulator.get("!/snapshot").ok();
    snapshot["rows"]["batches"][0]["findings"]["application"] = json!(reader.finish());
    emulator.put("!/snapshot", snapshot).ok();

    let warnings = &emulator.post("@/batches/slow:analyze", json!({})).ok()["metadata"]["warnings"];
    contains(text(&warnings[0]), "Garbage collection took 9000 of the tasks' 70030 ms");
    contains(text(&warnings[1]), "Stage 1 is skewed");
    let series = |name| {
        let filter = format!("metric.type=custom.googleapis.com/spark/executor/executor/{name}");
        emulator
            .get(&format!("/v3/projects/p/timeSeries?filter={filter}&interval.endTime={START}"))
            .ok()
    };
    assert_eq!(series("jvmGCTime")["timeSeries"][0]["points"][0]["value"]["int64Value"], "9000");
    assert_eq!(series("runTime"), json!({}));
}

#[test]
fn a_cluster_on_gke_writes_where_its_history_server_reads() {
    let emulator = with_history_server();
    let gke = json!({"gkeClusterTarget": format!("{LOCATION}/clusters/gke")});
    let config = json!({
        "kubernetesClusterConfig": {"gkeClusterConfig": gke, "kubernetesSoftwareConfig": {"componentVersion": {"SPARK": "latest"}}},
        "auxiliaryServicesConfig": {"sparkHistoryServerConfig": {"dataprocCluster": format!("{REGION}/clusters/phs")}},
    });
    emulator.finished(
        emulator.post("~/clusters", json!({"clusterName": "c", "virtualClusterConfig": config})),
    );
    emulator.submit("j", json!({})).ok();
    has(&applications(&emulator, ""), json!([{"name": format!("{REGION}/jobs/j")}]));
}

#[test]
fn every_gateway_link_of_a_default_cluster_opens() {
    let emulator = Emulator::start();
    let cluster =
        emulator.create_cluster("c", json!({"endpointConfig": {"enableHttpPortAccess": true}}));
    let links = cluster["config"]["endpointConfig"]["httpPorts"].as_object().unwrap();
    assert_eq!(links.len(), 6);
    for (title, url) in links {
        assert_eq!(
            emulator.get(text(url).strip_prefix(&emulator.url).unwrap()).http,
            200,
            "{title}"
        );
    }
}

#[test]
fn the_spark_runner_refuses_to_start_unsafely_or_without_spark() {
    for (bind, phrase) in [("0.0.0.0", "needs --token"), ("127.0.0.1", "pip install pyspark")] {
        let mut serve =
            command(&["serve", "--ephemeral", "--port=0", "--runner=spark", "--bind", bind]);
        let output = serve.env("SPARK_HOME", "/nonexistent").output().unwrap();
        assert!(!output.status.success());
        contains(&String::from_utf8_lossy(&output.stderr), phrase);
    }
}

#[test]
fn the_front_page_has_the_newest_application_whatever_its_id() {
    let emulator = with_history_server();
    for name in ["old", "c"] {
        emulator.create_cluster(
            name,
            single_node(json!({"spark:spark.eventLog.dir": "gs://history/all/spark-job-history"})),
        );
        emulator.advance("1s");
    }
    (0..101).for_each(|number| drop(emulator.submit(&format!("j{number}"), json!({})).ok()));
    emulator.submit("latest", json!({"placement": {"clusterName": "old"}})).ok();
    let page = emulator
        .request("GET", &format!("/gateway/{REGION}/clusters/phs/sparkhistory/"))
        .send()
        .unwrap();
    contains(&page.text().unwrap(), "jobs/latest");
}

#[test]
fn clusters_made_at_one_instant_keep_their_event_logs_apart() {
    let emulator = with_history_server();
    let properties = json!({"spark:spark.eventLog.dir": "gs://history/all/spark-job-history"});
    for id in ["one", "two"] {
        emulator.create_cluster(id, single_node(properties.clone()));
        emulator.submit(id, json!({"placement": {"clusterName": id}})).ok();
    }
    assert_eq!(items(&applications(&emulator, "")).len(), 2);
}

#[test]
fn a_job_outside_yarn_shows_once_however_often_it_restarts() {
    let emulator = Emulator::start();
    emulator.create_cluster("phs", json!({}));
    let job = json!({
        "placement": {"clusterName": "phs"}, "labels": {"emulator-outcome": "fail"},
        "scheduling": {"maxFailuresTotal": 3}, "sparkJob": {"properties": {"spark.master": "local"}},
    });
    emulator.submit("j", job).ok();
    assert_eq!(items(&applications(&emulator, "")).len(), 1);
}
