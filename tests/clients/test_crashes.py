"""SIGKILL under load. CRASH_ROUNDS sets the number of rounds, and CRASH_SEED the first one's seed.

A seed fixes what each writer sends and how many replies precede the kill. The interleaving is the
operating system's.
"""

import http.client
import itertools
import json
import os
import random
import shutil
import sqlite3
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from conftest import BINARY, REGION, ROOT, Server

ROUNDS = int(os.environ.get("CRASH_ROUNDS", "3"))
FIRST_SEED = int(os.environ.get("CRASH_SEED", "0"))
WRITERS = 32
WRITERS_PER_PROJECT = 8
REPLACERS = 4


class Place:
    """One project. A round has new ones, in the data directory that earlier rounds left."""

    def __init__(self, name):
        self.name = name
        self.region = f"/v1/projects/{name}/regions/{REGION}"
        self.location = f"/v1/projects/{name}/locations/{REGION}"
        self.control = f"/_emulator/v1/projects/{name}"
        self.objects = f"/storage/v1/b/{name}/o"

    def preparations(self):
        cluster = {"clusterName": "shared", "labels": {"version": "0"}}
        change = {("shared", "version"): "0", ("shared", "operations"): 1}
        yield ("POST", f"{self.region}/clusters", cluster), change
        request = "POST", f"/storage/v1/b?project={self.name}", {"name": self.name}
        yield request, {("bucket", "exists"): True}

    def read(self, server):
        def listed(path, field):
            page = server.call(f"{path}=1000")
            assert "nextPageToken" not in page
            return page.get(field, [])

        found = {
            kind: listed(f"{self.region}/{kind}?pageSize", kind)
            for kind in ["clusters", "jobs", "operations"]
        }
        found["batches"] = listed(f"{self.location}/batches?pageSize", "batches")
        buckets = listed(f"/storage/v1/b?project={self.name}&maxResults", "items")
        found["has_bucket"] = any(bucket["name"] == self.name for bucket in buckets)
        objects = listed(f"{self.objects}?maxResults", "items") if found["has_bucket"] else []
        names = [item["name"] for item in objects]
        found["objects"] = {name: server.download(f"gs://{self.name}/{name}") for name in names}
        return found


def facts(found):
    """What the writers can predict. A write changes up to two of these, and must do so at once."""
    result = {(name, "content"): text for name, text in found["objects"].items()}
    result |= {("bucket", "exists"): True} if found["has_bucket"] else {}
    labelled = [(it["clusterName"], it) for it in found["clusters"]]
    labelled += [(it["reference"]["jobId"], it) for it in found["jobs"]]
    labelled += [(it["name"].split("/")[-1], it) for it in found["batches"]]
    result |= {(name, "version"): it["labels"].get("version") for name, it in labelled}
    about = [operation["metadata"] for operation in found["operations"]]
    counts = Counter(it.get("clusterName") or it["batch"].split("/")[-1] for it in about)
    return result | {(name, "operations"): count for name, count in counts.items()}


# Each story yields a request and the facts that it sets. None stands for absent.
def cluster_story(place, name, rng):
    labels = {"version": "0"}
    if is_slow := rng.random() < 0.3:
        labels["emulator-duration"] = "10m"
    request = "POST", f"{place.region}/clusters", {"clusterName": name, "labels": labels}
    yield request, {"version": "0", "operations": 1}
    if not is_slow:
        path = f"{place.region}/clusters/{name}"
        request = "PATCH", f"{path}?updateMask=labels", {"labels": {"version": "1"}}
        yield request, {"version": "1", "operations": 2}
        if rng.random() < 0.5:
            yield ("DELETE", path, None), {"version": None, "operations": 3}


def workload_labels(rng):
    """Some end at once, some by a timer among the writes, and some outlast the process."""
    return {"version": "0", "emulator-duration": rng.choice(["0s", "20ms", "10m"])}


