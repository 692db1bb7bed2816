import json
import urllib.error
import urllib.parse
import urllib.request
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

Json = dict[str, Any]

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class EmulatorError(Exception):
    """The emulator refused a call, or could not be started."""


class EmulatorWarning(UserWarning):
    """What Google or the emulator said about a call that succeeded."""


@dataclass(frozen=True)
class Project:
    """One test's project, and the controls that act on it."""

    url: str
    id: str
    region: str
    bucket: str
    token: str = field(repr=False)
    storage_url: str = field(repr=False)

    def upload(self, name: str, content: str | bytes = "") -> str:
        """Puts an object in the test's bucket, and returns its `gs://` URI."""
        query = urllib.parse.urlencode({"uploadType": "media", "name": name})
        url = f"{self.storage_url}/upload/storage/v1/b/{self.bucket}/o?{query}"
        call("POST", url, self.token, content.encode() if isinstance(content, str) else content)
        return f"gs://{self.bucket}/{name}"

    def freeze(self, time: datetime | None = None) -> None:
        """Stops the project's clock. A time without a zone is local time."""
        self.control("POST", "/clock:freeze", {"time": time and time.astimezone().isoformat()})

    def resume(self) -> None:
        self.control("POST", "/clock:resume")

    def advance(self, duration: str | timedelta) -> None:
        """Returns once everything that came due has happened."""
        if isinstance(duration, timedelta):
            duration = f"{duration // timedelta(microseconds=1)}us"
        self.control("POST", "/clock:advance", {"duration": duration})

    def rule(self, match: Json | None = None, **effects: Any) -> Json:
        """Adds a rule, such as `rule({"kind": "job"}, outcome="fail", times=2)`."""
        fields = {_camel_case(name): value for name, value in effects.items()}
        return self.control("POST", "/rules", {"match": match or {}, **fields})

    def rules(self) -> list[Json]:
        return list(self.control("GET", "/rules")["rules"])

    def finish(self, collection: str, resource_id: str, **ending: str) -> None:
        """Ends held work, as in `finish("jobs", job_id, outcome="fail")`."""
        self.control("POST", f"/{collection}/{resource_id}:finish", ending)

    def requests(self, method: str = "*", *, all: bool = False) -> list[Json]:
        """The calls that the project has received, oldest first. `all` adds storage and others."""
        query = urllib.parse.urlencode({"method": method, "all": all})
        return list(self.control("GET", f"/requests?{query}")["requests"])

    def status(self) -> Json:
        """The clock, the work in flight, and the latest failures and warnings."""
        return self.control("GET", "/status")

    def control(self, verb: str, path: str, body: Json | None = None) -> Json:
        """Any call of the control API."""
        return call(verb, f"{self.url}/_emulator/v1/projects/{self.id}{path}", self.token, body)


def call(verb: str, url: str, token: str, body: Json | bytes | None = None) -> Json:
    if isinstance(body, bytes):
        content, media_type = body, "application/octet-stream"
    else:
        content, media_type = json.dumps(body or {}).encode(), "application/json"
    data = None if verb == "GET" else content
    headers = {"Authorization": f"Bearer {token}", "Content-Type": media_type}
    try:
        with _DIRECT.open(urllib.request.Request(url, data, headers, method=verb)) as reply:
            return dict(json.load(reply))
    except urllib.error.HTTPError as error:
        raise EmulatorError(json.load(error)["error"]["message"]) from None


def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)
