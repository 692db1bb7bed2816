//! Spark's own history server, started for a cluster when someone opens it. It cannot read
//! wildcards, so it gets a flat copy of the logs that the cluster's directories match.

use std::collections::{BTreeMap, HashSet};
use std::process::Stdio;
use std::sync::Arc;

use anyhow::{Result, bail};
use serde::de::IgnoredAny;
use tempfile::TempDir;
use tokio::sync::Mutex;
use tokio_util::io::StreamReader;

use super::Runner;
use super::child::{self, Child};
use super::jvm::ON_LOOPBACK;
use crate::sim::dataproc::clusters::ClusterRow;
use crate::sim::dataproc::clusters::archives::{MAX_APPLICATIONS, SPARK};
use crate::sim::kernel::stable_hash;
use crate::sim::{Row, World};

/// One more replaces another, which starts again when it is next opened.
const MAX_SERVERS: usize = 2;

#[derive(Default)]
pub struct Servers(Mutex<BTreeMap<Arc<str>, Server>>);

struct Server {
    port: u16,
    child: Child,
    directory: TempDir,
}

impl Servers {
    /// While a server is starting, this waits for the next change.
    pub(super) fn keep_those_of(&self, worlds: &[Arc<World>]) {
        if let Ok(mut servers) = self.0.try_lock() {
            servers.retain(|cluster, _| {
                worlds
                    .iter()
                    .any(|world| world.clusters.find(cluster).is_some_and(ClusterRow::is_up))
            });
        }
    }
}

impl Runner {
    /// The loopback port of `cluster`'s history server, whose links start with `base`.
    pub async fn history_server(&self, cluster: &ClusterRow, base: &str) -> Result<u16> {
        let mut servers = self.history_servers.0.lock().await;
        servers.retain(|_, server| server.child.is_alive());
        if let Some(server) = servers.get(cluster.key()) {
            self.mirror(cluster, &server.directory).await?;
            return Ok(server.port);
        }
        if servers.len() >= MAX_SERVERS {
            servers.pop_first();
        }
        let (directory, port) =
            (TempDir::with_prefix("dataproc-emulator-history-")?, child::free_port()?);
        std::fs::create_dir(directory.path().join("logs"))?;
        self.mirror(cluster, &directory).await?;
        let settings = format!(
            "spark.history.fs.logDirectory=file://{}/logs\nspark.history.ui.port={port}\n\
             spark.history.fs.update.interval=1s\nspark.ui.proxyBase={base}\n",
            directory.path().display()
        );
        std::fs::write(directory.path().join("settings"), settings)?;
        let mut command = child::command(self.spark.home.join("bin/spark-class"));
        command.current_dir(&directory).env("SPARK_HOME", &self.spark.home).envs(ON_LOOPBACK);
        command.args([
            "org.apache.spark.deploy.history.HistoryServer",
            "--properties-file",
            "settings",
        ]);
        let mut child = Child::spawn(command, Stdio::null())?;
        tokio::select! {
            status = child.wait() => bail!("it ended with {}", status?),
            () = self.until_api_answers(port) => {}
        }
        servers.insert(cluster.key().clone(), Server { port, child, directory });
        Ok(port)
    }

    /// Spark opens its port first, and for a moment answers every path with its front page.
    async fn until_api_answers(&self, port: u16) {
        let version = async || {
            let reply = self.http.get(format!("http://127.0.0.1:{port}/api/v1/version")).send();
            reply.await?.error_for_status()?.json::<IgnoredAny>().await
        };
        while version().await.is_err() {
            tokio::time::sleep(child::POLL).await;
        }
    }

    async fn mirror(&self, cluster: &ClusterRow, directory: &TempDir) -> Result<()> {
        let logs = directory.path().join("logs");
        let mut wanted = HashSet::new();
        for object in self.engine.newest_in(SPARK.read_by(cluster), MAX_APPLICATIONS).await {
            let suffix = if object.name().ends_with(".inprogress") { ".inprogress" } else { "" };
            let path =
                logs.join(format!("{:x}-{}{suffix}", stable_hash(&object.uri), object.generation));
            if !path.exists() {
                let (staged, content) = (directory.path().join("staged"), &object.content);
                let mut source = StreamReader::new(self.engine.blobs().read_all(content).await?);
                tokio::io::copy(&mut source, &mut tokio::fs::File::create(&staged).await?).await?;
                std::fs::rename(staged, &path)?;
            }
            wanted.insert(path);
        }
        let present = std::fs::read_dir(logs)?.flatten().map(|entry| entry.path());
        Ok(present.filter(|path| !wanted.contains(path)).try_for_each(std::fs::remove_file)?)
    }
}
