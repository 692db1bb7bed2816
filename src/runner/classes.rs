//! The class archive: Spark's classes as a JVM has them in memory. Mapping it is several times as
//! quick as reading them from jars, which is most of what a small job does.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::Installation;
use super::jvm::{Directory, Jvm, ON_LOOPBACK, Profile, Purpose};
use super::logging;
use super::metastores::IN_MEMORY;
use super::plan::{Plan, SPARK_SUBMIT, settings};
use crate::sim::kernel::index_hash;

const TRAINING: &str = include_str!("../../jvm/training.py");
/// Each takes some hundreds of megabytes, and each Spark, Java or emulator needs another.
const MAX_KEPT: usize = 3;
const EXTENSION: &str = "classes";

impl Installation {
    /// Java takes an archive only with the very jars that it was made from.
    pub(super) fn archive_path(&self) -> PathBuf {
        // In whole seconds, which is all that a container image keeps.
        let modified = |jar: &Path| Some(modified(jar)?.duration_since(UNIX_EPOCH).ok()?.as_secs());
        let jars = self.class_path().map(|jar| (jar, modified(jar))).collect_vec();
        self.cache
            .join(format!("{:016x}.{EXTENSION}", index_hash((jars, &self.java.build, TRAINING))))
    }

    /// Java's options for using the archive, or for writing one when it ends.
    pub(super) fn archive_option(&self, path: &Path, is_written: bool) -> Option<String> {
        let name = match (self.java.release, is_written) {
            (25.., true) => "AOTCacheOutput",
            (25.., false) => "AOTCache",
            (17.., true) => "ArchiveClassesAtExit",
            (17.., false) => "SharedArchiveFile",
            _ => return None,
        };
        Some(format!("-XX:{name}={}", path.display()))
    }

    /// Makes the archive unless there is one, which takes a minute or two of spare processor time.
    pub async fn prepare(&self) -> Result<()> {
        let archive = self.archive_path();
        if archive.exists() || self.archive_option(&archive, true).is_none() {
            return Ok(());
        }
        // Emulators that share a cache take turns, and the later ones find it made.
        let turn = File::create(self.cache.join("classes.lock"))?;
        while let Err(TryLockError::WouldBlock) = turn.try_lock() {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        if archive.exists() {
            return Ok(());
        }
        // In the cache, so that it can be moved into place. What a killed emulator left is written over.
        let staged = self.cache.join("classes.staged");
        self.train(&staged).await?;
        std::fs::rename(staged, archive)?;

        let paths = std::fs::read_dir(&self.cache)?.flatten().map(|entry| entry.path());
        let archives = paths.filter(|path| path.extension().is_some_and(|it| it == EXTENSION));
        let by_age = archives.sorted_by_key(|path| modified(path));
        Ok(by_age.rev().skip(MAX_KEPT).try_for_each(std::fs::remove_file)?)
    }

    async fn train(&self, archive: &Path) -> Result<()> {
        let directory = Directory::new()?;
        std::fs::write(directory.work().join("training.py"), TRAINING)?;
        let mut command = self.jvm(&Profile::default(), &directory, Purpose::Training(archive))?;
        command.envs(ON_LOOPBACK);
        let events = format!("file://{}", directory.events().display());
        let hive = IN_MEMORY.map(|(key, value)| (format!("spark.hadoop.{key}"), value.into()));
        let mut properties = settings([
            ("spark.master", "local[2]"),
            ("spark.ui.enabled", "false"),
            ("spark.eventLog.enabled", "true"),
            ("spark.eventLog.dir", &events),
            ("spark.scheduler.mode", "FAIR"),
            ("spark.sql.catalogImplementation", "hive"),
            (
                "spark.hadoop.hive.exec.scratchdir",
                &directory.scratch().join("hive").display().to_string(),
            ),
        ]);
        properties.extend(hive);
        let plan = Plan {
            main_class: Some(SPARK_SUBMIT.into()),
            args: Plan::spark_arguments(&properties).chain(["training.py".into()]).collect(),
            log4j: logging::with_levels([("root", "ERROR")]),
            ..Plan::default()
        };
        let mut jvm = Jvm::spawn(command, directory)?;
        plan.send_to(&mut jvm.child).await?;
        let outcome = jvm.child.finish().await?;
        ensure!(
            outcome.is_ok() && archive.exists(),
            "Spark could not make its class archive: {}",
            outcome.err().unwrap_or_default()
        );
        Ok(())
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|it| it.modified()).ok()
}
