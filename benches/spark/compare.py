"""Real Spark jobs through the emulator, against the same jobs under bare `spark-submit`.

Usage, on Linux: SPARK_HOME=... PYSPARK_PYTHON=... python compare.py PATH_OF_THE_EMULATOR
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

SMALL = sorted(Path(__file__).resolve().with_name("jobs").glob("*.py"))
LONG = Path(__file__).resolve().with_name("compute.py")
ROUNDS = int(os.environ.get("ROUNDS", 3))
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))

Runner = Callable[[Path], None]


def bare(job: Path) -> None:
    command = [f"{os.environ['SPARK_HOME']}/bin/spark-submit", "--master=local[2]"]
    command += ["--driver-memory=4g", "-c", "spark.ui.enabled=false", str(job)]
    with tempfile.TemporaryDirectory() as work:
        subprocess.run([*command, work], cwd=work, capture_output=True, check=True)


class Emulator:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdout
        self.pid, self.url = process.pid, process.stdout.readline().split()[-1]
        self.region = "/v1/projects/bench/regions/us-central1"
        self.call("/storage/v1/b?project=bench", {"name": "out"})
        self.call(f"{self.region}/clusters", {"clusterName": "c"})

    def call(self, path: str, body: object = None) -> Any:
        with DIRECT.open(self.url + path, json.dumps(body).encode() if body else None) as reply:
            return json.load(reply)

    def run(self, job: Path) -> None:
        program = {"mainPythonFileUri": job.as_uri(), "args": [f"gs://out/{uuid.uuid4()}"]}
        request = {"job": {"placement": {"clusterName": "c"}, "pysparkJob": program}}
        name = self.call(f"{self.region}/jobs:submitAsOperation", request)["name"]
        while not (operation := self.call(f"/v1/{name}")).get("done"):
            time.sleep(0.05)
        assert "error" not in operation, operation

    def processor_seconds_in(self, seconds: float) -> float:
        """Of the emulator and the processes that it has started."""

        def used(pid: int | str) -> float:
            user, system = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]
            own = (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
            lists = Path(f"/proc/{pid}/task").glob("*/children")
            children = [child for it in lists for child in it.read_text().split()]
            return own + sum(map(used, children))

        before = used(self.pid)
        time.sleep(seconds)
        return used(self.pid) - before

    def settle(self) -> None:
        """Waits for the spare to warm up, which must not count against the baseline."""
        while True:
            try:
                if abs(self.processor_seconds_in(2)) < 0.05:
                    return
            except OSError:
                continue  # A thread ended while it was counted.


@contextmanager
def started(cache: str) -> Iterator[Emulator]:
    command = [sys.argv[1], "serve", "--port=0", "--ephemeral", "--runner=spark"]
    environment = os.environ | {"XDG_CACHE_HOME": cache}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Emulator(process)
        finally:
            process.terminate()


def seconds(run: Runner, jobs: list[Path]) -> float:
    start = time.perf_counter()
    for job in jobs:
        run(job)
    return time.perf_counter() - start


def report(title: str, own: list[float], baseline: list[float]) -> None:
    a, b = statistics.median(own), statistics.median(baseline)
    print(f"| {title} | {a:.1f} s | {b:.1f} s | {a / b:.2f} |", flush=True)


def main() -> None:
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"}
    bare(SMALL[0])
    with tempfile.TemporaryDirectory() as cache, started(cache) as emulator:
        first = seconds(emulator.run, SMALL[:1])
    report("The first job, on an empty cache", [first], [seconds(bare, SMALL[:1])])

    cache = os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    subprocess.run([sys.argv[1], "prepare-spark"], check=True)
    with started(cache) as emulator:
        rows, baselines = [], []
        for _ in range(ROUNDS + 1):
            emulator.settle()
            rows.append(seconds(emulator.run, SMALL))
            emulator.settle()
            if len(rows) > 1:
                baselines.append(seconds(bare, SMALL))
        report("Five small jobs in a row, on a new emulator and cluster", rows[:1], baselines)
        report("Five small jobs in a row", rows[1:], baselines)
        paused = 0.0
        for job in SMALL:
            emulator.settle()
            paused += seconds(emulator.run, [job])
        report("The same with pauses between them", [paused], baselines)
        long = seconds(emulator.run, [LONG])
        emulator.settle()
        report("A job that computes for a minute", [long], [seconds(bare, [LONG])])
        print(f"Idle, with a spare and a metastore: {emulator.processor_seconds_in(10) / 10:.2%}")


if __name__ == "__main__":
    main()
