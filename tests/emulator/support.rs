use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use reqwest::blocking::{Client, RequestBuilder};
pub use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_dataproc-emulator");
pub const REGION: &str = "projects/p/regions/us-central1";
pub const LOCATION: &str = "projects/p/locations/us-central1";
pub const START: &str = "2030-01-01T00:00:00Z";

/// The binary, with none of the developer's own settings.
pub fn command(args: &[&str]) -> Command {
    let mut command = Command::new(BINARY);
    command.args(args).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command
}

/// A running emulator. In a path, `~` stands for project `p`'s region, `@` for its location and
/// `!` for its control API; any other path without a leading slash is a resource name.
pub struct Emulator {
    pub process: Child,
    pub url: String,
    client: Client,
}

pub struct Reply {
    pub http: u16,
    pub body: Value,
}

impl Emulator {
    pub fn start() -> Self {
        Self::with(&["--ephemeral"])
    }

    /// With its clock frozen at [`START`].
    pub fn frozen() -> Self {
        Self::start().freeze()
    }

    pub fn configured(yaml: &str, args: &[&str]) -> Self {
        let file = file_with(yaml);
        Self::with(&[&["--ephemeral", "--config", file.path().to_str().unwrap()], args].concat())
    }

    pub fn with(args: &[&str]) -> Self {
        Self::spawn(command(&["serve", "--port", "0"]).args(args))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let url = line.trim_end().strip_prefix("listening on ").expect("the ready line").into();
        let client = Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .unwrap();
        Self { process, url, client }
    }

    pub fn freeze(self) -> Self {
        self.post("!/clock:freeze", json!({"time": START})).ok();
        self
    }

    pub fn request(&self, verb: &str, path: &str) -> RequestBuilder {
        let path = match path.split_at(1) {
            ("~", rest) => format!("/v1/{REGION}{rest}"),
            ("@", rest) => format!("/v1/{LOCATION}{rest}"),
            ("!", rest) => format!("/_emulator/v1/projects/p{rest}"),
            ("/", _) => path.into(),
            _ => format!("/v1/{path}"),
        };
        self.client.request(verb.parse().unwrap(), format!("{}{path}", self.url))
    }

    pub fn connect(&self) -> TcpStream {
        TcpStream::connect(self.url.trim_start_matches("http://")).unwrap()
    }

    pub fn get(&self, path: &str) -> Reply {
        send(self.request("GET", path))
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        send(self.request("POST", path).json(&body))
    }

    pub fn patch(&self, path: &str, body: Value) -> Reply {
        send(self.request("PATCH", path).json(&body))
    }

    pub fn put(&self, path: &str, body: Value) -> Reply {
        send(self.request("PUT", path).json(&body))
    }

    pub fn rule(&self, rule: Value) {
        self.post("!/rules", rule).ok();
    }

    pub fn delete(&self, path: &str) -> Reply {
        send(self.request("DELETE", path))
    }

    pub fn advance(&self, duration: &str) {
        self.post("!/clock:advance", json!({"duration": duration})).ok();
    }

    /// The present state of the operation that a call returned.
    pub fn poll(&self, operation: &Value) -> Value {
        self.get(text(&operation["name"])).ok()
    }

    /// The response of an operation that has succeeded.
    #[track_caller]
    pub fn finished(&self, started: Reply) -> Value {
        let operation = self.poll(&started.ok());
        assert!(operation["done"] == true && operation["error"].is_null(), "{operation:#}");
        operation["response"].clone()
    }

    pub fn try_cluster(&self, name: &str, config: Value) -> Reply {
        self.post("~/clusters", json!({"clusterName": name, "config": config}))
    }

    #[track_caller]
    pub fn create_cluster(&self, name: &str, config: Value) -> Value {
        self.finished(self.try_cluster(name, config));
        self.cluster(name)
    }

    /// Cluster `c`, with a driver group `pool` of n1-standard-4 nodes.
    pub fn create_driver_cluster(&self, nodes: u32, software: Value) -> Value {
        self.create_cluster(
            "c",
            json!({"softwareConfig": software, "auxiliaryNodeGroups": [driver_group(nodes)]}),
        )
    }

    pub fn cluster(&self, name: &str) -> Value {
        self.get(&format!("~/clusters/{name}")).ok()
    }

    pub fn yarn_metric(&self, name: &str) -> u64 {
        text(&self.cluster("c")["metrics"]["yarnMetrics"][format!("yarn-{name}")]).parse().unwrap()
    }

    /// Submits a Spark job to cluster `c`, with `extra` laid over it.
    pub fn submit(&self, id: &str, extra: Value) -> Reply {
        self.post("~/jobs:submit", json!({"job": spark_job(id, extra)}))
    }

    pub fn job(&self, id: &str) -> Value {
        self.get(&format!("~/jobs/{id}")).ok()
    }

    /// A job's state, or QUEUED while it waits.
    pub fn state(&self, id: &str) -> String {
        phase(&self.job(id))
    }

    pub fn count_jobs(&self, wanted: &str) -> usize {
        items(&self.get("~/jobs?pageSize=1000").ok()["jobs"])
            .iter()
            .filter(|job| phase(job) == wanted)
            .count()
    }