def job_story(place, name, rng):
    job = {"reference": {"jobId": name}, "placement": {"clusterName": "shared"}}
    job |= {"sparkJob": {"mainClass": "Main"}, "labels": workload_labels(rng)}
    yield ("POST", f"{place.region}/jobs:submit", {"job": job}), {"version": "0"}
    path = f"{place.region}/jobs/{name}?updateMask=labels"
    yield ("PATCH", path, {"labels": job["labels"] | {"version": "1"}}), {"version": "1"}


def batch_story(place, name, rng):
    batch = {"pysparkBatch": {"mainPythonFileUri": "gs://code/main.py"}}
    path = f"{place.location}/batches?batchId={name}"
    yield (
        ("POST", path, batch | {"labels": workload_labels(rng)}),
        {"version": "0", "operations": 1},
    )


def object_story(place, name, rng):
    for _ in range(2):
        text = rng.randbytes(rng.choice([10, 150_000])).hex()
        path = f"/upload{place.objects}?uploadType=media&name={name}"
        yield ("POST", path, text), {"content": text}
    if rng.random() < 0.5:
        yield ("DELETE", f"{place.objects}/{name}", None), {"content": None}


class Writer:
    def __init__(self, seed, number, place):
        self.rng, self.place = random.Random(f"{seed}/{number}"), place
        self.number, self.last_reply = number, None
        self.acknowledged, self.in_doubt = {}, {}

    def story(self, number):
        story = self.rng.choice([cluster_story, job_story, batch_story, object_story])
        name = f"w{self.number:02}-{number}"
        for request, change in story(self.place, name, self.rng):
            yield request, {(name, key): value for key, value in change.items()}

    def writes(self):
        for number in itertools.count():
            yield from self.story(number)

    def owns(self, name):
        return name.startswith(f"w{self.number:02}-")

    def write_until_killed(self, host, on_reply):
        with closing(http.client.HTTPConnection(host, timeout=60)) as connection:
            for (verb, path, body), change in self.writes():
                self.in_doubt = change
                try:
                    connection.request(verb, path, json.dumps(body) if type(body) is dict else body)
                    reply = connection.getresponse()
                    self.last_reply = reply.read()
                except ConnectionError, http.client.IncompleteRead:
                    return
                assert reply.status < 300, self.last_reply
                self.acknowledged |= change
                on_reply()

    def check(self, stored):
        own = {key: value for key, value in stored.items() if self.owns(key[0])}
        without, including = (
            {key: value for key, value in expected.items() if value is not None}
            for expected in [self.acknowledged, self.acknowledged | self.in_doubt]
        )
        if own != including:
            assert own == without


class Replacer(Writer):
    """Has a project to itself, which it also saves, restores and resets."""

    def writes(self):
        yield from self.place.preparations()
        saved = None
        for number in itertools.count():
            yield from self.story(number)
            nothing = dict.fromkeys(self.acknowledged)
            match self.rng.choice(["save", "restore", "reset"]):
                case "reset":
                    yield ("POST", f"{self.place.control}:reset", {}), nothing
                    yield from self.place.preparations()
                case "restore" if saved:
                    snapshot, then = saved
                    yield ("PUT", f"{self.place.control}/snapshot", snapshot), nothing | then
                case _:
                    yield ("GET", f"{self.place.control}/snapshot", None), {}
                    saved = self.last_reply, dict(self.acknowledged)

    def owns(self, name):
        return True


def write_and_kill(server, writers, replies):
    counter, lock = itertools.count(1), threading.Lock()

    def on_reply():
        with lock:
            if next(counter) == replies:
                server.process.kill()

    with ThreadPoolExecutor(len(writers)) as pool:
        list(pool.map(lambda writer: writer.write_until_killed(server.host, on_reply), writers))
    assert next(counter) > replies, "the server went away before it was killed"


