//! What the simulation asks of real Spark. `tests/clients/` has Spark run it.

use dataproc_emulator::api::v1::cluster_status::State;
use dataproc_emulator::sim::Row;
use dataproc_emulator::sim::dataproc::clusters::{create_cluster, delete_cluster};
use dataproc_emulator::sim::dataproc::jobs::submit_job;
use dataproc_emulator::sim::dataproc::serverless::batches::create_batch;
use dataproc_emulator::sim::dataproc::spark::Submission;
use dataproc_emulator::sim::dataproc::spark::processes::{self, Report};
use dataproc_emulator::sim::platform::storage::is_volume;
use dataproc_emulator::sim::settings::{LocalSpark, Settings};
use serde_json::Value;

use crate::durability::Alone;
use crate::grpc::message;
use crate::support::*;

fn with_cluster(config: Value) -> Alone {
    let jars = ["delta-spark.jar", "spark-avro.jar"].map(Into::into).into();
    let spark = Some(LocalSpark { version: "3.5.3".into(), jars });
    let mut project = Alone::new(Settings { spark, ..Settings::default() });
    let cluster = json!({"clusterName": "c", "config": config});
    project.at(0, |txn| create_cluster(txn, message(in_region(json!({"cluster": cluster})))));
    project
}

fn in_region(mut request: Value) -> Value {
    overlay(&mut request, json!({"projectId": "p", "region": "us-central1"}));
    request
}

fn with_properties(properties: Value) -> Value {
    json!({"softwareConfig": {"properties": properties}})
}

fn submitted(project: &mut Alone, program: Value) -> Submission {
    let job = json!({"placement": {"clusterName": "c"}, "pysparkJob": program});
    project.at(0, |txn| submit_job(txn, message(in_region(json!({"job": job})))));
    Submission::clone(&project.world.processes.all().next().unwrap().submission)
}

fn end_process(project: &mut Alone, code: i32) {
    let key = project.world.processes.all().next().unwrap().key().clone();
    let report = Report { code: Some(code), ..Report::default() };
    project.at(0, |txn| {
        processes::exited(txn, &key, report);
        Ok(())
    });
}

fn delete(project: &mut Alone) {
    project.at(0, |txn| delete_cluster(txn, message(in_region(json!({"clusterName": "c"})))));
}

fn volume_count(project: &Alone) -> usize {
    project.world.bucket_uses.all().filter(|row| is_volume(&row.bucket)).count()
}

#[test]
fn a_file_with_no_scheme_is_on_the_default_file_system() {
    let on_storage = with_properties(json!({"core:fs.defaultFS": "gs://b/"}));
    for (config, given, expected) in [
        (json!({}), "/a/x.py", "hdfs://c-m/a/x.py"),
        (json!({}), "x.py", "hdfs://c-m/user/root/x.py"),
        (json!({}), "/at/10:/x.py", "hdfs://c-m/at/10:/x.py"),
        (json!({}), "file:/a/x.py", "file:/a/x.py"),
        (json!({"masterConfig": {"numInstances": 3}}), "/x.py", "hdfs://c/x.py"),
        (on_storage, "/x.py", "gs://b/x.py"),
    ] {
        let submission = submitted(&mut with_cluster(config), json!({"mainPythonFileUri": given}));
        assert_eq!(submission.main_file.unwrap(), expected);
    }
}

#[test]
fn a_metastore_is_the_emulators_unless_another_host_is_named() {
    for (uris, is_own) in [("thrift://c-m:9083", true), ("thrift://elsewhere:9083", false)] {
        let mut on_cluster =
            with_cluster(with_properties(json!({"hive:hive.metastore.uris": uris})));
        let inherited = submitted(&mut on_cluster, json!({"mainPythonFileUri": "x.py"}));
        let program = json!({"mainPythonFileUri": "x.py", "properties": {"spark.hadoop.hive.metastore.uris": uris}});
        let own = submitted(&mut with_cluster(json!({})), program);
        assert_eq!([inherited, own].map(|it| it.site.metastore.is_some()), [is_own; 2]);
    }
}

#[test]
fn a_components_jars_are_only_on_a_cluster_that_has_it() {
    let jars_with = |components: &[&str]| {
        let mut project =
            with_cluster(json!({"softwareConfig": {"optionalComponents": components}}));
        submitted(&mut project, json!({"mainPythonFileUri": "x.py"})).site.jars
    };
    assert_eq!(jars_with(&[]), ["spark-avro.jar"]);
    assert_eq!(jars_with(&["DELTA"]), ["delta-spark.jar", "spark-avro.jar"]);
}

#[test]
fn a_volume_goes_with_its_cluster_or_batch_and_a_services_stays() {
    let service = "projects/p/locations/us-central1/services/s";
    let mut project =
        with_cluster(json!({"metastoreConfig": {"dataprocMetastoreService": service}}));
    submitted(&mut project, json!({"mainPythonFileUri": "x.py"}));
    end_process(&mut project, 0);
    assert_eq!(volume_count(&project), 2);
    delete(&mut project);
    assert_eq!(volume_count(&project), 1);

    let environment = json!({"peripheralsConfig": {"metastoreService": service}});
    let batch = json!({"sparkBatch": {"mainClass": "M"}, "environmentConfig": environment});
    project.at(0, |txn| create_batch(txn, message(json!({"parent": LOCATION, "batch": batch}))));
    assert_eq!(volume_count(&project), 2);
    end_process(&mut project, 1);
    assert_eq!(volume_count(&project), 1);
}

#[test]
fn a_cluster_waits_for_pip_and_a_delete_stops_it() {
    let installing = || with_cluster(with_properties(json!({"dataproc:pip.packages": "a==1, b"})));
    let state = |project: &Alone| project.world.clusters.all().next().unwrap().state();
    for (code, expected) in [(0, State::Running), (1, State::Error)] {
        let mut project = installing();
        assert_eq!(state(&project), State::Creating);
        end_process(&mut project, code);
        assert_eq!(state(&project), expected);
    }
    let mut project = installing();
    assert_eq!(
        project.world.processes.all().next().unwrap().submission.site.packages,
        ["a==1", "b"]
    );
    delete(&mut project);
    assert!(project.world.processes.is_empty());
}
