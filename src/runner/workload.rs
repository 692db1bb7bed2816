//! One run of a driver: its process, its output and its event log.

use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use futures_util::stream::FuturesUnordered;
use futures_util::{StreamExt, TryStreamExt, future, stream};
use tokio::net::TcpListener;
use tokio_util::io::ReaderStream;
use tokio_util::sync::CancellationToken;

use super::Runner;
use super::child;
use super::files::Files;
use super::jvm::{Directory, Jvm};
use super::launch::Launch;
use super::plan::Ports;
use super::spool::{PIECE, Spool};
use crate::api::names::project_of;
use crate::sim::dataproc::spark::processes::{self, ProcessRow, Report, Workload};
use crate::sim::dataproc::spark::{Application, CauseFinder, Reader, Submission, Tool};
use crate::sim::kernel::Blob;
use crate::sim::platform::storage::Output;
use crate::sim::{Caller, Row, Txn};

struct Process<'a> {
    runner: &'a Arc<Runner>,
    row: &'a ProcessRow,
}

pub async fn run(runner: Arc<Runner>, row: ProcessRow) {
    let run = Process { runner: &runner, row: &row };
    let report = run
        .perform()
        .await
        .unwrap_or_else(|error| Report { cause: Some(format!("{error:#}")), ..Report::default() });
    _ = run.tell(move |txn, key| processes::exited(txn, key, report)).await;
}

