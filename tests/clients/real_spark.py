"""What the suites of `--runner spark` share.

SPARK_PYTHON has pyspark 4, and SPARK3_PYTHON pyspark 3.5 and a Java of its own. Each has a
directory `jars` beside its `bin`, for `--spark-jars`.
"""

import contextlib
import os
import time
import urllib.error
import uuid
from pathlib import Path

from conftest import Server, require


def until(check):
    """Real processes follow the wall clock, so this polls."""
    deadline = time.monotonic() + 300
    while not (result := check()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


def spark_python(version):
    return Path(require(os.environ.get({3: "SPARK3_PYTHON", 4: "SPARK_PYTHON"}[version], "spark")))


def spark_server(*flags, version=4, **variables):
    python = spark_python(version)
    variables["PYSPARK_PYTHON"] = str(python)
    if version == 3:
        variables["JAVA_HOME"] = str(python.parents[1] / "lib/jvm")
    jars = python.parents[1] / "jars"
    return Server("--runner=spark", f"--spark-jars={jars}", *flags, variables=variables)


def create_cluster(project, name="c1", properties=None, **config):
    config.setdefault("softwareConfig", {})["properties"] = properties or {}
    return project.api("clusters", {"clusterName": name, "config": config})


def upload(project, code, suffix=".py"):
    name = uuid.uuid4().hex + suffix
    with contextlib.suppress(urllib.error.HTTPError):
        project.server.call(f"/storage/v1/b?project={project.id}", {"name": project.id})
    project.server.call(f"/upload/storage/v1/b/{project.id}/o?uploadType=media&name={name}", code)
    return f"gs://{project.id}/{name}"


def submit_job(project, cluster="c1", **job):
    return project.api("jobs:submit", {"job": {"placement": {"clusterName": cluster}, **job}})


def submit(project, code, cluster="c1", **fields):
    program = {"mainPythonFileUri": upload(project, code), **fields}
    return submit_job(project, cluster, pysparkJob=program)


def status(project, job):
    return project.api(f"jobs/{job['reference']['jobId']}")["status"]


def output(project, job):
    return project.server.download(f"{job['driverOutputResourceUri']}.000000000")


def ended(project, job, state="DONE"):
    """Waits for the job, and returns its output."""
    until(lambda: status(project, job)["state"] in ["DONE", "ERROR"])
    assert status(project, job)["state"] == state, output(project, job)[-4000:]
    return output(project, job)


def failure(project, job):
    ended(project, job, "ERROR")
    return status(project, job)["details"]


SESSION = "from pyspark.sql import SparkSession\nspark = SparkSession.builder.getOrCreate()\n"


def pyspark(project, code, cluster="c1", **fields):
    """Runs code that has `spark`, and returns its output."""
    return ended(project, submit(project, SESSION + code, cluster, **fields))
