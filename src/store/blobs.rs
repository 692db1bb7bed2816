//! Uploaded content. A blob is written once under a random name and is complete before a row
//! refers to it, so no object name ever becomes a path and no crash leaves half an object.
//! Its file is removed when nothing in memory holds it and no stored row needs it.

use std::collections::HashMap;
use std::io;
use std::io::SeekFrom;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::{Arc, OnceLock, Weak};

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use md5::{Digest as _, Md5};
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt, BufWriter};
use tokio::sync::Notify;
use tokio_util::io::ReaderStream;
use uuid::Uuid;

use crate::sim::kernel::{Blob, BlobFile, Digest};
use crate::sim::platform::storage::Content;

const BUFFER: usize = 256 * 1024;

pub struct Blobs {
    directory: Directory,
    holds: Arc<Holds>,
}

enum Directory {
    Durable(PathBuf),
    /// Made on first use.
    Temporary(OnceLock<TempDir>),
}

#[derive(Default)]
struct Holds {
    live: Mutex<HashMap<Arc<str>, Weak<Hold>>>,
    /// The blobs whose last hold has gone since they were last looked at.
    released: Mutex<Vec<Arc<str>>>,
    has_released: Notify,
}

struct Hold {
    id: Arc<str>,
    holds: Arc<Holds>,
}

impl BlobFile for Hold {
    fn id(&self) -> &Arc<str> {
        &self.id
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut live = self.holds.live.lock();
        if live.get(&self.id).is_some_and(|hold| hold.strong_count() == 0) {
            live.remove(&self.id);
        }
        self.holds.released.lock().push(self.id.clone());
        self.holds.has_released.notify_one();
    }
}

impl Blobs {
    pub(super) fn new(data_dir: Option<&Path>) -> io::Result<Self> {
        let directory = match data_dir.map(|dir| dir.join("blobs")) {
            Some(dir) => std::fs::create_dir_all(&dir).map(|()| Directory::Durable(dir))?,
            None => Directory::Temporary(OnceLock::new()),
        };
        Ok(Self { directory, holds: Arc::default() })
    }

    pub fn writer(&self) -> io::Result<BlobWriter> {
        let hold = self.hold(&Uuid::new_v4().to_string());
        let path = self.path(hold.id())?;
        std::fs::File::create_new(&path)?;
        Ok(BlobWriter { hold, path, size: 0, md5: Md5::new(), crc32c: 0 })
    }

    pub async fn write(
        &self,
        chunks: impl Stream<Item = io::Result<Bytes>>,
    ) -> io::Result<Arc<Blob>> {
        let mut writer = self.writer()?;
        writer.append(chunks).await?;
        Ok(writer.finish())
    }

    /// `length` bytes of `content`, from `start`.
    pub async fn read(
        &self,
        content: &Content,
        start: u64,
        length: u64,
    ) -> io::Result<BoxStream<'static, io::Result<Bytes>>> {
        match content.inline() {
            Ok(pieces) => {
                let whole = Bytes::from(pieces.concat());
                Ok(stream::iter([Ok(whole.slice(start as usize..(start + length) as usize))])
                    .boxed())
            }
            Err(blob) => {
                let mut file = File::open(self.path(blob.id())?).await?;
                file.seek(SeekFrom::Start(start)).await?;
                Ok(ReaderStream::with_capacity(file.take(length), BUFFER.min(length as usize + 1))
                    .boxed())
            }
        }
    }

    pub async fn read_all(
        &self,
        content: &Content,
    ) -> io::Result<BoxStream<'static, io::Result<Bytes>>> {
        self.read(content, 0, content.size()).await
    }

    pub fn is_held(&self, id: &str) -> bool {
        self.holds.live.lock().get(id).is_some_and(|hold| hold.strong_count() > 0)
    }

    pub(super) fn hold(&self, id: &str) -> Arc<dyn BlobFile> {
        let mut live = self.holds.live.lock();
        live.get(id).and_then(Weak::upgrade).unwrap_or_else(|| {
            let hold = Arc::new(Hold { id: id.into(), holds: self.holds.clone() });
            live.insert(hold.id.clone(), Arc::downgrade(&hold));
            hold
        })
    }

    /// Waits until some blobs have lost their last hold.
    pub async fn released(&self) -> Vec<Arc<str>> {
        self.holds.has_released.notified().await;
        std::mem::take(&mut self.holds.released.lock())
    }

    /// Every blob that has a file.
    pub(super) fn list(&self) -> Vec<Arc<str>> {
        let Directory::Durable(dir) = &self.directory else { return Vec::new() };
        let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
        let names = entries.flat_map(|entry| entry.file_name().into_string());
        names.filter(|name| Uuid::try_parse(name).is_ok()).map(Into::into).collect()
    }

    /// Makes a file, and its name, survive a power cut.
    pub(super) fn sync(&self, id: &str) -> io::Result<()> {
        std::fs::File::options().write(true).open(self.path(id)?)?.sync_data()?;
        if cfg!(unix) {
            std::fs::File::open(self.dir()?)?.sync_all()?;
        }
        Ok(())
    }

    pub(super) fn remove(&self, id: &str) {
        if let Err(error) = self.path(id).and_then(std::fs::remove_file)
            && error.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!("cannot remove the unused blob {id}: {error}");
        }
    }

    /// Removes a temporary directory now, since other tasks may hold on to the store until the process exits.
    pub(super) fn close(&self) {
        if let Directory::Temporary(cell) = &self.directory {
            cell.get().inspect(|dir| _ = std::fs::remove_dir_all(dir));
        }
    }

    /// An id from a damaged database must not lead out of the directory.
    fn path(&self, id: &str) -> io::Result<PathBuf> {
        Uuid::try_parse(id).map_err(io::Error::other)?;
        Ok(self.dir()?.join(id))
    }

    fn dir(&self) -> io::Result<&Path> {
        match &self.directory {
            Directory::Durable(dir) => Ok(dir),
            Directory::Temporary(cell) => match cell.get() {
                Some(dir) => Ok(dir.path()),
                None => TempDir::with_prefix("dataproc-emulator-")
                    .map(|dir| cell.get_or_init(|| dir).path()),
            },
        }
    }
}

/// A blob in the making.
pub struct BlobWriter {
    hold: Arc<dyn BlobFile>,
    path: PathBuf,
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
        let mut file = File::options().write(true).open(&self.path).await?;
        file.set_len(self.size).await?;
        file.seek(SeekFrom::Start(self.size)).await?;
        let mut file = BufWriter::with_capacity(BUFFER, file);
        let (mut size, mut md5, mut crc32c) = (self.size, self.md5.clone(), self.crc32c);
        let copied: io::Result<()> = async {
            let mut chunks = pin!(chunks);
            while let Some(chunk) = chunks.try_next().await? {
                size += chunk.len() as u64;
                md5.update(&chunk);
                crc32c = crc32c::crc32c_append(crc32c, &chunk);
                file.write_all(&chunk).await?;
            }
            Ok(())
        }
        .await;
        // Also after a failure, so that no write is still under way when the next append begins.
        copied.and(file.flush().await)?;
        self.size = size;
        self.md5 = md5;
        self.crc32c = crc32c;
        Ok(())
    }

    pub fn digest(&self) -> Digest {
        Digest { size: self.size, md5: self.md5.clone().finalize().into(), crc32c: self.crc32c }
    }

    pub fn finish(self) -> Arc<Blob> {
        let digest = self.digest();
        Blob::new(self.hold, digest)
    }
}
