//! A workload's files. As Dataproc's agent does, the runner fetches them into the driver's working
//! directory. Remote executors then get them from the driver.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::TryStreamExt;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;
use tokio_util::io::StreamReader;

use super::Runner;
use super::jvm::Directory;
use crate::api::names::last_segment;
use crate::sim::dataproc::spark::{Disk, Submission};
use crate::sim::platform::storage::split_uri;

/// URIs for Spark or Hadoop: of local files, but for those whose scheme only they may know.
pub struct Files {
    pub main: Option<String>,
    pub jars: Vec<String>,
    pub python: Vec<String>,
    pub plain: Vec<String>,
    /// Each has the name of its unpacked directory as a fragment.
    pub archives: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// It stays where it is if it is on this machine, beside whatever it imports.
    Code,
    Plain,
    Archive,
}

impl Runner {
    pub(super) async fn fetch_files(
        &self,
        submission: &Submission,
        directory: &Directory,
    ) -> Result<Files> {
        let fetch = |uris, kind| self.fetch_all(&submission.site.disk, uris, kind, directory);
        Ok(Files {
            main: fetch(submission.main_file.as_slice(), Kind::Code).await?.pop(),
            jars: fetch(&submission.jars, Kind::Code).await?,
            python: fetch(&submission.python_files, Kind::Code).await?,
            plain: fetch(&submission.files, Kind::Plain).await?,
            archives: fetch(&submission.archives, Kind::Archive).await?,
        })
    }

    async fn fetch_all(
        &self,
        disk: &Disk,
        uris: &[String],
        kind: Kind,
        directory: &Directory,
    ) -> Result<Vec<String>> {
        let mut fetched = Vec::new();
        for uri in uris {
            let (source, alias) = uri.split_once('#').unwrap_or((uri, uri));
            let target = match kind {
                // Its own name tells its format, and can also be that of its unpacked directory.
                Kind::Archive => {
                    directory.scratch().join(format!("{}-{}", fetched.len(), last_segment(source)))
                }
                _ => directory.work().join(last_segment(alias)),
            };
            let path = self.fetch(disk, source, kind, target).await;
            let path = path.with_context(|| {
                format!("java.io.FileNotFoundException: File not found: {source}")
            })?;
            fetched.push(match path {
                Some(path) => file_uri(&path, (kind == Kind::Archive).then(|| last_segment(alias))),
                None => uri.replace(' ', "%20"),
            });
        }
        Ok(fetched)
    }

    /// Returns where the file is now. It leaves wildcards and other schemes to Spark.
    async fn fetch(
        &self,
        disk: &Disk,
        uri: &str,
        kind: Kind,
        target: PathBuf,
    ) -> Result<Option<PathBuf>> {
        if uri.contains('*') {
            return Ok(None);
        } else if let Some((bucket, name)) = split_uri(uri) {
            self.download(self.options.storage_url(), bucket, name, &target).await?;
        } else if let Some(name) = disk.object_at(uri) {
            self.download(&self.options.own_url, &disk.volume, name, &target).await?;
        } else if uri.starts_with("file:") {
            let path = Url::parse(uri)?.to_file_path().map_err(|()| anyhow!("it names a host"))?;
            let path = self.spark.localize(path);
            path.metadata()?;
            if kind != Kind::Plain {
                return Ok(Some(path));
            }
            tokio::fs::copy(path, &target).await?;
        } else {
            return Ok(None);
        }
        Ok(Some(target))
    }

    async fn download(&self, server: &str, bucket: &str, name: &str, target: &Path) -> Result<()> {
        let [bucket, name] = [bucket, name].map(|it| utf8_percent_encode(it, NON_ALPHANUMERIC));
        let request = self.http.get(format!("{server}/storage/v1/b/{bucket}/o/{name}?alt=media"));
        let response = request.bearer_auth(self.options.token()).send().await?;
        ensure!(response.status().is_success(), "{}", response.status());
        let mut content = StreamReader::new(response.bytes_stream().map_err(std::io::Error::other));
        tokio::io::copy(&mut content, &mut tokio::fs::File::create(target).await?).await?;
        Ok(())
    }
}

/// Escaped for Java, whose URIs allow less than the web's, and for Spark's lists.
pub fn file_uri(path: &Path, fragment: Option<&str>) -> String {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let escaped = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
    let fragment = fragment.map_or(String::new(), |name| format!("#{}", escaped(name)));
    format!("file://{}{fragment}", escaped(&path.to_string_lossy()))
}
