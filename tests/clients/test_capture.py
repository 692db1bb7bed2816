"""With no flag, calls to Google's hosts reach the emulator, and other hosts still answer."""

import http.server
import json
import os
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from conftest import BINARY, Gcloud, Project, Server, Tofu, require, run
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

# It is on loopback, and in no client's list of local names.
OTHER_HOST = "127.0.0.7"


@pytest.fixture
def own_key(project):
    """A key file as Google issues them."""
    private_key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    key = {"type": "service_account", "project_id": project.id, "private_key_id": "1"}
    key |= {"client_email": f"own@{project.id}.iam.gserviceaccount.com", "client_id": "1"}
    key |= {"private_key": private_key.decode(), "token_uri": "https://oauth2.googleapis.com/token"}
    (project.directory / "key.json").write_text(json.dumps(key))
    return project.directory / "key.json"


@pytest.fixture
def website(tmp_path, monkeypatch):
    """The URL of an HTTPS server whose certificate the user has chosen to trust."""
    certificate, key = tmp_path / "site.pem", tmp_path / "site.key"
    make = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=site", "-addext"]
    names = f"subjectAltName=IP:{OTHER_HOST}"
    run([require("openssl"), *make, names, "-out", certificate, "-keyout", key], os.environ)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))

    class Hello(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", "5")
            self.end_headers()
            self.wfile.write(b"hello")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with http.server.ThreadingHTTPServer((OTHER_HOST, 0), Hello) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever).start()
        yield f"https://{OTHER_HOST}:{server.server_port}/"
        server.shutdown()


def python(code, environment, exit_code=0):
    return run([sys.executable, "-c", code], environment, exit_code)


@pytest.mark.parametrize("transport", ["rest", "grpc"])
@pytest.mark.parametrize("host", ["us-central1-dataproc", "dataproc.us-central1.rep"])
def test_python_with_its_own_key(project, own_key, host, transport):
    code = f"""
from google.cloud.dataproc_v1 import BatchControllerClient
batches = BatchControllerClient.from_service_account_file(
    "{own_key}", transport="{transport}", client_options=dict(api_endpoint="{host}.googleapis.com"))
batch = dict(spark_batch=dict(main_class="Main"))
print(batches.create_batch(parent="{project.location}", batch=batch).result().creator)
"""
    assert f"own@{project.id}" in python(code, project.environment())


@pytest.mark.parametrize("token_host", ["oauth2.googleapis.com", "accounts.google.com/o/oauth2"])
def test_the_discovery_client_with_its_own_key(project, own_key, token_host):
    own_key.write_text(own_key.read_text().replace("oauth2.googleapis.com", token_host))
    code = f"""
from google.auth.transport.requests import Request
from google.oauth2.service_account import Credentials
from googleapiclient.discovery import build
own = Credentials.from_service_account_file("{own_key}", scopes=["cloud-platform"])
own.refresh(Request())
clusters = build("dataproc", "v1", credentials=own).projects().regions().clusters()
where = dict(projectId="{project.id}", region="us-central1")
clusters.create(**where, body=dict(clusterName="c1")).execute()
"""
    python(code, project.environment())
    assert project.api("clusters/c1")["status"]["state"] == "RUNNING"


def test_pyarrow_with_its_own_key(project, own_key):
    project.server.call(f"/storage/v1/b?project={project.id}", {"name": project.id})
    code = f"""
import pyarrow, pyarrow.parquet as parquet
parquet.write_table(pyarrow.table(dict(day=[1, 2])), "gs://{project.id}/days/0.parquet")
print(parquet.read_table("gs://{project.id}/days").to_pydict())
"""
    environment = project.environment() | {"GOOGLE_APPLICATION_CREDENTIALS": str(own_key)}
    assert "{'day': [1, 2]}" in python(code, environment)
    listing = project.server.call(f"/storage/v1/b/{project.id}/o")
    assert [item["name"] for item in listing["items"]] == ["days/0.parquet"]