    pub fn download(&self, uri: &str) -> Option<Vec<u8>> {
        let (bucket, name) = uri.strip_prefix("gs://").unwrap().split_once('/').unwrap();
        let response = self
            .request("GET", &format!("/storage/v1/b/{bucket}/o/{}?alt=media", escape(name)))
            .send()
            .unwrap();
        response.status().is_success().then(|| response.bytes().unwrap().into())
    }

    /// The text of a driver's output, which must have ended.
    #[track_caller]
    pub fn output(&self, base: &Value) -> String {
        let parts: Vec<_> = (0..)
            .map_while(|number| self.download(&format!("{}.{number:09}", text(base))))
            .collect();
        assert!(parts.last().is_some_and(Vec::is_empty), "the end marker is missing");
        assert!(parts.iter().all(|part| part.len() <= 1 << 20), "gcloud would skip some of a part");
        String::from_utf8(parts.concat()).unwrap()
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        // A polite end lets it remove its temporary files.
        if let Ok(None) = self.process.try_wait() {
            signal(&self.process, "TERM");
            self.process.wait().unwrap();
        }
    }
}

pub fn file_with(content: impl AsRef<[u8]>) -> tempfile::NamedTempFile {
    tempfile::NamedTempFile::new().inspect(|file| std::fs::write(file, content).unwrap()).unwrap()
}

pub fn signal(process: &Child, name: &str) {
    Command::new("sh").arg("-c").arg(format!("kill -{name} {}", process.id())).status().unwrap();
}

pub fn status_line(socket: &TcpStream) -> String {
    BufReader::new(socket).lines().next().unwrap().unwrap()
}

pub fn send(request: RequestBuilder) -> Reply {
    let response = request.send().unwrap();
    Reply { http: response.status().as_u16(), body: response.json().unwrap_or_default() }
}

impl Reply {
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!((200..300).contains(&self.http), "HTTP {}: {:#}", self.http, self.body);
        self.body
    }

    /// The message of an error that has this status.
    #[track_caller]
    pub fn error(self, status: &str) -> String {
        assert_eq!(self.body["error"]["status"], status, "{:#}", self.body);
        assert_eq!(self.body["error"]["code"], self.http);
        text(&self.body["error"]["message"]).into()
    }

    #[track_caller]
    pub fn refused(self, status: &str, phrase: &str) {
        contains(&self.error(status), phrase);
    }

    #[track_caller]
    pub fn invalid(self, phrase: &str) {
        self.refused("INVALID_ARGUMENT", phrase);
    }
}

pub fn spark_job(id: &str, extra: Value) -> Value {
    let mut job = json!({"reference": {"jobId": id}, "placement": {"clusterName": "c"}, "sparkJob": {"mainClass": "Main"}});
    overlay(&mut job, extra);
    job
}

pub fn overlay(base: &mut Value, extra: Value) {
    match extra {
        Value::Object(fields) if base.is_object() => {
            fields.into_iter().for_each(|(key, value)| overlay(&mut base[key], value))
        }
        value => *base = value,
    }
}

pub fn driver_group(nodes: u32) -> Value {
    json!({"nodeGroupId": "pool", "nodeGroup": {"roles": ["DRIVER"], "nodeGroupConfig": {"numInstances": nodes}}})
}

pub fn lasting(duration: &str) -> Value {
    json!({"labels": {"emulator-duration": duration}})
}

/// A job for a driver group.
pub fn driver(memory_mb: u32, vcores: u32, duration: &str) -> Value {
    json!({"labels": {"emulator-duration": duration}, "driverSchedulingConfig": {"memoryMb": memory_mb, "vcores": vcores}})
}

fn phase(job: &Value) -> String {
    job["status"]["substate"].as_str().unwrap_or(text(&job["status"]["state"])).into()
}

/// Earlier states, then the present one.
pub fn states(resource: &Value) -> Vec<&str> {
    let history = items(&resource["statusHistory"]).iter().chain(items(&resource["stateHistory"]));
    let present = resource.get("status").unwrap_or(resource);
    history.chain([present]).map(|entry| text(&entry["state"])).collect()
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not text: {value}"))
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn escape(text: &str) -> String {
    percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string()
}

#[track_caller]
pub fn contains(haystack: &str, needle: &str) {
    assert!(haystack.contains(needle), "{needle:?} is not in:\n{haystack}");
}

/// Asserts that `actual` has everything in `expected`. A null stands for an absent field.
#[track_caller]
pub fn has(actual: &Value, expected: Value) {
    fn within(actual: &Value, expected: &Value) -> bool {
        match expected {
            Value::Object(fields) if !fields.is_empty() => {
                fields.iter().all(|(key, it)| within(&actual[key], it))
            }
            Value::Array(all) => {
                all.len() == items(actual).len()
                    && all.iter().zip(items(actual)).all(|(it, own)| within(own, it))
            }
            _ => actual == expected,
        }
    }
    assert!(within(actual, &expected), "expected {expected:#}\nin {actual:#}");
}
