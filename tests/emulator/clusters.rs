//! Creating clusters: defaults, validation and failures.

use crate::support::*;

const COMPUTE: &str = "https://www.googleapis.com/compute/v1/projects/p";

#[test]
fn a_create_answers_pending_and_is_done_by_the_next_read() {
    let emulator = Emulator::start();
    let started = emulator.try_cluster("c", json!({})).ok();
    has(
        &started,
        json!({"done": null, "metadata": {"status": {"state": "PENDING"}, "operationType": "CREATE", "description": "Create cluster with 2 workers"}}),
    );
    contains(text(&started["metadata"]["warnings"][0]), "No image specified.");
    let operation = emulator.poll(&started);
    assert_eq!(states(&operation["metadata"]), ["PENDING", "RUNNING", "DONE"]);
    has(
        &operation["response"],
        json!({"clusterName": "c", "status": null, "config": {"workerConfig": {"instanceNames": null}}}),
    );
    assert_eq!(states(&emulator.cluster("c")), ["CREATING", "RUNNING"]);
    let message = emulator.try_cluster("c", json!({})).error("ALREADY_EXISTS");
    assert_eq!(
        message,
        format!("Already exists: Failed to create cluster: Cluster {REGION}/clusters/c")
    );
}

#[test]
fn a_bare_cluster_gets_googles_defaults() {
    let emulator = Emulator::start();
    let cluster = emulator.create_cluster("c", json!({}));
    has(
        &cluster,
        json!({
            "labels": {"goog-dataproc-autozone": "enabled", "goog-dataproc-cluster-uuid": cluster["clusterUuid"], "goog-dataproc-location": "us-central1"},
            "config": {
                "gceClusterConfig": {"internalIpOnly": true, "networkUri": format!("{COMPUTE}/global/networks/default"), "shieldedInstanceConfig": {"enableVtpm": true}},
                "masterConfig": {"instanceNames": ["c-m"], "diskConfig": {"bootDiskSizeGb": 1000, "bootDiskType": "pd-standard"}},
                "workerConfig": {"instanceNames": ["c-w-0", "c-w-1"], "diskConfig": {"bootDiskType": "hyperdisk-balanced"}},
                "secondaryWorkerConfig": null,
                "softwareConfig": {"imageVersion": "2.2.88-debian12"},
            },
        }),
    );
    let bucket = text(&cluster["config"]["configBucket"]);
    assert!(bucket.starts_with("dataproc-staging-us-central1-"));
    emulator.get(&format!("/storage/v1/b/{bucket}")).ok();
    assert_eq!(emulator.create_cluster("d", json!({}))["config"]["configBucket"], bucket);
}

#[test]
fn image_versions_are_completed_and_bring_their_own_defaults() {
    let emulator = Emulator::start();
    for (name, given, full, internal_only, scopes, retired) in [
        ("a", "2.0", "2.0.161-debian10", false, 8, true),
        ("b", "2.1.20-rocky8", "2.1.20-rocky8", false, 1, true),
        ("c", "2.3-ml-ubuntu22", "2.3.37-ml-ubuntu22", true, 1, false),
        ("d", "3.0", "3.0.3-debian13", true, 1, false),
    ] {
        let operation =
            emulator.try_cluster(name, json!({"softwareConfig": {"imageVersion": given}})).ok();
        assert_eq!(operation["metadata"]["warnings"].to_string().contains("retired"), retired);
        let config = &emulator.cluster(name)["config"];
        has(
            config,
            json!({"softwareConfig": {"imageVersion": full}, "gceClusterConfig": {"internalIpOnly": internal_only}}),
        );
        assert_eq!(items(&config["gceClusterConfig"]["serviceAccountScopes"]).len(), scopes);
    }
}

#[test]
fn sizes_follow_the_machine_type() {
    let emulator = Emulator::start();
    // The first four are recorded; the custom type has the memory and cores of the third.
    for (machine, node_mb, executor) in [
        ("e2-standard-2", "6554", "2893m"),
        ("n1-standard-4", "12624", "5739m"),
        ("n2-standard-4", "13544", "6157m"),
        ("n1-standard-8", "26448", "12022m"),
        ("n2-custom-4-16384", "13544", "6157m"),
    ] {
        let config = json!({"workerConfig": {"machineTypeUri": machine}, "softwareConfig": {"properties": {"spark:spark.ui.port": "1"}}});
        has(
            &emulator.create_cluster(machine, config)["config"]["softwareConfig"]["properties"],
            json!({
                "yarn:yarn.nodemanager.resource.memory-mb": node_mb,
                "spark:spark.executor.memory": executor,
                "spark:spark.ui.port": "1",
            }),
        );
    }
}

