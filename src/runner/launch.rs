//! What `spark-submit` starts with: its command line, and the files in its working directory.

use std::path::Path;

use anyhow::Result;
use futures_util::TryStreamExt;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::Runner;
use crate::api::names::last_segment;
use crate::sim::dataproc::spark::Submission;
use crate::sim::dataproc::spark::processes::{ProcessRow, Workload};
use crate::sim::platform::storage::split_uri;

const ARCHIVE_LINKS: &str = "dataproc.emulator.ArchiveLinks";

impl Runner {
    pub(super) async fn command(
        &self,
        row: &ProcessRow,
        work: &Path,
        events: &Path,
        port: Option<u16>,
    ) -> Result<Command> {
        let Runner { spark, options, .. } = self;
        let Submission {
            class,
            main_file,
            args,
            jars,
            python_files,
            files,
            archives,
            properties,
            environment,
        } = &*row.submission;
        let support = spark.support_jar().await?;
        // A file, because a command line would show the token to other users.
        let defaults = [
            ("spark.ui.enabled", "false"),
            ("spark.eventLog.enabled", if row.writes_event_log { "true" } else { "false" }),
            ("spark.eventLog.dir", &format!("file://{}", events.display())),
            ("spark.eventLog.rolling.enabled", "false"),
            ("spark.eventLog.compress", "false"),
            ("spark.hadoop.fs.gs.impl", "dataproc.emulator.StorageFileSystem"),
            ("spark.hadoop.fs.AbstractFileSystem.gs.impl", "dataproc.emulator.StorageFs"),
            ("spark.hadoop.fs.gs.emulator.endpoint", &options.storage_url),
            ("spark.hadoop.fs.gs.emulator.token", options.token.as_deref().unwrap_or("emulator")),
            ("spark.connect.grpc.binding.address", "127.0.0.1"),
            ("spark.connect.grpc.binding.port", &port.unwrap_or(0).to_string()),
        ]
        .map(|(key, value)| format!("{key}={}\n", value.replace('\\', "\\\\")));
        let defaults_file = work.with_file_name("defaults");
        std::fs::write(&defaults_file, defaults.concat())?;

        let mut command = spark.command("spark-submit", work, options.master.is_none());
        command
            .args([
                "--master",
                options.master.as_deref().unwrap_or("local[2]"),
                "--properties-file",
            ])
            .arg(defaults_file);
        let own_path = properties
            .get("spark.driver.extraClassPath")
            .map_or(String::new(), |path| format!(":{path}"));
        command.arg("--driver-class-path").arg(format!("{}{own_path}", support.display()));
        command.args(
            properties.iter().flat_map(|(key, value)| ["--conf".into(), format!("{key}={value}")]),
        );
        command.args(class.iter().flat_map(|class| ["--class", class]));
        let localize = |uri: &String| spark.localize(uri, support);
        let for_executors =
            options.master.as_ref().map(|_| format!("file://{}", support.display()));
        let jars = [jars, for_executors.as_slice()].concat();
        let listeners = Vec::from_iter((!archives.is_empty()).then(|| ARCHIVE_LINKS.into()));
        let lists = [
            ("spark.extraListeners", &listeners),
            ("spark.jars", &jars),
            ("spark.submit.pyFiles", python_files),
            ("spark.files", files),
            ("spark.archives", archives),
        ];
        for (key, uris) in lists.into_iter().filter(|(_, uris)| !uris.is_empty()) {
            let all: Vec<_> = uris.iter().chain(properties.get(key)).map(localize).collect();
            command.arg("--conf").arg(format!("{key}={}", all.join(",")));
        }
        command.arg(main_file.as_ref().map_or("spark-internal".into(), localize)).args(args);
        let mut command = self.with_client_variables(command, row, work).await?;
        if matches!(row.owner, Workload::Batch(_)) {
            command.env("DATAPROC_WORKLOAD_TYPE", "batch");
        }
        command.envs(environment);
        Ok(command)
    }

    async fn with_client_variables(
        &self,
        mut command: Command,
        row: &ProcessRow,
        work: &Path,
    ) -> Result<Command> {
        let (set, owner) = (self.options.point_clients_here.clone(), row.owner.clone());
        let directory = work.parent().unwrap_or(work).to_owned();
        let set = move || set(command.as_std_mut(), owner.location(), &directory).map(|()| command);
        tokio::task::spawn_blocking(set).await?
    }

    /// Dataproc puts a workload's files in its driver's working directory, which `spark-submit` does not.
    pub(super) async fn fetch_files(&self, row: &ProcessRow, work: &Path) -> Result<()> {
        let options = &self.options;
        for uri in &row.submission.files {
            let (source, alias) = uri.split_once('#').unwrap_or((uri, uri));
            let Some((bucket, name)) = split_uri(source) else { continue };
            let [bucket, name] = [bucket, name].map(|it| utf8_percent_encode(it, NON_ALPHANUMERIC));
            let request = self
                .http
                .get(format!("{}/storage/v1/b/{bucket}/o/{name}?alt=media", options.storage_url));
            let response =
                request.bearer_auth(options.token.as_deref().unwrap_or("emulator")).send().await?;
            anyhow::ensure!(
                response.status().is_success(),
                "java.io.FileNotFoundException: File not found: {source}"
            );
            let mut file = tokio::fs::File::create(work.join(last_segment(alias))).await?;
            let mut chunks = response.bytes_stream();
            while let Some(chunk) = chunks.try_next().await? {
                file.write_all(&chunk).await?;
            }
            file.flush().await?;
        }
        Ok(())
    }
}
