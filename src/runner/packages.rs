//! The Python packages of `dataproc:pip.packages`. Each set has a directory of its own in the cache.

use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Result, anyhow};

use super::Installation;
use super::child::{self, Child};
use super::installation::output_of;
use crate::sim::kernel::index_hash;

impl Installation {
    /// Returns the directory for `PYTHONPATH`.
    pub(super) async fn install(&self, packages: &[String]) -> Result<PathBuf> {
        let python = output_of(&self.python, ["-VV"]).await?;
        let directory =
            self.cache.join(format!("packages-{:016x}", index_hash((python, packages))));
        if directory.exists() {
            return Ok(directory);
        }
        let staged = tempfile::tempdir_in(&self.cache)?;
        let target = staged.path().join("packages");
        let mut pip = child::command(&self.python);
        pip.args(["-m", "pip", "install", "--quiet", "--no-input", "--disable-pip-version-check"]);
        pip.current_dir(&staged).arg("--target").arg(&target).arg("--").args(packages);
        Child::spawn(pip, Stdio::piped())?.finish().await?.map_err(|cause| anyhow!(cause))?;
        // Another cluster with the same packages may have been quicker.
        match std::fs::rename(target, &directory) {
            Err(error) if !directory.exists() => Err(error.into()),
            _ => Ok(directory),
        }
    }
}
