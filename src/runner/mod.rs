//! `--runner spark`: keeps one real process running for each process row of any project.

mod child;
mod classes;
mod files;
mod history;
mod installation;
mod jvm;
mod launch;
mod logging;
mod metastores;
mod packages;
mod plan;
mod spare;
mod spool;
mod workload;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub use installation::Installation;
use reqwest::redirect::Policy;
use tokio::sync::{Notify, Semaphore};
use tokio_util::task::AbortOnDropHandle;

use crate::api::names::Location;
use crate::engine::Engine;
use crate::sim::Row;

/// Connect servers stay up, so they have a cap apart from jobs and batches.
const MAX_SERVERS: usize = 4;

pub struct Options {
    pub master: Option<String>,
    pub max_processes: usize,
    /// How long a process that nothing is using stays up.
    pub idle_time: Duration,
    pub own_url: String,
    pub storage_endpoint: Option<String>,
    pub token: Option<String>,
    /// Sets the variables that send Google's clients in a workload's own code to the emulator. Without
    /// them, those would reach Google with the user's credentials.
    pub point_clients_here: Arc<SetVariables>,
}

impl Options {
    /// Where Spark finds Cloud Storage.
    fn storage_url(&self) -> &str {
        self.storage_endpoint.as_ref().unwrap_or(&self.own_url)
    }

    fn token(&self) -> &str {
        self.token.as_deref().unwrap_or("emulator")
    }
}

/// It may block, and writes files into the directory.
pub type SetVariables =
    dyn Fn(&mut std::process::Command, Location, &Path) -> anyhow::Result<()> + Send + Sync;

pub struct Runner {
    engine: Engine,
    spark: Installation,
    options: Options,
    /// For Cloud Storage and Spark's own servers.
    pub http: reqwest::Client,
    workload_slots: Semaphore,
    server_slots: Semaphore,
    history_servers: history::Servers,
    metastores: metastores::Metastores,
    spare: spare::Spare,
    has_run_a_job: Notify,
}

impl Runner {
    pub fn start(
        engine: Engine,
        spark: Installation,
        options: Options,
    ) -> reqwest::Result<Arc<Self>> {
        let http = reqwest::Client::builder().no_proxy().redirect(Policy::none()).build()?;
        let runner = Arc::new(Self {
            engine,
            spark,
            workload_slots: Semaphore::new(options.max_processes),
            server_slots: Semaphore::new(MAX_SERVERS),
            options,
            http,
            history_servers: Default::default(),
            metastores: Default::default(),
            spare: Default::default(),
            has_run_a_job: Notify::new(),
        });
        tokio::spawn(runner.clone().supervise());
        tokio::spawn(runner.clone().prepare_once_used());
        Ok(runner)
    }

    /// Not before, so that neither the first job nor an emulator that runs none pays for it.
    async fn prepare_once_used(self: Arc<Self>) {
        self.has_run_a_job.notified().await;
        if let Err(error) = self.spark.prepare().await {
            tracing::warn!("jobs will start slowly: {error:#}");
        }
    }

    /// Dropping a task kills its process.
    async fn supervise(self: Arc<Self>) {
        let (mut changes, mut tasks) = (self.engine.changes(), HashMap::new());
        loop {
            let worlds = self.engine.loaded_worlds();
            let rows = || worlds.iter().flat_map(|world| world.processes.all());
            tasks.retain(|key: &Arc<str>, _| rows().any(|row| row.key() == key));
            for row in rows() {
                tasks.entry(row.key().clone()).or_insert_with(|| {
                    AbortOnDropHandle::new(tokio::spawn(workload::run(self.clone(), row.clone())))
                });
            }
            self.history_servers.keep_those_of(&worlds);
            drop(worlds);
            if changes.changed().await.is_err() {
                return;
            }
        }
    }
}