def test_terraform_with_its_own_key(project, own_key):
    module = f"""
terraform {{
  required_providers {{
    google = {{ source = "hashicorp/google" }}
  }}
}}
provider "google" {{
  credentials   = file("{own_key}")
  poll_interval = "250ms"
}}
resource "google_dataproc_cluster" "main" {{
  name   = "c1"
  region = "us-central1"
}}
resource "google_pubsub_topic" "events" {{
  name = "events"
}}
"""
    output = Tofu(project.directory, module, project.environment())("apply -auto-approve", code=1)
    assert "does not implement pubsub.googleapis.com" in " ".join(output.split())
    assert project.api("clusters/c1")["status"]["state"] == "RUNNING"


def test_verbose_shows_the_tunnel_and_the_call_inside_it():
    url = "https://dataproc.googleapis.com/v1/projects/p/regions/us-central1/clusters"
    output = run([BINARY, "run", "--verbose", "--", require("curl"), "-sSf", url], os.environ)
    assert "proxy CONNECT dataproc.googleapis.com:443 OK" in output
    assert "dataproc ListClusters projects/p/regions/us-central1/clusters OK" in output


@pytest.mark.parametrize("own", ["", f"[proxy]\ntype=http\naddress={OTHER_HOST}\nport=1\n"])
def test_gcloud_stays_local_even_with_a_proxy_in_its_configuration(server, tmp_path, own):
    (tmp_path / "gcloud/configurations").mkdir(parents=True)
    (tmp_path / "gcloud/configurations/config_default").write_text(own)
    with Server("--ephemeral", f"--storage-endpoint={server.url}") as front:
        project = Project(front, tmp_path)
        server.call(f"/storage/v1/b?project={project.id}", {"name": project.id})
        gcloud = Gcloud(project)
        assert "does not implement pubsub.googleapis.com" in gcloud("pubsub topics list", code=1)
        assert gcloud.json("dataproc clusters list") == []
        assert f"gs://{project.id}" in gcloud("storage ls")


def test_nodes_fetch(project):
    project.api("clusters", {"clusterName": "c1"})
    url = f"https://dataproc.googleapis.com/v1/{project.region}/clusters"
    code = f"fetch('{url}').then((reply) => reply.text()).then(console.log)"
    assert '"clusterName":"c1"' in run([require("node"), "-e", code], project.environment())


@pytest.mark.parametrize(
    "command",
    [
        ["curl", "-sSf"],
        [sys.executable, "-c", "import requests, sys; print(requests.get(sys.argv[1]).text)"],
        [sys.executable, "-c", "import httplib2, sys; print(httplib2.Http().request(sys.argv[1]))"],
        [
            sys.executable,
            "-c",
            "import urllib.request as r, sys; print(r.urlopen(sys.argv[1]).read())",
        ],
    ],
    ids=["curl", "requests", "httplib2", "urllib"],
)
def test_another_host_answers_unless_all_https_is_captured(website, command):
    assert "hello" in run([BINARY, "run", "--", *command, website], os.environ)
    refused = subprocess.run(
        [BINARY, "run", "--capture-https", "--", *command, website], capture_output=True, text=True
    )
    assert refused.returncode and f"does not tunnel to {OTHER_HOST}" in refused.stderr


def test_a_client_shows_why_an_exposed_emulator_refuses_another_host(website, tmp_path):
    with Server("--ephemeral", "--bind=0.0.0.0") as server:
        environment = Project(server, tmp_path).environment()
        output = python(f"import requests; requests.get('{website}')", environment, exit_code=1)
    assert "because it listens beyond loopback" in output


def test_grpc_reaches_another_host(project):
    server = grpc.server(ThreadPoolExecutor())
    echo = {"Echo": grpc.unary_unary_rpc_method_handler(lambda request, _: request)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("own.Service", echo)])
    address = f"{OTHER_HOST}:{server.add_insecure_port(f'{OTHER_HOST}:0')}"
    server.start()
    code = f"""
import grpc
print(grpc.insecure_channel("{address}").unary_unary("/own.Service/Echo")(b"hello", timeout=30))
"""
    try:
        assert "hello" in python(code, project.environment())
    finally:
        server.stop(None)
