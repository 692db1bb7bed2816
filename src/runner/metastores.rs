//! Hive metastores. Each is a JVM that starts when a workload first connects to it. Its catalog is
//! in its volume, so it can stop whenever nobody is connected.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use super::jvm::{Directory, Jvm, Profile, Purpose};
use super::plan::{Plan, settings};
use super::{Runner, logging};
use crate::sim::dataproc::spark::{CauseFinder, Metastore};

/// With this many up, those that nobody is connected to stop to make room. Busy ones have no limit.
const CROWD: usize = 4;

/// Hive's settings for a database in memory, whose tables it makes as it needs them.
pub const IN_MEMORY: [(&str, &str); 5] = [
    ("javax.jdo.option.ConnectionURL", "jdbc:derby:memory:metastore;create=true"),
    ("datanucleus.connectionPoolingType", "HikariCP"),
    ("datanucleus.schema.autoCreateAll", "true"),
    ("hive.metastore.schema.verification", "false"),
    ("hive.metastore.disallow.incompatible.col.type.changes", "false"),
];

/// By their volumes.
#[derive(Default)]
pub struct Metastores(Mutex<HashMap<String, Arc<Server>>>);

struct Server {
    /// Its port once it listens, or why it ended. Each connection holds a receiver.
    port: watch::Sender<Option<Result<u16, String>>>,
    is_wanted: Notify,
    stop: CancellationToken,
}

/// Keeps a metastore up.
pub struct Lease(watch::Receiver<Option<Result<u16, String>>>);

impl Lease {
    pub async fn serve(mut self, mut client: TcpStream) -> Result<()> {
        let port = self.0.wait_for(Option::is_some).await?.clone().expect("it was waited for");
        let port = port.map_err(|cause| anyhow!("The Hive metastore did not start: {cause}"))?;
        let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
        [&client, &server].into_iter().try_for_each(|socket| socket.set_nodelay(true))?;
        // A client that goes without a goodbye is no failure.
        _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
        Ok(())
    }
}

impl Runner {
    /// Starts the metastore, unless it is up.
    pub(super) fn lease(self: &Arc<Self>, metastore: &Metastore) -> Result<Lease> {
        let volume = &metastore.disk.volume;
        let mut servers = self.metastores.0.lock();
        servers.retain(|_, server| !server.stop.is_cancelled());
        if !servers.contains_key(volume) {
            if servers.len() >= CROWD {
                servers.values().filter(|it| it.port.is_closed()).for_each(|it| it.stop.cancel());
            }
            // What it holds in memory is void once a reset or a restore has replaced its volume.
            let stop = self.engine.replacement_of(volume)?;
            let server =
                Arc::new(Server { port: Default::default(), is_wanted: Notify::new(), stop });
            tokio::spawn(self.clone().keep(metastore.clone(), server.clone()));
            servers.insert(volume.clone(), server);
        }
        let server = &servers[volume];
        server.is_wanted.notify_one();
        Ok(Lease(server.port.subscribe()))
    }

    async fn keep(self: Arc<Self>, metastore: Metastore, server: Arc<Server>) {
        let cause = tokio::select! {
            Err(error) = self.run_metastore(&metastore, &server) => format!("{error:#}"),
            () = self.until_idle(&server) => "it was idle".into(),
            () = server.stop.cancelled() => "its data was reset".into(),
        };
        server.stop.cancel();
        server.port.send_replace(Some(Err(cause)));
    }

    async fn until_idle(&self, server: &Server) {
        loop {
            server.port.closed().await;
            if tokio::time::timeout(self.options.idle_time, server.is_wanted.notified())
                .await
                .is_err()
            {
                // Under the lock, so that no lease can be taken between the look and the stop.
                let _servers = self.metastores.0.lock();
                if server.port.is_closed() {
                    return server.stop.cancel();
                }
            }
        }
    }

    /// Ends only by failing.
    async fn run_metastore(&self, metastore: &Metastore, server: &Server) -> Result<()> {
        let directory = Directory::new()?;
        let mut jvm =
            Jvm::spawn(self.spark.jvm(&Profile::default(), &directory, Purpose::Work)?, directory)?;
        let mut hadoop = self.file_systems(&metastore.disk);
        hadoop.insert("fs.defaultFS".into(), metastore.disk.root());
        let warehouse = ("hive.metastore.warehouse.dir", &*metastore.warehouse);
        let plan = Plan {
            main_class: Some("dataproc.emulator.metastore.Server".into()),
            hadoop,
            hive: settings(IN_MEMORY.into_iter().chain([warehouse])),
            log4j: logging::with_levels([("root", "OFF")]),
            ..Plan::default()
        };
        plan.send_to(&mut jvm.child).await?;
        let mut lines =
            BufReader::new(jvm.child.take_output().expect("the output is piped")).lines();
        let mut finder = CauseFinder::default();
        while let Some(line) = lines.next_line().await? {
            match line.strip_prefix("port ") {
                Some(port) => _ = server.port.send_replace(Some(Ok(port.parse()?))),
                None => finder.feed(&line),
            }
        }
        bail!("{}", finder.cause_or_last_words().unwrap_or("its process ended".into()))
    }
}
