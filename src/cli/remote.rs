//! Talking to an emulator that is already running.

use std::net::TcpStream;
use std::process::ExitCode;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::Args;
use reqwest::Method;
use reqwest::blocking::{Body, Client, Response};
use serde_json::Value;

use super::clients::variable;
use crate::server::access_token;

const TIMEOUT: Duration = Duration::from_secs(5);

static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    let client = Client::builder().no_proxy().connect_timeout(TIMEOUT).timeout(None);
    client.build().expect("the client has no TLS to set up")
});

#[derive(Args, Clone)]
pub struct Remote {
    /// The emulator's URL or HOST:PORT [default: $DATAPROC_EMULATOR_HOST, or 127.0.0.1:8470]
    #[arg(long, env = "DATAPROC_EMULATOR_ENDPOINT", value_name = "URL", global = true)]
    endpoint: Option<String>,
    /// The token that the emulator was started with, if any
    #[arg(long, env = "DATAPROC_EMULATOR_TOKEN", hide_env_values = true, global = true)]
    token: Option<String>,
    #[arg(skip)]
    principal: Option<String>,
}

impl Remote {
    pub fn at(host: String, token: Option<String>) -> Self {
        Self { endpoint: Some(host), token, principal: None }
    }

    pub fn acting_as(&self, principal: Option<&str>) -> Self {
        Self { principal: principal.map(Into::into), ..self.clone() }
    }

    pub fn token(&self) -> Option<String> {
        self.token.clone()
    }

    pub fn access_token(&self) -> String {
        access_token(self.principal.as_deref(), self.token.as_deref())
    }

    /// `HOST:PORT`. A container's health check finds the port in the server's own variable.
    pub fn host(&self) -> String {
        let local = || {
            let port = variable("DATAPROC_EMULATOR_PORT")
                .and_then(|port| super::serve::parse_port(&port).ok());
            format!("127.0.0.1:{}", port.unwrap_or(8470))
        };
        let endpoint = self
            .endpoint
            .clone()
            .or_else(|| variable("DATAPROC_EMULATOR_HOST"))
            .unwrap_or_else(local);
        endpoint.trim().trim_start_matches("http://").trim_end_matches('/').into()
    }

    /// Gives an emulator that was started in the background a moment ago time to listen.
    pub fn wait_for_start(&self) {
        for _ in (0..100).take_while(|_| {
            TcpStream::connect(self.host())
                .is_err_and(|it| it.kind() == std::io::ErrorKind::ConnectionRefused)
        }) {
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    pub fn check_health(&self) -> Result<ExitCode> {
        self.send(Method::GET, "/healthz", "").map(|_| ExitCode::SUCCESS)
    }

    /// An error reply becomes an error with the emulator's message.
    pub fn send(&self, method: Method, path: &str, body: impl Into<Body>) -> Result<Response> {
        let host = self.host();
        let mut request = CLIENT.request(method, format!("http://{host}{path}"));
        if path == "/healthz" {
            request = request.timeout(TIMEOUT);
        }
        let sent = request.bearer_auth(self.access_token()).body(body).send();
        let response = sent.map_err(|error| {
            anyhow!("no emulator answers at {host}: {}", anyhow!(error).root_cause())
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let reply: Value = response.json().unwrap_or_default();
        Err(reply["error"]["message"]
            .as_str()
            .map_or_else(|| anyhow!("{host} answered {status}"), |message| anyhow!("{message}")))
    }
}
