"""The server at its edges: a full or damaged disk, races, stalled clients and the stated limits."""

import random
import resource
import socket
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import grpc
import pytest
from conftest import BINARY, REGION, Project, Server, connect, refusal, require, send
from google.cloud import dataproc_v1

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit and namespaces")

MIB = 1 << 20
REGIONAL = f"/v1/projects/p/regions/{REGION}"
CLUSTERS = f"{REGIONAL}/clusters"
UPLOAD = "/upload/storage/v1/b/bkt/o?uploadType=media&name="


def create_bucket(server):
    server.call("/storage/v1/b?project=p", {"name": "bkt"})


def cluster_names(server):
    listed = server.call(f"{CLUSTERS}?pageSize=1000").get("clusters", [])
    return {cluster["clusterName"] for cluster in listed}


@pytest.fixture
def capped():
    """A server that dies if its heap outgrows the 1 GiB that its allocator reserves at first."""
    with Server("--ephemeral") as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (1280 * MIB, 1280 * MIB))
        yield server
        assert server.process.poll() is None


@pytest.fixture
def small_disk(tmp_path, monkeypatch):
    """An 8 MiB tmpfs in a private mount namespace, in which servers then start.

    Gives its path as they see it and as the test does.
    """
    disk, launcher = tmp_path / "disk", tmp_path / "launcher"
    script = 'mkdir "$0" && mount -t tmpfs -o size=8m tmpfs "$0" && echo mounted && exec cat'
    command = [require("unshare"), "--map-root-user", "--mount", "sh", "-c", script, disk]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        enter = f"nsenter --target {holder.pid} --user --mount --preserve-credentials"
        launcher.write_text(f'#!/bin/sh\nexec {enter} "{Path(BINARY).resolve()}" "$@"\n')
        launcher.chmod(0o700)
        monkeypatch.setattr("conftest.BINARY", launcher)
        yield disk, Path(f"/proc/{holder.pid}/root{disk}")


def test_a_full_disk_refuses_writes_serves_reads_and_recovers(small_disk):
    inside, outside = small_disk
    flag, ballast = f"--data-dir={inside}/data", outside / "ballast"
    with Server(flag) as server:
        create_bucket(server)
        server.call(f"{UPLOAD}early", "kept")
        server.call(CLUSTERS, {"clusterName": "early"})
        with pytest.raises(OSError, match="No space"):
            ballast.write_bytes(bytes(9 * MIB))

        reply = send(server, "POST", CLUSTERS, {"clusterName": "refused"})
        assert "disk is full" in refusal(reply)
        assert reply[1]["error"]["status"] == "FAILED_PRECONDITION"
        assert "No space left" in refusal(send(server, "POST", f"{UPLOAD}early", "x" * 10_000))
        assert cluster_names(server) == {"early"}
        assert server.download("gs://bkt/early") == "kept"

        ballast.unlink()
        server.call(CLUSTERS, {"clusterName": "late"})
        server.process.kill()
    with Server(flag) as server:
        assert cluster_names(server) == {"early", "late"}
        assert server.download("gs://bkt/early") == "kept"


def execute(statement):
    def damage(path):
        with closing(sqlite3.connect(path)) as database, database:
            assert database.execute(statement).rowcount > 0

    return damage


def overwrite(start):
    def damage(path):
        content = path.read_bytes()
        path.write_bytes(content[:start] + random.Random(0).randbytes(len(content) - start))

    return damage


NEWER = """INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
    VALUES (99999999999999, 'from the future', 1, x'00', 0)"""