def check_that_work_finishes(server, place):
    server.call(f"{place.control}/clock:advance", {"duration": "24h"})
    found = place.read(server)
    assert {cluster["status"]["state"] for cluster in found["clusters"]} <= {"RUNNING"}
    assert [it for it in found["operations"] if "response" not in it] == []
    assert [it for it in found["jobs"] if it["status"]["state"] != "DONE"] == []
    assert [it for it in found["batches"] if it["state"] != "SUCCEEDED"] == []
    outputs = [job["driverOutputResourceUri"] for job in found["jobs"]]
    for output in outputs + [batch["runtimeInfo"]["outputUri"] for batch in found["batches"]]:
        assert server.download(f"{output}.000000000").count("exited with code 0") == 1
        assert server.download(f"{output}.000000001") == ""
    return facts(found)


def test_a_kill_loses_nothing_acknowledged_and_leaves_nothing_half_done(tmp_path):
    flag, settled = f"--data-dir={tmp_path}", {}
    for seed in range(FIRST_SEED, FIRST_SEED + ROUNDS):
        print(f"CRASH_SEED={seed}")
        places = [Place(f"round-{seed}-{n}") for n in range(WRITERS // WRITERS_PER_PROJECT)]
        writers = [Writer(seed, n, places[n // WRITERS_PER_PROJECT]) for n in range(WRITERS)]
        with Server(flag) as server:
            for place in places:
                for (_, path, body), _ in place.preparations():
                    server.call(path, body)
            for number in range(WRITERS, WRITERS + REPLACERS):
                places.append(Place(f"round-{seed}-{number}"))
                writers.append(Replacer(seed, number, places[-1]))
            write_and_kill(server, writers, replies=random.Random(seed).randint(1, 600))

        with Server(flag) as server:
            for place, before in settled.items():
                assert facts(place.read(server)) == before
                # Keeps the directory, and so each restart, from growing with the rounds.
                server.call(f"{place.control}:reset", {})
            stored = {place: facts(place.read(server)) for place in places}
            for writer in writers:
                writer.check(stored[writer.place])
            settled = {place: check_that_work_finishes(server, place) for place in places}
            assert settled == stored
            # The files that the kill left unused go in the background.
            uploads = sum(key[1] == "content" for found in stored.values() for key in found)
            assert any(len(os.listdir(tmp_path / "blobs")) == uploads for _ in range(1_000_000))
            server.process.kill()


def test_a_kill_during_the_migration_from_format_1_loses_nothing(tmp_path):
    fixture, copies = ROOT / "tests/emulator/stored/format-1-two-projects", 1500
    shutil.copytree(fixture, tmp_path, dirs_exist_ok=True)
    flag, log = f"--data-dir={tmp_path}", tmp_path / "state.sqlite-wal"

    def query(statement, parameters=()):
        with closing(sqlite3.connect(tmp_path / "state.sqlite")) as database, database:
            return database.execute(statement, parameters).fetchall()

    # Enough for the migration to outgrow SQLite's cache, and so to show in the log as it goes.
    query(
        """WITH RECURSIVE copy (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM copy WHERE id < ?)
        INSERT INTO rows SELECT kind, replace(key, 'projects/b', 'projects/b' || id),
            replace(json, 'projects/b', 'projects/b' || id)
        FROM rows, copy WHERE key LIKE 'projects/b%' AND kind IN ('projects', 'operations')""",
        [copies],
    )
    before = query("SELECT * FROM rows")
    for size in [100_000, 2_000_000]:
        with subprocess.Popen([BINARY, "--port=0", flag], stdout=subprocess.PIPE) as process:
            while process.poll() is None and not (log.exists() and log.stat().st_size > size):
                pass
            process.kill()
            assert process.stdout.read() == b""
        assert query("SELECT * FROM rows") == before

    with Server(flag) as server:
        for project in ["b", "b1", f"b{copies}"]:
            assert server.call(f"/v1/projects/{project}/regions/{REGION}/operations")["operations"]
        jobs = f"/v1/projects/a/regions/{REGION}/jobs"
        answered = json.loads((fixture / "answers.json").read_text())[jobs]
        assert server.call(jobs) == answered
