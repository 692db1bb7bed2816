//! The files that Dataproc puts into a driver's working directory, which `spark-submit` does not.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio_util::io::StreamReader;

use super::Runner;
use super::jvm::Directory;
use crate::api::names::last_segment;
use crate::sim::dataproc::spark::{Disk, Submission, Tool};
use crate::sim::platform::storage::split_uri;

/// What `URI` or `URI#NAME` is called in the working directory.
pub fn name_of(uri: &str) -> &str {
    last_segment(uri.split_once('#').map_or(uri, |(_, alias)| alias))
}

/// Where an archive lies until it is unpacked. It keeps its own name, which tells its format.
pub fn archive_path(directory: &Directory, uri: &str) -> PathBuf {
    directory.scratch().join(format!("{}-{}", name_of(uri), last_segment(source_of(uri))))
}

fn source_of(uri: &str) -> &str {
    uri.split_once('#').map_or(uri, |(source, _)| source)
}

impl Runner {
    /// Spark fetches jars and archives by itself, and `hadoop jar` does not.
    pub(super) async fn fetch_files(
        &self,
        submission: &Submission,
        directory: &Directory,
    ) -> Result<()> {
        let Submission { files, main_file, jars, archives, .. } = submission;
        let in_work = |uri| (uri, directory.work().join(name_of(uri)));
        let mut wanted: Vec<_> = files.iter().map(String::as_str).map(in_work).collect();
        if submission.tool == Tool::Hadoop {
            wanted.extend(main_file.iter().chain(jars).map(String::as_str).map(in_work));
            wanted.extend(archives.iter().map(|uri| (uri.as_str(), archive_path(directory, uri))));
        }
        for (uri, target) in wanted {
            let source = source_of(uri);
            let fetched =
                self.fetch(&submission.site.disk, &self.spark.localize(source), &target).await;
            fetched.with_context(|| {
                format!("java.io.FileNotFoundException: File not found: {source}")
            })?;
        }
        Ok(())
    }

    /// Leaves a scheme that it does not know to Spark.
    async fn fetch(&self, disk: &Disk, uri: &str, target: &Path) -> Result<()> {
        let options = &self.options;
        let (server, bucket, name) = if let Some((bucket, name)) = split_uri(uri) {
            (options.storage_url(), bucket, name)
        } else if let Some(name) = disk.object_at(uri) {
            (&*options.own_url, &*disk.volume, name)
        } else if let Some(path) = uri.strip_prefix("file:") {
            return Ok(tokio::fs::copy(path, target).await.map(drop)?);
        } else {
            return Ok(());
        };
        let [bucket, name] = [bucket, name].map(|it| utf8_percent_encode(it, NON_ALPHANUMERIC));
        let request = self.http.get(format!("{server}/storage/v1/b/{bucket}/o/{name}?alt=media"));
        let response = request.bearer_auth(options.token()).send().await?;
        ensure!(response.status().is_success(), "{}", response.status());
        let mut content = StreamReader::new(response.bytes_stream().map_err(std::io::Error::other));
        tokio::io::copy(&mut content, &mut tokio::fs::File::create(target).await?).await?;
        Ok(())
    }
}