impl Process<'_> {
    async fn tell<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Txn, &str) -> T + Send + 'static,
    ) -> Result<T> {
        let key = self.row.key().clone();
        let project = project_of(self.row.key());
        Ok(self
            .runner
            .engine
            .write(project, Caller::default(), move |txn| Ok(work(txn, &key)))
            .await?)
    }

    async fn perform(&self) -> Result<Report> {
        if let Workload::Cluster(_) = self.row.owner {
            self.runner.spark.install(&self.row.submission.site.packages).await?;
            return Ok(Report { code: Some(0), ..Report::default() });
        }
        let is_server = matches!(self.row.owner, Workload::Session(_));
        let slots = if is_server { &self.runner.server_slots } else { &self.runner.workload_slots };
        if slots.available_permits() == 0 {
            self.print("[dataproc-emulator] Waiting for another Spark process to end.".into())
                .await?;
        }
        let _slot = slots.acquire().await?;
        let launch = Launch::of(self.row);
        let (jvm, files) = self.driver(&launch).await?;
        let report = self.drive(jvm, files, is_server).await;
        self.runner.expect_another(&launch).await;
        tokio::spawn(self.runner.clone().warm_up_further_in_a_lull());
        self.runner.has_run_a_job.notify_one();
        report
    }

    /// With the workload's files in its working directory.
    async fn driver(&self, launch: &Launch) -> Result<(Jvm, Files)> {
        let (runner, submission) = (self.runner, &self.row.submission);
        let Some(jvm) = runner.spare.take_for(launch).await else {
            // Java's options can name these files, so they come first.
            let directory = Directory::new()?;
            let files = runner.fetch_files(submission, &directory).await?;
            return Ok((runner.launch(launch.clone(), directory).await?, files));
        };
        let files = runner.fetch_files(submission, &jvm.directory).await?;
        // Only once a spare has been of use is the next one worth processor time that this job could have.
        runner.expect_another(launch).await;
        Ok((jvm, files))
    }

    async fn drive(&self, mut jvm: Jvm, files: Files, is_server: bool) -> Result<Report> {
        let Jvm { child, directory } = &mut jvm;
        let metastore = TcpListener::bind(("127.0.0.1", 0)).await?;
        let has_metastore = self.row.submission.site.metastore.is_some();
        let ports = Ports {
            metastore: has_metastore.then_some(metastore.local_addr()?.port()),
            connect: is_server.then(child::free_port).transpose()?,
        };
        let output = child.take_output().expect("the output is piped");
        let plan = self.runner.plan(self.row, files, directory, ports);
        let exited = CancellationToken::new();
        let run = async {
            plan.send_to(child).await?;
            Ok(child.wait().await.inspect(|_| exited.cancel())?)
        };
        let spool = Spool::create(directory.root().join("output")).await?;
        let (fill, relay) = (spool.fill(output, &exited), self.relay(&spool));
        let (status, (), cause) = tokio::select! {
            ended = future::try_join3(run, fill, relay) => ended?,
            Err(error) = self.serve_metastore(metastore) => return Err(error),
            never = self.announce(ports.connect) => never,
        };
        let event_log = self.read_event_log(&directory.events()).await?;
        Ok(Report { code: status.code(), cause, event_log })
    }

    /// Says when a Connect server listens.
    async fn announce<Never>(&self, port: Option<u16>) -> Never {
        if let Some(port) = port {
            child::until_listening(port).await;
            _ = self.tell(move |txn, key| processes::listening(txn, key, port)).await;
        }
        future::pending().await
    }

    /// Many workloads use no table, so their metastore starts only when they connect to it.
    async fn serve_metastore(&self, listener: TcpListener) -> Result<()> {
        let Submission { site, tool, .. } = &*self.row.submission;
        let Some(metastore) = &site.metastore else { return Ok(()) };
        // The SQL shell always connects, so its metastore can start beside it.
        let _early = (*tool == Tool::SparkSql).then(|| self.runner.lease(metastore)).transpose()?;
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = listener.accept() => connections.push(self.runner.lease(metastore)?.serve(accepted?.0)),
                Some(served) = connections.next() => served?,
            }
        }
    }

    /// Passes the output on, and returns the cause of failure in it.
    async fn relay(&self, spool: &Spool) -> Result<Option<String>> {
        let mut lines = spool.lines().await?;
        let mut finder = CauseFinder::default();
        while let Some(text) = lines.next().await? {
            finder.feed(&text);
            self.print(text).await?;
        }
        let is_sql = self.row.submission.tool == Tool::SparkSql;
        Ok(if is_sql { finder.cause_or_last_words() } else { finder.cause() })
    }

    /// Moves each part of the output to a blob once it is full, so that long output does not fill memory.
    async fn print(&self, text: String) -> Result<()> {
        self.tell(move |txn, key| processes::print(txn, key, &text)).await?;
        while let Some(part) = self.full_part().await? {
            let part = self.runner.engine.blobs().write(stream::iter([Ok(part)])).await?;
            self.tell(move |txn, key| processes::seal_output(txn, key, part)).await?;
        }
        Ok(())
    }

    async fn full_part(&self) -> Result<Option<Bytes>> {
        let world = self.runner.engine.world(project_of(self.row.key())).await?;
        let output = world.processes.find(self.row.key()).and_then(|row| match &row.owner {
            Workload::Job(name) => Some(world.jobs.find(name.key())?.output()),
            Workload::Batch(name) => Some(&world.batches.find(name.key())?.output),
            Workload::Session(_) | Workload::Cluster(_) => None,
        });
        Ok(output.and_then(Output::full_part).map(|text| text.to_owned().into()))
    }

    /// Of a program that made several contexts in turn, the last one's.
    async fn read_event_log(&self, events: &Path) -> io::Result<Option<(Arc<Blob>, Application)>> {
        let logs = std::fs::read_dir(events)?.flatten().map(|entry| entry.path());
        let Some(path) = logs.filter(|path| path.extension().is_none_or(|it| it != "crc")).max()
        else {
            return Ok(None);
        };
        let mut reader = Reader::default();
        let chunks = ReaderStream::with_capacity(tokio::fs::File::open(path).await?, PIECE);
        let blob =
            self.runner.engine.blobs().write(chunks.inspect_ok(|chunk| reader.feed(chunk))).await?;
        Ok(Some((blob, reader.finish())))
    }
}
