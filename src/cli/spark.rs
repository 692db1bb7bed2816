use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZero;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use super::clients::Clients;
use super::env::cache_dir;
use super::remote::Remote;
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
        Installation::find(cache_dir()?).await.map(Some)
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
        let storage_url =
            engine.settings().storage_endpoint.clone().unwrap_or(format!("http://{address}"));
        let max_processes = self.spark_processes.get().into();
        let remote = Remote::at(address.to_string(), token.clone());
        let point_clients_here =
            Arc::new(move |command: &mut Command, location: Location, files: &Path| {
                Clients::of_workload(location).set_variables(command, &remote, files)
            });
        let master = self.spark_master;
        let options = Options { master, max_processes, storage_url, token, point_clients_here };
        Runner::start(engine, spark, options)
    }
}
