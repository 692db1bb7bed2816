//! Uploaded content. A blob is written once under a random name and is complete before a row
//! refers to it, so no object name ever becomes a path and no crash leaves half an object.

use std::io;
use std::io::SeekFrom;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use md5::{Digest as _, Md5};
use tempfile::TempDir;
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt, BufWriter};
use tokio_util::io::ReaderStream;
use uuid::Uuid;

use crate::sim::platform::storage::{Blob, Content, Digest};

const BUFFER: usize = 256 * 1024;

pub enum Blobs {
    In(PathBuf),
    /// Made on first use.
    Temporary(OnceLock<TempDir>),
}

impl Blobs {
    fn dir(&self) -> io::Result<&std::path::Path> {
        match self {
            Self::In(dir) => Ok(dir),
            Self::Temporary(cell) => match cell.get() {
                Some(dir) => Ok(dir.path()),
                None => TempDir::with_prefix("dataproc-emulator-")
                    .map(|dir| cell.get_or_init(|| dir).path()),
            },
        }
    }

    pub fn writer(&self) -> io::Result<BlobWriter> {
        std::fs::create_dir_all(self.dir()?)?;
        let id: Arc<str> = Uuid::new_v4().to_string().into();
        let path = self.dir()?.join(&*id);
        std::fs::File::create_new(&path)?;
        Ok(BlobWriter { id, path: Some(path), size: 0, md5: Md5::new(), crc32c: 0 })
    }

    /// `length` bytes of `content`, from `start`.
    pub async fn read(
        &self,
        content: &Content,
        start: u64,
        length: u64,
    ) -> io::Result<BoxStream<'static, io::Result<Bytes>>> {
        match content.inline() {
            Ok(bytes) => {
                let part = bytes.into_iter().skip(start as usize).take(length as usize).collect();
                Ok(stream::iter([Ok(part)]).boxed())
            }
            Err(blob) => {
                let mut file = File::open(self.dir()?.join(&*blob.id)).await?;
                file.seek(SeekFrom::Start(start)).await?;
                Ok(ReaderStream::with_capacity(file.take(length), BUFFER.min(length as usize + 1))
                    .boxed())
            }
        }
    }

    pub fn remove(&self, id: &str) {
        if let Err(error) = self.dir().and_then(|dir| std::fs::remove_file(dir.join(id))) {
            tracing::warn!("cannot remove the unused blob {id}: {error}");
        }
    }

    /// Removes the blobs that a crash left unused, and nothing that is not named like one.
    pub fn sweep(&self, is_used: impl Fn(&str) -> bool) {
        let Self::In(dir) = self else { return };
        let names = std::fs::read_dir(dir)
            .into_iter()
            .flatten()
            .flatten()
            .flat_map(|entry| entry.file_name().into_string());
        names
            .filter(|name| Uuid::try_parse(name).is_ok() && !is_used(name))
            .for_each(|name| self.remove(&name));
    }

    /// Removes a temporary directory now, since other tasks may hold on to the store until the process exits.
    pub fn close(&self) {
        if let Self::Temporary(cell) = self {
            cell.get().inspect(|dir| _ = std::fs::remove_dir_all(dir));
        }
    }
}

/// A blob in the making. Dropping it removes the file.
pub struct BlobWriter {
    id: Arc<str>,
    path: Option<PathBuf>,
    size: u64,
    md5: Md5,
    crc32c: u32,
}

impl BlobWriter {
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Appends all of `chunks`, or nothing.
    pub async fn append(
        &mut self,
        chunks: impl Stream<Item = io::Result<Bytes>>,
    ) -> io::Result<()> {
        let path = self.path.as_ref().ok_or(io::ErrorKind::NotFound)?;
        let mut file = File::options().write(true).open(path).await?;
        file.set_len(self.size).await?;
        file.seek(SeekFrom::Start(self.size)).await?;
        let (mut file, mut chunks) = (BufWriter::with_capacity(BUFFER, file), pin!(chunks));
        let (mut size, mut md5, mut crc32c) = (self.size, self.md5.clone(), self.crc32c);
        while let Some(chunk) = chunks.try_next().await? {
            md5.update(&chunk);
            (size, crc32c) = (size + chunk.len() as u64, crc32c::crc32c_append(crc32c, &chunk));
            file.write_all(&chunk).await?;
        }
        file.flush().await?;
        (self.size, self.md5, self.crc32c) = (size, md5, crc32c);
        Ok(())
    }

    pub fn digest(&self) -> Digest {
        Digest { size: self.size, md5: self.md5.clone().finalize().into(), crc32c: self.crc32c }
    }

    /// The file is the caller's from here on, to refer to or remove.
    pub fn finish(mut self) -> Arc<Blob> {
        self.path = None;
        Arc::new(Blob { id: self.id.clone(), digest: self.digest() })
    }
}

impl Drop for BlobWriter {
    fn drop(&mut self) {
        self.path.as_ref().inspect(|path| _ = std::fs::remove_file(path));
    }
}
