"""Small requests whose parts multiply. Each is refused, or leaves the server's peak memory low."""

import sys
from pathlib import Path
from urllib.parse import urlencode

import pytest
from conftest import REGION, Server, refusal, send

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

REGIONAL = f"/v1/projects/p/regions/{REGION}"
CONTROL = "/_emulator/v1/projects/p"
# A release build starts at about 20 MiB, which makes 150.
MAX_GROWTH_MIB = 130


@pytest.fixture
def watched(tmp_path):
    def peak_mib():
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    with Server(f"--data-dir={tmp_path}") as server:
        # These tests cap memory. Their work takes a debug build on a busy machine over 30 s.
        server.seconds_for_a_call = 240
        server.call(f"{CONTROL}/clock:freeze", {"time": "2030-01-01T00:00:00Z"})
        before = peak_mib()
        yield server
        assert peak_mib() - before < MAX_GROWTH_MIB


def create_cluster(server, config, name="c"):
    server.call(f"{REGIONAL}/clusters", {"clusterName": name, "config": config})


def restarting_job(restarts, properties):
    job = {"reference": {"jobId": "j"}, "placement": {"clusterName": "c"}}
    job["sparkJob"] = {"mainClass": "Main", "properties": properties}
    job["labels"] = {"emulator-outcome": "fail", "emulator-duration": "10m"}
    return {"job": job | {"scheduling": {"maxFailuresTotal": restarts}}}


def test_a_month_of_a_thousand_clusters_metrics(watched):
    for number in range(1000):
        create_cluster(watched, {}, f"c{number}")
    watched.call(f"{CONTROL}/clock:advance", {"duration": "30days"})
    query = {
        "filter": 'metric.type="dataproc.googleapis.com/cluster/yarn/memory_size"',
        "interval.startTime": "2030-01-01T00:00:00Z",
        "interval.endTime": "2030-02-01T00:00:00Z",
    }

    def listed(options):
        return send(watched, "GET", f"/v3/projects/p/timeSeries?{urlencode(query | options)}")

    for options in [{"pageSize": 1}, {}]:
        page = listed(options)[1]
        assert len(page["timeSeries"][0]["points"]) > 40_000 and page["nextPageToken"]
    percentile = {
        "aggregation.alignmentPeriod": "60s",
        "aggregation.perSeriesAligner": "ALIGN_MEAN",
        "aggregation.crossSeriesReducer": "REDUCE_PERCENTILE_99",
    }
    assert "would hold more than" in refusal(listed(percentile))


def test_a_regular_expression_of_thousands_of_groups(watched):
    pattern = "(a)" * 6000
    create_cluster(watched, {})
    request = {"resourceNames": ["projects/p"], "filter": f'protoPayload.methodName=~"{pattern}"'}
    assert watched.call("/v2/entries:list", request) == {}

    parameter = {"name": "P", "fields": ["jobs['one'].sparkJob.mainClass"]}
    template = {
        "id": "flow",
        "placement": {"managedCluster": {"clusterName": "wf"}},
        "jobs": [{"stepId": "one", "sparkJob": {"mainClass": "Main"}}],
        "parameters": [parameter | {"validation": {"regex": {"regexes": [pattern]}}}],
    }
    templates = f"{REGIONAL}/workflowTemplates"
    watched.call(templates, template)
    reply = send(watched, "POST", f"{templates}/flow:instantiate", {"parameters": {"P": "a" * 999}})
    assert "parameter P" in refusal(reply)


def test_a_hundred_initialization_actions_on_ten_thousand_nodes(watched):
    config = {"configBucket": "bkt", "workerConfig": {"numInstances": 10_000}}
    config["initializationActions"] = [{"executableFile": "gs://code/init.sh"}] * 100
    create_cluster(watched, config)
    page = watched.call("/storage/v1/b/bkt/o")
    assert len(page["items"]) == 1000 and page["nextPageToken"]


def test_many_restarts_of_a_job_with_many_executors(watched):
    workers = {"numInstances": 10_000, "machineTypeUri": "n1-standard-32"}
    create_cluster(watched, {"workerConfig": workers})
    properties = {"spark.executor.instances": "100000", "spark.executor.memory": "512m"}
    submit = f"{REGIONAL}/jobs:submit"
    assert "at most" in refusal(send(watched, "POST", submit, restarting_job(240, properties)))
    watched.call(submit, restarting_job(8, properties))
    watched.call(f"{CONTROL}/clock:advance", {"duration": "10days"})
    assert len(watched.call(f"{REGIONAL}/jobs/j")["yarnApplications"]) == 9


def test_many_restarts_of_a_job_with_much_output(watched):
    properties = {"dataproc:dataproc.logging.stackdriver.job.driver.enable": "true"}
    create_cluster(watched, {"softwareConfig": {"properties": properties}})
    watched.call(f"{CONTROL}/rules", {"output": ("x" * 899 + "\n") * 10_000})
    watched.call(f"{REGIONAL}/jobs:submit", restarting_job(40, {}))
    watched.call(f"{CONTROL}/clock:advance", {"duration": "10days"})
    job = watched.call(f"{REGIONAL}/jobs/j")
    assert len(job["yarnApplications"]) == 41
    assert "x" * 899 in watched.download(f"{job['driverOutputResourceUri']}.000000008")
