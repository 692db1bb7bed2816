"""The wheel, with no Rust and no checkout. WHEELHOUSE has it, and what the example needs."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from conftest import ROOT, require, run
from test_docs import DEMO, follow


@pytest.fixture
def wheel():
    if "WHEELHOUSE" not in os.environ:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("WHEELHOUSE is not set")
    [wheel] = Path(os.environ["WHEELHOUSE"]).glob("dataproc_emulator-*.whl")
    return wheel


@pytest.fixture
def bare(tmp_path, monkeypatch):
    """A machine that has gcloud and a shell."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bin").mkdir()
    for program in ["gcloud", "bash", "sh", "env", "dirname", "readlink", "which", "uname"]:
        (tmp_path / "bin" / program).symlink_to(require(program))
    environment = {"PATH": str(tmp_path / "bin"), "HOME": str(tmp_path)}
    environment["CLOUDSDK_PYTHON"] = str(Path(require("gcloud")).with_name("python"))
    assert not shutil.which("cargo", path=environment["PATH"])
    return environment


def test_a_fresh_environment_runs_the_demo_and_the_pytest_example(wheel, bare, tmp_path):
    scripts = tmp_path / "venv/bin"
    run([require("python3.15"), "-m", "venv", scripts.parent], os.environ)
    install = [scripts / "pip", "install", "--no-index", "--find-links", wheel.parent]
    run([*install, wheel], bare)
    run([scripts / "python", "-c", "import socks"], bare)
    follow(DEMO[0], bare | {"PATH": f"{scripts}{os.pathsep}{bare['PATH']}"})

    run([*install, "--no-compile", "pytest", "google-cloud-dataproc", "google-cloud-storage"], bare)
    shutil.copytree(ROOT / "examples/pytest", tmp_path / "suite")
    assert "4 passed" in run([scripts / "pytest", "suite"], bare)


def test_uvx_runs_it(wheel, bare):
    uvx = [require("uvx"), "--python", sys.executable, "--no-index", "--find-links", wheel.parent]
    command = ["dataproc-emulator", "run", "--", "dataproc-emulator", "status"]
    assert "No work is in flight" in run([*uvx, "--from", wheel, *command], bare)
