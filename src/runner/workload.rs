//! One run of `spark-submit`: its process, its output and its event log.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::{TryStreamExt, future, stream};
use tokio_util::io::ReaderStream;
use tokio_util::sync::CancellationToken;

use super::Runner;
use super::child::{self, Child};
use super::spool::{PIECE, Spool};
use crate::api::names::project_of;
use crate::sim::dataproc::spark::processes::{self, ProcessRow, Report, Workload};
use crate::sim::dataproc::spark::{Application, CauseFinder, Reader};
use crate::sim::kernel::Blob;
use crate::sim::platform::storage::Output;
use crate::sim::{Caller, Row, Txn};

struct Process<'a> {
    runner: &'a Runner,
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
        let is_server = matches!(self.row.owner, Workload::Session(_));
        let slots = if is_server { &self.runner.server_slots } else { &self.runner.workload_slots };
        if slots.available_permits() == 0 {
            self.print("[dataproc-emulator] Waiting for another Spark process to end.".into())
                .await?;
        }
        let _slot = slots.acquire().await?;
        let directory = tempfile::TempDir::with_prefix("dataproc-emulator-spark-")?;
        let (work, events) = (directory.path().join("work"), directory.path().join("events"));
        [&work, &events].into_iter().try_for_each(std::fs::create_dir)?;
        let port = is_server.then(child::free_port).transpose()?;
        self.runner.fetch_files(self.row, &work).await?;
        let mut command = self.runner.command(self.row, &work, &events, port).await?;
        let mut child =
            Child::spawn(&mut command, Stdio::piped()).context("cannot start spark-submit")?;
        let output = child.take_output().expect("the output is piped");
        let announce = async {
            if let Some(port) = port {
                child::until_listening(port).await;
                _ = self.tell(move |txn, key| processes::listening(txn, key, port)).await;
            }
            future::pending().await
        };
        let exited = CancellationToken::new();
        let wait = async { Ok(child.wait().await.inspect(|_| exited.cancel())?) };
        let spool = Spool::create(directory.path().join("output")).await?;
        let (fill, relay) = (spool.fill(output, &exited), self.relay(&spool));
        let (status, (), cause) = tokio::select! {
            ended = future::try_join3(wait, fill, relay) => ended?,
            never = announce => never,
        };
        Ok(Report { code: status.code(), cause, event_log: self.read_event_log(&events).await? })
    }

    /// Passes the output on, and returns the exception in it.
    async fn relay(&self, spool: &Spool) -> Result<Option<String>> {
        let mut lines = spool.lines().await?;
        let mut finder = CauseFinder::default();
        while let Some(text) = lines.next().await? {
            finder.feed(&text);
            self.print(text).await?;
        }
        Ok(finder.cause())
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
            Workload::Session(_) => None,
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
