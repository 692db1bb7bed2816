import json
import os
import shlex
import shutil
import subprocess
import sysconfig
import uuid
from collections.abc import Iterator
from typing import Any

import pytest

from pytest_dataproc_emulator.project import EmulatorError, Project, call
from pytest_dataproc_emulator.report import Reporter

_URL = pytest.StashKey[str]()
_REPORTER = pytest.StashKey[Reporter]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("dataproc_emulator_serve", "flags for `dataproc-emulator serve`")
    parser.addini("dataproc_emulator_env", "flags for `dataproc-emulator env`")


def pytest_configure(config: pytest.Config) -> None:
    config.stash[_REPORTER] = Reporter()
    config.pluginmanager.register(config.stash[_REPORTER])


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """Under pytest-xdist, the controller starts the one emulator that every worker uses."""
    if _find_binary():
        node.workerinput["dataproc_emulator_url"] = _url(node.config)


@pytest.fixture
def dataproc(
    pytestconfig: pytest.Config,
    monkeypatch: pytest.MonkeyPatch,
    tmp_path_factory: pytest.TempPathFactory,
) -> Iterator[Project]:
    """A fresh project with one bucket. Clients that are created in the test point at it."""
    url, name = _url(pytestconfig), f"test-{uuid.uuid4().hex[:16]}"
    command = [_binary(), "env", "--format=json", f"--endpoint={url}", f"--project={name}"]
    command.append(f"--files-dir={tmp_path_factory.getbasetemp() / 'dataproc-emulator'}")
    command += shlex.split(pytestconfig.getini("dataproc_emulator_env"))
    variables = json.loads(subprocess.check_output(command))
    for variable, value in {**variables, "DATAPROC_EMULATOR_PROJECT": name}.items():
        monkeypatch.setenv(variable, value)

    token = variables["CLOUDSDK_AUTH_ACCESS_TOKEN"]
    region, storage = variables["GOOGLE_CLOUD_REGION"], variables.get("STORAGE_EMULATOR_HOST", url)
    project = Project(url, name, region, bucket=name, token=token, storage_url=storage)
    buckets = f"{storage}/storage/v1/b?project={name}"
    # The config may have seeded it.
    if name not in [bucket["name"] for bucket in call("GET", buckets, token).get("items", [])]:
        call("POST", buckets, token, {"name": project.bucket})
    with pytestconfig.stash[_REPORTER].watching(project, _binary()):
        yield project
    project.control("POST", ":reset")


def _url(config: pytest.Config) -> str:
    if _URL not in config.stash:
        shared = getattr(config, "workerinput", {}).get("dataproc_emulator_url")
        running = os.environ.get("DATAPROC_EMULATOR_HOST")
        config.stash[_URL] = shared or (f"http://{running}" if running else _start(config))
    return config.stash[_URL]


def _start(config: pytest.Config) -> str:
    flags = shlex.split(config.getini("dataproc_emulator_serve"))
    command = [_binary(), "serve", "--ephemeral", "--port=0", "--exit-with-stdin", *flags]
    process = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=config.rootpath
    )

    def stop() -> None:
        process.terminate()
        process.communicate()

    config.add_cleanup(stop)
    ready = process.stdout.readline() if process.stdout else ""
    if not ready:
        raise EmulatorError(f"{shlex.join(command)} did not start; its error is on stderr")
    return ready.split()[-1]


def _find_binary() -> str | None:
    """The package's own comes before PATH, which lacks it if the environment is not activated."""
    if chosen := os.environ.get("DATAPROC_EMULATOR_BINARY"):
        return shutil.which(chosen)
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    return shutil.which("dataproc-emulator", path=path)


def _binary() -> str:
    if binary := _find_binary():
        return binary
    raise EmulatorError(
        "dataproc-emulator is not on PATH; install it or set DATAPROC_EMULATOR_BINARY"
    )
