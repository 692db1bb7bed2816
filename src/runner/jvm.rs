//! Starting a JVM with Spark on its class path. What it runs, it is told afterwards.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result};
use tempfile::TempDir;
use tokio::process::Command;

use super::Installation;
use super::child::{self, Child};
use crate::sim::dataproc::spark::Site;
use crate::sim::platform::program::parse_size_mb;

pub const ON_LOOPBACK: [(&str, &str); 2] =
    [("SPARK_LOCAL_IP", "127.0.0.1"), ("SPARK_LOCAL_HOSTNAME", "localhost")];

/// What must be settled before a JVM starts.
#[derive(Clone, Default, PartialEq)]
pub struct Profile {
    heap_mb: Option<u64>,
    /// As the user wrote them, quotes and all.
    java_options: String,
    /// The user's, which goes before Spark's.
    class_path: Option<String>,
    image_jars: Vec<String>,
}

/// A JVM's files, which only its owner can read, since its settings hold the token.
pub struct Directory(TempDir);

impl Profile {
    pub fn of(site: &Site) -> Self {
        let setting = |name| site.spark.get(&format!("spark.driver.{name}")).cloned();
        let options = ["defaultJavaOptions", "extraJavaOptions"].map(setting);
        let library_path =
            setting("extraLibraryPath").map(|it| format!("-Djava.library.path={it:?}"));
        Self {
            heap_mb: setting("memory").as_deref().and_then(parse_size_mb),
            java_options: options
                .into_iter()
                .chain([library_path])
                .flatten()
                .map(|it| it + "\n")
                .collect(),
            class_path: setting("extraClassPath"),
            image_jars: site.jars.clone(),
        }
    }
}

impl Directory {
    pub fn new() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let root = builder.prefix("dataproc-emulator-spark-").tempdir()?;
        for name in ["conf", "events", "tmp", "work"] {
            std::fs::create_dir(root.path().join(name))?;
        }
        Ok(Self(root))
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    /// The working directory.
    pub fn work(&self) -> PathBuf {
        self.root().join("work")
    }

    pub fn events(&self) -> PathBuf {
        self.root().join("events")
    }

    pub fn scratch(&self) -> PathBuf {
        self.root().join("tmp")
    }
}

impl Installation {
    /// It does what `spark-submit`'s scripts would, without the JVM that they start to work that out.
    pub(super) fn jvm(&self, profile: &Profile, directory: &Directory) -> Result<Command> {
        let mut command = child::command(&self.java.program);
        command.args(&self.java.options);
        command.arg(format!("-Xmx{}m", profile.heap_mb.unwrap_or(1024)));
        command.arg(format!("-Djava.io.tmpdir={}", directory.scratch().display()));
        // Java reads the quotes in an argument file.
        std::fs::write(directory.root().join("options"), &profile.java_options)?;
        command.arg("@../options");

        let settings = PathBuf::from("../conf");
        let own = profile.class_path.iter().flat_map(std::env::split_paths);
        let common =
            self.class_path().chain(self.image_jars(&profile.image_jars)).chain([&settings]);
        command.arg("-cp").arg(std::env::join_paths(own.chain(common.cloned()))?);
        command.arg("dataproc.emulator.Launcher");

        command.current_dir(directory.work()).env("SPARK_LOCAL_DIRS", directory.scratch());
        command.env("SPARK_HOME", &self.home).env("SPARK_CONF_DIR", directory.root().join("conf"));
        command.env("PYSPARK_PYTHON", &self.python).env("PYTHONHASHSEED", "0");
        command.env("HADOOP_USER_NAME", "root");
        Ok(command)
    }
}

/// The process goes before its files.
pub struct Jvm {
    pub child: Child,
    pub directory: Directory,
}

impl Jvm {
    pub fn spawn(command: Command, directory: Directory) -> Result<Self> {
        let child = Child::spawn(command, Stdio::piped()).context("cannot start Java")?;
        Ok(Self { child, directory })
    }
}