#[test]
fn a_single_node_cluster_matches_its_recording() {
    let config = json!({
        "masterConfig": {"machineTypeUri": "n2-standard-4", "diskConfig": {"bootDiskSizeGb": 500}},
        "workerConfig": {"diskConfig": {}},
        "softwareConfig": {"imageVersion": "2.1", "properties": {"dataproc:dataproc.allow.zero.workers": "true"}},
    });
    let cluster = Emulator::start().create_cluster("c", config);
    has(
        &cluster,
        json!({
            "config": {"workerConfig": null, "softwareConfig": {"properties": {"mapred:mapreduce.job.maps": "9", "mapred:mapreduce.job.reduces": "3"}}},
            "metrics": {
                "yarnMetrics": {"yarn-nodes-active": "1", "yarn-memory-mb-total": "13544", "yarn-vcores-total": "4"},
                "hdfsMetrics": {"dfs-capacity-total": "528173547520", "dfs-capacity-remaining": "491286269952", "dfs-blocks-default-replication-factor": "1"},
            },
        }),
    );
    assert_eq!(cluster["metrics"]["yarnMetrics"].as_object().unwrap().len(), 27);
    assert_eq!(cluster["metrics"]["hdfsMetrics"].as_object().unwrap().len(), 13);
}

#[test]
fn high_availability_and_secondary_workers() {
    let emulator = Emulator::start();
    let config = json!({"masterConfig": {"numInstances": 3}, "secondaryWorkerConfig": {"numInstances": 2}, "gceClusterConfig": {"zoneUri": "us-central1-f", "subnetworkUri": "s"}});
    assert!(
        emulator.finished(emulator.try_cluster("c", config))["config"]["secondaryWorkerConfig"]
            .is_null()
    );
    has(
        &emulator.cluster("c"),
        json!({
            "labels": {"goog-dataproc-autozone": null},
            "config": {
                "masterConfig": {"instanceNames": ["c-m-0", "c-m-1", "c-m-2"]},
                "secondaryWorkerConfig": {"isPreemptible": true, "preemptibility": "PREEMPTIBLE", "startupConfig": {"requiredRegistrationFraction": 0.0001}},
                "gceClusterConfig": {"zoneUri": format!("{COMPUTE}/zones/us-central1-f"), "networkUri": null, "subnetworkUri": format!("{COMPUTE}/regions/us-central1/subnetworks/s")},
            },
            "metrics": {"yarnMetrics": {"yarn-nodes-active": "4"}, "hdfsMetrics": {"dfs-nodes-running": "2"}},
        }),
    );
}

#[test]
fn flexible_vms_get_their_best_ranked_type() {
    let selections = json!([{"machineTypes": ["n2-standard-8"], "rank": 1}, {"machineTypes": ["n4-standard-2"]}]);
    let config = json!({"secondaryWorkerConfig": {"numInstances": 1, "instanceFlexibilityPolicy": {"instanceSelectionList": selections}}});
    has(
        &Emulator::start().create_cluster("c", config),
        json!({
            "config": {"secondaryWorkerConfig": {"preemptibility": "SPOT", "instanceFlexibilityPolicy": {"instanceSelectionResults": [{"machineType": "n4-standard-2", "vmCount": 1}]}}},
            "metrics": {"yarnMetrics": {"yarn-memory-mb-total": "33180", "yarn-vcores-total": "10"}},
        }),
    );
}

#[test]
fn gateway_links_follow_the_readers_host() {
    let emulator = Emulator::start();
    let config = json!({"endpointConfig": {"enableHttpPortAccess": true}, "softwareConfig": {"optionalComponents": ["JUPYTER"]}});
    let yarn = |cluster: &Value| {
        cluster["config"]["endpointConfig"]["httpPorts"]["YARN ResourceManager"].clone()
    };
    let path = format!("/gateway/{REGION}/clusters/c/yarn/");
    assert_eq!(
        yarn(&emulator.finished(emulator.try_cluster("c", config))),
        format!("{}{path}", emulator.url)
    );
    assert_eq!(yarn(&emulator.cluster("c")), format!("{}{path}", emulator.url));
    let elsewhere = send(emulator.request("GET", "~/clusters/c").header("host", "dataproc:9")).ok();
    assert_eq!(yarn(&elsewhere), format!("http://dataproc:9{path}"));
    assert!(elsewhere["config"]["endpointConfig"]["httpPorts"]["JupyterLab"].is_string());
}