DAMAGE = {
    "header": (overwrite(0), "not a database"),
    "pages": (overwrite(4096), "malformed"),
    "cut short": (lambda path: path.write_bytes(path.read_bytes()[:-4096]), "malformed"),
    "newer": (execute(NEWER), "newer version"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_an_unusable_database_is_a_one_line_error_and_is_left_alone(tmp_path, kind):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    with Server(f"--data-dir={tmp_path}") as server:
        create_bucket(server)
        server.call(f"{UPLOAD}object", "kept")
        server.call(CLUSTERS, {"clusterName": "c"})
    damage, phrase = DAMAGE[kind]
    damage(tmp_path / "state.sqlite")
    before = contents()

    command = [BINARY, "serve", "--port=0", f"--data-dir={tmp_path}"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert (done.returncode, done.stdout) == (1, "")
    [line] = done.stderr.splitlines()
    assert line.count(phrase) == 1
    assert contents().items() >= before.items()


@pytest.mark.parametrize(
    ("change", "phrase"), [("json = '{'", "is damaged"), ("kind = 'new'", "newer version")]
)
def test_a_damaged_row_stops_only_its_project_until_a_reset(tmp_path, change, phrase):
    other = CLUSTERS.replace("/p/", "/q/")
    with Server(f"--data-dir={tmp_path}") as server:
        for path in [CLUSTERS, other]:
            server.call(path, {"clusterName": "c"})
    statement = f"UPDATE records SET {change} WHERE scope = 'p' AND kind = 'clusters'"
    execute(statement)(tmp_path / "state.sqlite")
    with Server(f"--data-dir={tmp_path}") as server:
        assert phrase in refusal(send(server, "GET", CLUSTERS))
        assert phrase in refusal(send(server, "POST", CLUSTERS, {"clusterName": "d"}))
        server.call(f"{other}/c")
        server.call("/_emulator/v1/projects/p:reset", {})
        server.call(CLUSTERS, {"clusterName": "d"})
    with Server(f"--data-dir={tmp_path}") as server:
        assert cluster_names(server) == {"d"}


def test_the_winner_of_racing_creates_is_the_one_that_is_stored(tmp_path):
    barrier = threading.Barrier(32)

    def submit(number):
        job = {"reference": {"jobId": "j"}, "placement": {"clusterName": "c"}}
        job["sparkJob"] = {"mainClass": f"Main{number}"}
        barrier.wait(timeout=30)
        return send(server, "POST", f"{REGIONAL}/jobs:submit", {"job": job})[0]

    def upload(number):
        barrier.wait(timeout=30)
        return send(server, "POST", f"{UPLOAD}o&ifGenerationMatch=0", str(number))[0]

    with Server(f"--data-dir={tmp_path}") as server, ThreadPoolExecutor(32) as pool:
        create_bucket(server)
        server.call(CLUSTERS, {"clusterName": "c"})
        submits, uploads = (list(pool.map(racer, range(32))) for racer in [submit, upload])
        server.process.kill()
    assert sorted(submits) == [200] + [409] * 31
    assert sorted(uploads) == [200] + [412] * 31
    with Server(f"--data-dir={tmp_path}") as server:
        job = server.call(f"{REGIONAL}/jobs/j")
        assert job["sparkJob"]["mainClass"] == f"Main{submits.index(200)}"
        assert server.download("gs://bkt/o") == str(uploads.index(200))


def head(line):
    return f"{line} HTTP/1.1\r\nHost: localhost\r\n"


UNFINISHED_BODY = "Content-Length: 1000000\r\n\r\n{"
STALLS = {
    "silent": "",
    "in the headers": head(f"GET {CLUSTERS}"),
    "in a body": head(f"POST {CLUSTERS}") + UNFINISHED_BODY,
    "in an upload": head(f"POST {UPLOAD}small") + UNFINISHED_BODY,
    "in a snapshot": head("PUT /_emulator/v1/projects/p/snapshot") + UNFINISHED_BODY,
    "in the HTTP/2 preface": "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    "not reading": head("GET /storage/v1/b/bkt/o/large?alt=media") + "\r\n",
}


@pytest.mark.parametrize("kind", STALLS)
def test_stalled_clients_do_not_starve_others(capped, kind):
    create_bucket(capped)
    capped.call(f"{UPLOAD}large", "x" * 8 * MIB)
    with ExitStack() as stack:
        for _ in range(200):
            client = stack.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.connect(("127.0.0.1", int(capped.host.split(":")[1])))
            client.sendall(STALLS[kind].encode())
        assert send(capped, "POST", CLUSTERS, {"clusterName": "c"})[0] == 200
        assert send(capped, "GET", f"{CLUSTERS}/c")[0] == 200
        assert send(capped, "POST", f"{UPLOAD}small", "whole")[0] == 200
    assert capped.download("gs://bkt/small") == "whole"


@pytest.mark.parametrize("how", ["serve --port=0 --ephemeral", 'run sh -c "$1"'])
def test_silent_connections_do_not_use_up_a_low_file_limit(how):
    hold = "echo $DATAPROC_EMULATOR_HOST; exec cat"
    command = ["sh", "-c", f'ulimit -Sn 256; exec "$0" {how}', BINARY, hold]
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = stack.enter_context(subprocess.Popen(command, **pipes))
        stack.callback(process.terminate)
        server = SimpleNamespace(
            seconds_for_a_call=Server.seconds_for_a_call,
            host=process.stdout.readline().strip().rsplit("/")[-1],
        )
        for _ in range(600):
            stack.enter_context(socket.create_connection(server.host.split(":"), timeout=30))
        assert send(server, "GET", CLUSTERS) == (200, {})


def test_a_rest_body_may_have_10_mib(capped):
    def padded(size):
        return b'{"clusterName": "c"}'.ljust(size)

    # The declared length is enough for a refusal; a chunked body has to be counted.
    declared = send(capped, "POST", CLUSTERS, headers={"Content-Length": str(10 * MIB + 1)})
    assert "exceeds the limit" in refusal(declared)
    chunked = f"{10 * MIB + 1:x}\r\n".encode() + padded(10 * MIB + 1)
    counted = send(capped, "POST", CLUSTERS, chunked, {"Transfer-Encoding": "chunked"})
    assert "exceeds the limit" in refusal(counted)
    assert send(capped, "POST", CLUSTERS, padded(10 * MIB))[0] == 200


def test_a_grpc_message_may_have_10_mib(capped):
    request = dataproc_v1.ListJobsRequest(project_id="p", region=REGION)
    start = dataproc_v1.ListJobsRequest.serialize(request)

    def padded(size):
        # Field 15 is unknown to the server; its length takes four bytes.
        length = size - len(start) - 5
        varint = [length >> shift & 0x7F | (0x80 if shift < 21 else 0) for shift in range(0, 28, 7)]
        return start + bytes([15 << 3 | 2, *varint]) + bytes(length)

    with grpc.insecure_channel(capped.host, [("grpc.enable_http_proxy", 0)]) as channel:
        list_jobs = channel.unary_unary("/google.cloud.dataproc.v1.JobController/ListJobs")
        assert list_jobs(padded(10 * MIB), timeout=30) == b""
        with pytest.raises(grpc.RpcError, match=str(10 * MIB)):
            list_jobs(padded(10 * MIB + 1), timeout=30)


def test_a_filter_may_have_20_000_characters_and_100_levels(capped):
    def listed(text):
        path = f"/v1/projects/p/locations/{REGION}/batches?filter={quote(text)}"
        return send(capped, "GET", path)

    def long(length):
        return 'batch_id = "'.ljust(length - 1, "x") + '"'

    def nested(depth):
        return "(" * depth + "state = RUNNING" + ")" * depth

    assert listed(long(20_000)) == listed(nested(100)) == (200, {})
    assert "longer" in refusal(listed(long(20_001)))
    assert "deeper" in refusal(listed(nested(101)))
    assert "deeper" in refusal(listed(nested(9_000)))


def test_a_group_may_have_10_000_nodes_and_run_a_job(capped, tmp_path):
    def cluster(workers):
        return {"clusterName": "c", "config": {"workerConfig": {"numInstances": workers}}}

    project = Project(capped, tmp_path)
    too_large = send(capped, "POST", f"/v1/{project.region}/clusters", cluster(10_001))
    assert "between 0 and 10000" in refusal(too_large)
    project.api("clusters", cluster(10_000))
    assert len(set(project.api("clusters/c")["config"]["workerConfig"]["instanceNames"])) == 10_000
    job = {"reference": {"jobId": "j"}, "placement": {"clusterName": "c"}}
    project.api("jobs:submit", {"job": job | {"sparkJob": {"mainClass": "Main"}}})
    assert project.api("jobs/j")["status"]["state"] == "DONE"


def test_a_cluster_may_have_100_initialization_actions(capped):
    def create(count):
        config = {"initializationActions": [{"executableFile": "gs://code/init.sh"}] * count}
        return send(capped, "POST", CLUSTERS, {"clusterName": "c", "config": config})

    assert "at most 100" in refusal(create(101))
    assert create(100)[0] == 200


def test_the_request_log_keeps_the_last_10_000_and_counts_the_rest(capped):
    def log_after(numbers):
        with connect(capped) as connection:
            for number in numbers:
                connection.request("GET", f"{REGIONAL}/jobs/j{number}")
                connection.getresponse().read()
        log = capped.call("/_emulator/v1/projects/p/requests")
        return len(log["requests"]), log["requests"][0]["request"]["jobId"], log.get("dropped")

    assert log_after(range(10_000)) == (10_000, "j0", None)
    assert log_after([10_000]) == (10_000, "j1", 1)


def test_an_object_streams_in_and_out_without_being_held_in_memory(capped):
    def peak_memory():
        status = Path(f"/proc/{capped.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024

    create_bucket(capped)
    before, piece = peak_memory(), random.Random(0).randbytes(MIB)
    assert send(capped, "POST", f"{UPLOAD}large", iter([piece] * 64))[1]["size"] == str(64 * MIB)
    with connect(capped) as connection:
        connection.request("GET", "/storage/v1/b/bkt/o/large?alt=media")
        reply = connection.getresponse()
        assert [part == piece for part in iter(lambda: reply.read(MIB), b"")] == [True] * 64
    assert peak_memory() - before < 32 * MIB
