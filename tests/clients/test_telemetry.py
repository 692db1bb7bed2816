import sys

import pytest
from conftest import REGION, run

GROUP = {"nodeGroup": {"roles": ["DRIVER"], "nodeGroupConfig": {"numInstances": 1}}}


@pytest.fixture
def busy(project):
    """Two drivers have run for two hours, and a third waits."""
    project.api("clusters", {"clusterName": "c1", "config": {"auxiliaryNodeGroups": [GROUP]}})
    job = {"placement": {"clusterName": "c1"}, "sparkJob": {"mainClass": "Main"}}
    job |= {"driverSchedulingConfig": {"memoryMb": 5000, "vcores": 1}}
    for _ in range(3):
        project.api("jobs:submit", {"job": job | {"labels": {"emulator-duration": "forever"}}})
    project.control("/clock:advance", duration="2h")
    return project


def test_gcloud_reads_the_pages_query(busy, gcloud):
    for log, phrase in [
        ("yarn-userlogs", "Started executor on c1-w-"),
        ("hadoop-yarn-resourcemanager", "No driver node has 5000 MB"),
        ("hadoop-yarn-nodemanager", "Started job driver on c1-np-"),
    ]:
        query = f"""resource.type="cloud_dataproc_cluster"
resource.labels.project_id="{busy.id}"
resource.labels.cluster_name="c1"
log_name="projects/{busy.id}/logs/{log}" """
        assert phrase in gcloud(f"logging read '{query}' --format='value(jsonPayload.message)'")
    assert "cloudaudit.googleapis.com%2Factivity" in gcloud("logging logs list")


@pytest.mark.parametrize("transport", ["grpc", "rest"])
def test_the_logging_client(busy, transport):
    code = f"""
from google.cloud import logging
from google.cloud.audit import audit_log_pb2
client = logging.Client(_use_grpc={transport == "grpc"})
entries = client.list_entries(filter_="severity>=NOTICE", order_by=logging.DESCENDING, page_size=2)
print([(it.severity, it.resource.labels["region"]) for it in entries].count(("NOTICE", "{REGION}")))
print(next(client.list_entries(filter_="severity=WARNING")).payload["message"])
"""
    audited, warning = run([sys.executable, "-c", code], busy.environment()).splitlines()[-2:]
    assert audited == "4" and "waits" in warning


def test_the_monitoring_client(busy):
    code = f"""
import time
from google.cloud import monitoring_v3
client, name, now = monitoring_v3.MetricServiceClient(), "projects/{busy.id}", int(time.time())
prefix = "custom.googleapis.com/yarn/ResourceManager/"
interval = dict(start_time=dict(seconds=now - 600), end_time=dict(seconds=now + 7200))
for metric in ["DriverPoolsQueueMetrics/PendingContainers", "ChildQueueMetrics/running_60"]:
    wanted = f'metric.type = "{{prefix}}{{metric}}" AND resource.labels.cluster_name = "c1"'
    [series] = client.list_time_series(name=name, filter=wanted, interval=interval, view="FULL")
    print(series.points[0].value.int64_value, series.points[-1].value.int64_value, end=" ")
request = dict(name=name, filter=f'metric.type = starts_with("{{prefix}}")')
descriptors = list(client.list_metric_descriptors(request))
print(len(descriptors), client.get_metric_descriptor(name=descriptors[0].name).unit)
"""
    assert run([sys.executable, "-c", code], busy.environment()).endswith("1 1 2 0 9 MiBy\n")