#[test]
fn a_bad_config_is_refused_and_creates_nothing() {
    let emulator = Emulator::start();
    for (config, phrase) in [
        (json!({"workerConfig": {"numInstances": 1}}), "at least 2"),
        (json!({"workerConfig": {"numInstances": 10_001}}), "between 0 and 10000"),
        (json!({"workerConfig": {"numInstances": -1}}), "between 0 and 10000"),
        (json!({"masterConfig": {"numInstances": 2}}), "high availability"),
        (json!({"masterConfig": {"machineTypeUri": "n1-standard-5"}}), "does not exist"),
        (json!({"masterConfig": {"machineTypeUri": "custom-3-4096"}}), "does not exist"),
        (json!({"masterConfig": {"machineTypeUri": "n1-standard-1"}}), "not supported"),
        (json!({"masterConfig": {"diskConfig": {"bootDiskSizeGb": 10}}}), "minimum boot disk size"),
        (json!({"workerConfig": {"preemptibility": "SPOT"}}), "Only secondary"),
        (json!({"softwareConfig": {"imageVersion": "2.2-debian10"}}), "not known"),
        (json!({"softwareConfig": {"properties": {"spark.a": "b"}}}), "file prefix"),
        (json!({"gceClusterConfig": {"zoneUri": "us-east1-b"}}), "not a zone of"),
        (json!({"gceClusterConfig": {"networkUri": "a", "subnetworkUri": "b"}}), "Only one"),
        (
            json!({"configBucket": "gs://b"}),
            r"Storage Bucket name 'gs://b' must match pattern '[a-z0-9\-_.]{3,222}'",
        ),
        (json!({"lifecycleConfig": {"idleDeleteTtl": "299s"}}), "between 5m and 14days"),
        (json!({"lifecycleConfig": {"autoDeleteTime": "2001-01-01T00:00:00Z"}}), "in the past"),
        (json!({"auxiliaryNodeGroups": [driver_group(1), driver_group(1)]}), "more than once"),
    ] {
        emulator.try_cluster("c", config).invalid(phrase);
    }
    emulator
        .post("projects/p/regions/global/clusters", json!({"clusterName": "c"}))
        .invalid("Must specify a zone");
    let excluded = json!({"gceClusterConfig": {"autoZoneExcludeZoneUris": ["us-central1-a", "us-central1-b", "us-central1-c", "us-central1-f"]}});
    emulator
        .try_cluster("c", excluded)
        .refused("FAILED_PRECONDITION", "Auto Zone could not find any suitable zones");
    for collection in ["~/clusters", "~/operations"] {
        assert_eq!(emulator.get(collection).ok(), json!({}));
    }
    assert!(emulator.get("/storage/v1/b?project=p").ok()["items"].is_null());
}

#[test]
fn several_faults_are_reported_together() {
    let reply = Emulator::start().post(
        "~/clusters",
        json!({"clusterName": "My_C", "labels": {"Team": "a", "emulator-outcome": "oom"}}),
    );
    let message = reply.error("INVALID_ARGUMENT");
    assert!(message.starts_with("Multiple validation errors:\n - Cluster name 'My_C' must match pattern (?:[a-z](?:[-a-z0-9]{0,49}[a-z0-9])?)\n - Label key 'Team'"));
    contains(&message, "'oom' is not an outcome of a cluster");
}

#[test]
fn a_scripted_failure_leaves_the_cluster_in_error() {
    let emulator = Emulator::start();
    for (outcome, code, phrase) in [
        (
            "zone-exhausted",
            14,
            "does not have enough resources available to fulfill the request.  Try a different zone",
        ),
        (
            "subnet-not-ready",
            3,
            "The resource 'projects/p/regions/us-central1/subnetworks/default' is not ready",
        ),
        (
            "init-action-failed",
            3,
            "Initialization action failed. Failed action 'gs://b/init.sh', see output in: gs://",
        ),
        ("fail", 13, "Only 0 out of 2 minimum required datanodes running."),
    ] {
        let config = json!({"initializationActions": [{"executableFile": "gs://b/init.sh"}]});
        let started = emulator.post(
            "~/clusters",
            json!({"clusterName": "c", "config": config, "labels": {"emulator-outcome": outcome}}),
        );
        let error = &emulator.poll(&started.ok())["error"];
        assert_eq!(error["code"], code);
        contains(text(&error["message"]), phrase);
        if let Some((_, output)) = text(&error["message"]).split_once("see output in: ") {
            assert!(emulator.download(output).is_some());
        }
        let cluster = emulator.cluster("c");
        assert_eq!(states(&cluster), ["CREATING", "ERROR"]);
        has(&cluster, json!({"metrics": null, "status": {"detail": null}}));
        emulator.submit("j", json!({})).refused("FAILED_PRECONDITION", "in state ERROR");
        emulator.finished(emulator.delete("~/clusters/c"));
    }
}

