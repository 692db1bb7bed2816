use std::io::Write;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::{FalseyValueParser, NonEmptyStringValueParser};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::clients::{Clients, own_https_proxy};
use super::config;
use super::spark::Spark;
use crate::engine::Engine;
use crate::runner::Installation;
use crate::server::{Options, OtherHosts, Server};
use crate::sim::seeds::Seeds;
use crate::sim::settings::{Access, Pace, Settings};
use crate::store::Store;

#[derive(Args)]
pub struct Serve {
    /// The address to listen on; use 0.0.0.0 in a container
    #[arg(
        long,
        env = "DATAPROC_EMULATOR_BIND",
        default_value = "127.0.0.1",
        value_name = "ADDRESS"
    )]
    bind: String,
    /// The port for everything that is served; 0 picks a free one
    #[arg(long, env = "DATAPROC_EMULATOR_PORT", default_value = "8470", value_parser = parse_port)]
    port: u16,
    /// Where state is kept across restarts
    #[arg(
        long,
        env = "DATAPROC_EMULATOR_DATA_DIR",
        default_value = ".dataproc-emulator",
        value_name = "DIR"
    )]
    data_dir: PathBuf,
    /// Keep nothing after exit, whatever --data-dir says
    #[arg(long, env = "DATAPROC_EMULATOR_EPHEMERAL", value_parser = FalseyValueParser::new())]
    ephemeral: bool,
    /// Also stop when stdin is closed, as it is when the process that holds it dies
    #[arg(long, env = "DATAPROC_EMULATOR_EXIT_WITH_STDIN", value_parser = FalseyValueParser::new())]
    exit_with_stdin: bool,
    #[command(flatten)]
    behaviour: Behaviour,
}

/// The flags that `serve` and `run` share.
#[derive(Args)]
pub struct Behaviour {
    /// A YAML or JSON file of seeds, rules, quotas, IAM bindings and outside resources
    #[arg(long, env = "DATAPROC_EMULATOR_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// How long the service's own steps take: instant, realistic, or N for N times as fast as realistic
    #[arg(long, env = "DATAPROC_EMULATOR_PACE", default_value = "instant")]
    pace: Pace,
    /// Make generated ids and zones repeatable
    #[arg(long, env = "DATAPROC_EMULATOR_SEED", value_name = "NUMBER")]
    seed: Option<u64>,
    /// Check each call against the caller's IAM bindings; this tests permissions and protects nothing
    #[arg(long, env = "DATAPROC_EMULATOR_ENFORCE_IAM", value_parser = FalseyValueParser::new())]
    enforce_iam: bool,
    /// Send buckets and driver output to this Cloud Storage emulator, and point clients at it
    #[arg(long, env = "DATAPROC_EMULATOR_STORAGE_ENDPOINT", value_name = "URL", value_parser = parse_endpoint)]
    storage_endpoint: Option<String>,
    #[command(flatten)]
    spark: Spark,
    /// Refuse calls that do not carry this secret, or a JWT signed with the emulator's key
    #[arg(long, env = "DATAPROC_EMULATOR_TOKEN", hide_env_values = true, value_parser = NonEmptyStringValueParser::new())]
    pub token: Option<String>,
    /// Also answer to this host name, or to any with '*'; IP addresses and local names always work
    #[arg(
        long,
        env = "DATAPROC_EMULATOR_ALLOWED_HOST",
        value_name = "NAME",
        value_delimiter = ','
    )]
    allowed_host: Vec<String>,
    /// Print a line on stderr for each call
    #[arg(short, long, env = "DATAPROC_EMULATOR_VERBOSE", value_parser = FalseyValueParser::new())]
    verbose: bool,
}

/// Kubernetes sets `DATAPROC_EMULATOR_PORT=tcp://ADDRESS:PORT` when a service has the emulator's name.
pub fn parse_port(text: &str) -> Result<u16, std::num::ParseIntError> {
    text.strip_prefix("tcp://").and_then(|url| url.rsplit(':').next()).unwrap_or(text).parse()
}

fn parse_endpoint(text: &str) -> Result<String> {
    let url: reqwest::Url =
        if text.contains("://") { text.parse() } else { format!("http://{text}").parse() }?;
    anyhow::ensure!(url.scheme() == "http", "only http:// is supported");
    Ok(url.as_str().trim_end_matches('/').trim_end_matches("/storage/v1").into())
}

