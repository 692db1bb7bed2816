//! A data directory that this process has to itself.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, io};

use anyhow::{Context, Result, bail};

use crate::sim::kernel::stable_hash;

pub struct DataDir {
    pub path: PathBuf,
    _lock: File,
    /// A second lock, outside the directory, which still holds if that is deleted.
    path_lock: Option<(PathBuf, File)>,
    database: OnceLock<FileIdentity>,
}

impl DataDir {
    pub fn lock(path: &Path) -> Result<Self> {
        let context = || format!("cannot use the data directory {}", path.display());
        if !path.exists() {
            fs::create_dir_all(path).with_context(context)?;
            // The default directory lands inside the user's repository.
            fs::write(path.join(".gitignore"), "*\n").with_context(context)?;
        }
        let path = path.canonicalize().with_context(context)?;
        let outside = std::env::temp_dir()
            .join(format!("dataproc-emulator-{:016x}.lock", stable_hash(&path.to_string_lossy())));
        match [try_lock(&path.join("lock")), try_lock(&outside)] {
            [Err(TryLockError::WouldBlock), _] | [_, Err(TryLockError::WouldBlock)] => bail!(
                "another emulator is using the data directory {}; stop it, or pass --data-dir or --ephemeral",
                path.display()
            ),
            [Err(TryLockError::Error(error)), _] => Err(error).with_context(context),
            // A container may have no temporary directory that can be written to.
            [Ok(lock), second] => Ok(Self {
                path,
                _lock: lock,
                path_lock: second.ok().map(|file| (outside, file)),
                database: OnceLock::new(),
            }),
        }
    }

    pub fn database_path(&self) -> PathBuf {
        self.path.join("state.sqlite")
    }

    /// Notes which file the database is, once that is open.
    pub fn watch_database(&self) -> io::Result<()> {
        identity(&self.database_path()).map(|file| _ = self.database.set(file))
    }

    /// An open file can still be written to after it is deleted, and all of that is lost at exit.
    pub fn check(&self) -> io::Result<()> {
        if identity(&self.database_path()).ok().as_ref() == self.database.get() {
            return Ok(());
        }
        Err(io::Error::other(format!(
            "{} was deleted or replaced while in use; restart the emulator",
            self.database_path().display()
        )))
    }

    /// Makes every commit so far survive a power cut.
    pub fn sync_commits(&self) -> io::Result<()> {
        File::options().write(true).open(self.path.join("state.sqlite-wal"))?.sync_data()
    }

    pub fn release_path(&self) {
        self.path_lock.as_ref().inspect(|(path, _)| _ = fs::remove_file(path));
    }
}

fn try_lock(path: &Path) -> Result<File, TryLockError> {
    let file = File::options().create(true).append(true).open(path).map_err(TryLockError::Error)?;
    file.try_lock().map(|()| file)
}

#[cfg(unix)]
type FileIdentity = (u64, u64);

#[cfg(unix)]
fn identity(path: &Path) -> io::Result<FileIdentity> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().map(|file| (file.dev(), file.ino()))
}

/// Elsewhere an open database cannot be deleted.
#[cfg(not(unix))]
type FileIdentity = ();

#[cfg(not(unix))]
fn identity(path: &Path) -> io::Result<FileIdentity> {
    path.metadata().map(drop)
}
