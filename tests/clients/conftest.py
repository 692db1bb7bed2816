"""Real clients against the built binary. Each test has a project of its own."""

import http.client
import json
import os
import shlex
import shutil
import subprocess
import urllib.error
import urllib.parse
import urllib.request
import uuid
from contextlib import closing
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BINARY = os.environ.get("DATAPROC_EMULATOR_BINARY", str(ROOT / "target/debug/dataproc-emulator"))
REGION = "us-central1"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def require(program):
    """A missing client fails in CI, so that a suite cannot pass by not running."""
    if path := shutil.which(program):
        return path
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


def run(command, environment, code=0):
    """Returns stdout and stderr."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(command, env=environment, timeout=240, **pipes)
    assert done.returncode == code, done.stdout[-3000:]
    return done.stdout


class Server:
    seconds_for_a_call = 30

    def __init__(self, *flags, port=0, stderr=None, variables=None):
        command = [BINARY, "serve", f"--port={port}", *flags]
        pipes = {"stdout": subprocess.PIPE, "stderr": stderr, "text": True}
        self.process = subprocess.Popen(command, env=os.environ | (variables or {}), **pipes)
        self.url = self.process.stdout.readline().split()[-1]
        self.host = self.url.removeprefix("http://")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate()

    def call(self, path, body=None, method=None):
        data = None if body is None else (body if isinstance(body, str) else json.dumps(body))
        request = urllib.request.Request(self.url + path, data and data.encode(), method=method)
        with DIRECT.open(request) as reply:
            return json.load(reply)

    def download(self, uri):
        bucket, name = uri.removeprefix("gs://").split("/", 1)
        path = f"/storage/v1/b/{bucket}/o/{urllib.parse.quote(name, safe='')}?alt=media"
        try:
            with DIRECT.open(self.url + path) as reply:
                return reply.read().decode()
        except urllib.error.HTTPError:
            return None


def connect(server):
    """Its timeout is the cap on time: a call that hangs fails the test."""
    return closing(http.client.HTTPConnection(server.host, timeout=server.seconds_for_a_call))


def send(server, verb, path, body=None, headers=None):
    """Returns the HTTP status and the JSON reply, of an error too."""
    with connect(server) as connection:
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request(verb, path, data, headers or {})
        reply = connection.getresponse()
        return reply.status, json.loads(reply.read() or "{}")


def refusal(reply):
    status, body = reply
    assert status == 400, body
    return body["error"]["message"]


class Project:
    def __init__(self, server, directory):
        self.server, self.directory = server, directory
        self.id = f"p-{uuid.uuid4().hex[:12]}"
        self.region = f"projects/{self.id}/regions/{REGION}"
        self.location = f"projects/{self.id}/locations/{REGION}"

    def control(self, path, **body):
        return self.server.call(f"/_emulator/v1/projects/{self.id}{path}", body)

    def api(self, path, body=None):
        return self.server.call(f"/v1/{self.region}/{path}", body)

    def environment(self, *flags):
        command = [BINARY, "env", "--format=json", "--endpoint", self.server.url, *flags]
        command += ["--project", self.id, "--region", REGION]
        own = os.environ | {"XDG_CACHE_HOME": str(self.directory)}
        own |= {"CLOUDSDK_CONFIG": str(self.directory / "gcloud")}
        own |= {"CLOUDSDK_CORE_DISABLE_PROMPTS": "1"}
        return own | json.loads(subprocess.check_output(command, env=own))


class Gcloud:
    """Runs a command as it would be typed after `gcloud`, and returns stdout and stderr."""

    def __init__(self, project, *flags):
        self.program, self.directory = require("gcloud"), project.directory
        self.environment = project.environment(*flags)

    def run(self, command, code=0):
        done = subprocess.run(
            [self.program, *shlex.split(command)],
            env=self.environment,
            cwd=self.directory,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == code, done.stderr[-3000:]
        assert "did not finish streaming" not in done.stderr
        return done

    def __call__(self, command, code=0):
        done = self.run(command, code)
        return done.stdout + done.stderr

    def json(self, command):
        return json.loads(self.run(f"{command} --format=json").stdout)


class Tofu:
    """Initialises a module, and then runs commands on it."""

    def __init__(self, directory, module, environment):
        self.program, self.directory, self.environment = require("tofu"), directory, environment
        # The installed provider is filed under another registry's name than OpenTofu's default.
        [registry] = (Path(self.program).resolve().parents[1] / "plugins").iterdir()
        module = module.replace("hashicorp/", f"{registry.name}/hashicorp/")
        (directory / "main.tf").write_text(module)
        self(f"init -plugin-dir={registry.parent}")

    def __call__(self, command, code=0, **variables):
        variables = {f"TF_VAR_{name}": value for name, value in variables.items()}
        words = [self.program, f"-chdir={self.directory}", *command.split(), "-no-color"]
        return run(words, self.environment | variables, code)


@pytest.fixture(scope="session")
def server():
    with Server("--ephemeral") as running:
        yield running


@pytest.fixture
def project(server, tmp_path):
    return Project(server, tmp_path)


@pytest.fixture
def gcloud(project):
    return Gcloud(project)