/// An emulator that is serving.
pub struct Running {
    pub address: SocketAddr,
    shutdown: CancellationToken,
    task: JoinHandle<std::io::Result<()>>,
}

impl Behaviour {
    pub async fn start(
        self,
        bind: &str,
        port: u16,
        data_dir: Option<&Path>,
        clients: &Clients,
    ) -> Result<Running> {
        // Decoding the descriptors takes longer than the rest of start-up, so they overlap.
        tokio::spawn(async { crate::api::pool() });
        let listener = TcpListener::bind((bind, port))
            .await
            .with_context(|| format!("cannot listen on {bind}:{port}"))?;
        let address = listener.local_addr()?;
        let installation = self.spark.find(address, self.token.is_some()).await?;
        let store = Store::open(data_dir).await?;
        let access = Access { enforced: self.enforce_iam, ..Default::default() };
        let mut settings = Settings {
            pace: self.pace,
            random_seed: self.seed,
            storage_endpoint: self.storage_endpoint,
            access,
            spark: installation.as_ref().map(Installation::summary),
            ..Default::default()
        };
        let seeds = match &self.config {
            Some(path) => {
                config::apply(path, clients.region.clone(), &mut settings, &store.blobs).await?
            }
            None => Seeds::default(),
        };
        let secrets = store.secrets.clone();
        let engine = Engine::start(settings, seeds, store).await?;
        let runner = installation
            .map(|it| self.spark.start(it, engine.clone(), address, self.token.clone()))
            .transpose()?;
        let other_hosts = if clients.capture.capture_https {
            OtherHosts::RefusedOnRequest
        } else if address.ip().is_loopback() {
            OtherHosts::Tunnelled(own_https_proxy(&address.to_string()))
        } else {
            OtherHosts::RefusedAsOpenRelay
        };
        let options = Options {
            other_hosts,
            allowed_hosts: self.allowed_host,
            token: self.token,
            is_verbose: self.verbose,
        };
        let (server, shutdown) =
            (Server::new(secrets, engine, runner, options), CancellationToken::new());
        Ok(Running {
            address,
            task: tokio::spawn(server.serve(listener, shutdown.clone())),
            shutdown,
        })
    }
}

impl Running {
    pub async fn stop(self) -> Result<()> {
        self.shutdown.cancel();
        Ok(self.task.await??)
    }
}

impl Serve {
    pub fn execute(self) -> Result<ExitCode> {
        runtime()?.block_on(self.serve())
    }

    async fn serve(self) -> Result<ExitCode> {
        #[cfg(unix)]
        raise_file_limit();
        let interrupted = interrupted()?;
        let running = self
            .behaviour
            .start(
                &self.bind,
                self.port,
                (!self.ephemeral).then_some(&self.data_dir),
                &Clients::default(),
            )
            .await?;
        // A closed stdout is no reason to stop serving.
        let _ = writeln!(std::io::stdout(), "listening on http://{}", running.address);
        tokio::select! {
            () = interrupted => {}
            () = stdin_closed(), if self.exit_with_stdin => {}
        }
        running.stop().await?;
        Ok(ExitCode::SUCCESS)
    }
}

/// On a thread that the runtime does not know, since it would wait for one of its own at exit.
async fn stdin_closed() {
    let (closed, wait) = tokio::sync::oneshot::channel();
    std::thread::spawn(|| closed.send(std::io::copy(&mut std::io::stdin(), &mut std::io::sink())));
    _ = wait.await;
}

/// Each busy project has a thread, which may wait for work that needs another. So a cap on threads
/// would let projects hold each other up, or stop for good.
pub fn runtime() -> std::io::Result<Runtime> {
    Builder::new_multi_thread().enable_all().max_blocking_threads(1 << 20).build()
}

/// Idle connections are never closed, since a pooled client would lose a call in the race. At the
/// usual limit of 256 or 1024, they would lock everyone else out.
#[cfg(unix)]
pub fn raise_file_limit() {
    use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};
    const MOST: u64 = if cfg!(target_os = "linux") { 1 << 19 } else { 10_240 };
    if let Ok((soft, hard)) = getrlimit(RLIMIT_NOFILE) {
        _ = setrlimit(RLIMIT_NOFILE, soft.max(hard.min(MOST)), hard);
    }
}

/// Listens from now on, so that a signal that follows the ready line at once is not missed.
#[cfg(unix)]
fn interrupted() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn interrupted() -> Result<impl Future<Output = ()>> {
    Ok(async { _ = tokio::signal::ctrl_c().await })
}
