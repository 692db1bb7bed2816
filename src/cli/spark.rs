use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use super::clients::Clients;
use super::env::cache_dir;
use super::remote::Remote;
use super::serve::runtime;
use crate::api::names::Location;
use crate::engine::Engine;
use crate::runner::{Installation, Options, Runner};

#[derive(Args)]
pub struct Spark {
    /// What runs Spark jobs, batches and sessions; `spark` runs submitted code as you
    #[arg(long, env = "DATAPROC_EMULATOR_RUNNER", default_value = "simulated")]
    runner: Mode,
    /// Send real Spark work to this master instead of running it here
    #[arg(long, env = "DATAPROC_EMULATOR_SPARK_MASTER", value_name = "URL")]
    spark_master: Option<String>,
    /// How many real jobs and batches run at once
    #[arg(
        long,
        env = "DATAPROC_EMULATOR_SPARK_PROCESSES",
        default_value = "4",
        value_name = "COUNT"
    )]
    spark_processes: NonZero<u16>,
    /// A directory of the jars that Google's images bring, such as Avro's, Delta's or Iceberg's
    #[arg(long, env = "DATAPROC_EMULATOR_SPARK_JARS", value_name = "DIR")]
    spark_jars: Option<PathBuf>,
    /// How long a metastore or a spare Spark process stays up unused
    #[arg(
        long,
        env = "DATAPROC_EMULATOR_SPARK_IDLE_TIME",
        default_value = "5m",
        value_name = "DURATION"
    )]
    spark_idle_time: humantime::Duration,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Mode {
    Simulated,
    Spark,
}

impl Spark {
    pub async fn find(&self, address: SocketAddr, has_token: bool) -> Result<Option<Installation>> {
        if self.runner == Mode::Simulated {
            ensure!(self.spark_master.is_none(), "--spark-master needs --runner spark");
            return Ok(None);
        }
        ensure!(
            address.ip().is_loopback() || has_token,
            "--runner spark runs whatever code it is sent, so listening on {} needs --token",
            address.ip()
        );
        Installation::find(cache_dir()?, self.spark_jars.as_deref()).await.map(Some)
    }

    pub fn start(
        self,
        spark: Installation,
        engine: Engine,
        mut address: SocketAddr,
        token: Option<String>,
    ) -> reqwest::Result<Arc<Runner>> {
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let remote = Remote::at(address.to_string(), token.clone());
        let point_clients_here =
            Arc::new(move |command: &mut Command, location: Location, files: &Path| {
                Clients::of_workload(location).set_variables(command, &remote, files)
            });
        let options = Options {
            master: self.spark_master,
            max_processes: self.spark_processes.get().into(),
            idle_time: self.spark_idle_time.into(),
            own_url: format!("http://{address}"),
            storage_endpoint: engine.settings().storage_endpoint.clone(),
            token,
            point_clients_here,
        };
        Runner::start(engine, spark, options)
    }
}

pub fn prepare() -> Result<ExitCode> {
    runtime()?.block_on(async { Installation::find(cache_dir()?, None).await?.prepare().await })?;
    Ok(ExitCode::SUCCESS)
}