#[test]
fn an_initialization_action_that_is_not_run_gives_a_warning() {
    let config = json!({"initializationActions": [{"executableFile": "gs://b/init.sh"}]});
    let operation = Emulator::start().try_cluster("c", config).ok();
    contains(&operation["metadata"]["warnings"].to_string(), "have no effect: gs://b/init.sh");
}

#[test]
fn initialization_actions_report_each_nodes_role() {
    let emulator = Emulator::start();
    let config = json!({"configBucket": "own", "auxiliaryNodeGroups": [driver_group(1)], "initializationActions": [{"executableFile": "gs://b/init.sh"}]});
    let uuid = emulator.create_cluster("c", config)["clusterUuid"].clone();
    let grown =
        emulator.finished(emulator.post("~/clusters/c/nodeGroups/pool:resize", json!({"size": 2})));
    let drivers = &grown["nodeGroupConfig"]["instanceNames"];
    for (node, role) in [
        ("c-m", "Master"),
        ("c-w-1", "Worker"),
        (text(&drivers[0]), "Driver"),
        (text(&drivers[1]), "Driver"),
    ] {
        let uri = format!(
            "gs://own/google-cloud-dataproc-metainfo/{}/{node}/dataproc-initialization-script-0_output",
            text(&uuid)
        );
        contains(
            str::from_utf8(&emulator.download(&uri).unwrap()).unwrap(),
            &format!("ROLE={role}"),
        );
    }
}

#[test]
fn a_virtual_cluster_is_validated_and_runs_spark() {
    let emulator = Emulator::configured("outside: {gkeClusters: [gke]}", &[]);
    let create = |target: &str, version: &str, roles: Value| {
        let gke = json!({"gkeClusterTarget": format!("{LOCATION}/clusters/{target}"), "nodePoolTarget": [{"nodePool": "a", "roles": roles}]});
        let kubernetes = json!({"gkeClusterConfig": gke, "kubernetesSoftwareConfig": {"componentVersion": {"SPARK": version}}});
        emulator.post("~/clusters", json!({"clusterName": "c", "virtualClusterConfig": {"kubernetesClusterConfig": kubernetes}}))
    };
    create("gke", "9", json!(["DEFAULT"]))
        .invalid("'9' is not a valid spark version for Virtual clusters.");
    create("gke", "latest", json!(["CONTROLLER"])).invalid("Exactly one GkeNodePoolTarget");
    create("other", "latest", json!(["DEFAULT"])).invalid("Target GKE cluster does not exist");
    assert_eq!(
        create("gke", "3.5-dataproc-28", json!(["DEFAULT"])).ok()["metadata"]["operationType"],
        "CREATE_VIRTUAL_GKE"
    );
    has(&emulator.cluster("c"), json!({"config": null, "status": {"state": "RUNNING"}}));
    emulator.submit("j", json!({})).ok();
    has(&emulator.job("j"), json!({"status": {"state": "DONE"}, "yarnApplications": null}));
    emulator
        .submit("k", json!({"sparkJob": null, "hiveJob": {"queryFileUri": "gs://b/q"}}))
        .invalid("runs on GKE");
}

#[test]
fn a_request_id_counts_once_for_each_method() {
    let emulator = Emulator::start();
    let create = || emulator.post("~/clusters?requestId=r1", json!({"clusterName": "c"})).ok();
    assert_eq!(create()["name"], create()["name"]);
    let delete = || emulator.delete("~/clusters/c?requestId=r1").ok();
    assert_eq!(delete()["name"], delete()["name"]);
    assert_eq!(items(&emulator.get("~/operations").ok()["operations"]).len(), 2);
    emulator.post("~/clusters?requestId=a.b", json!({"clusterName": "c"})).invalid("Request ID");
}

#[test]
fn of_racing_creates_exactly_one_wins() {
    let emulator = Emulator::start();
    let codes: Vec<_> = std::thread::scope(|scope| {
        let racers: Vec<_> =
            (0..32).map(|_| scope.spawn(|| emulator.try_cluster("c", json!({})).http)).collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).collect()
    });
    assert_eq!([200, 409].map(|code| codes.iter().filter(|it| **it == code).count()), [1, 31]);
}
