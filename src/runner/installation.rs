//! Finds Spark and Java, and builds the emulator's own Spark code with the compiler that Spark ships.

use std::env::var_os;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;
use tokio::sync::OnceCell;

use super::child::{self, Child};
use crate::sim::kernel::stable_hash;

const SOURCES: [(&str, &str); 3] = [
    ("ArchiveLinks.scala", include_str!("scala/ArchiveLinks.scala")),
    ("StorageFileSystem.scala", include_str!("scala/StorageFileSystem.scala")),
    ("Examples.scala", include_str!("scala/Examples.scala")),
];
const FIND_PYSPARK: &str =
    "import importlib.util as u; print(u.find_spec('pyspark').submodule_search_locations[0])";

pub struct Installation {
    home: PathBuf,
    java: PathBuf,
    python: PathBuf,
    cache: PathBuf,
    support_jar: OnceCell<PathBuf>,
}

impl Installation {
    pub async fn find(cache: PathBuf) -> Result<Self> {
        ensure!(
            cfg!(unix),
            "--runner spark needs Linux or macOS; on Windows use WSL or the container image"
        );
        let python = PathBuf::from(var_os("PYSPARK_PYTHON").unwrap_or("python3".into()));
        let home = match var_os("SPARK_HOME").filter(|home| !home.is_empty()) {
            Some(home) => PathBuf::from(home),
            None => output_of(&python, &["-c", FIND_PYSPARK]).await.map(PathBuf::from).with_context(|| {
                format!("--runner spark needs Spark, and {} has none: run `pip install pyspark`, or set SPARK_HOME", python.display())
            })?,
        };
        ensure!(
            home.join("bin/spark-submit").is_file(),
            "{} has no bin/spark-submit: fix SPARK_HOME, or unset it and run `pip install pyspark`",
            home.display()
        );
        let java =
            var_os("JAVA_HOME").map_or("java".into(), |home| Path::new(&home).join("bin/java"));
        output_of(&java, &["-version"])
            .await
            .context("--runner spark needs Java: install a JDK, or set JAVA_HOME")?;
        // Each process has a working directory of its own.
        let python =
            if python.components().count() > 1 { std::path::absolute(python)? } else { python };
        Ok(Self { home: home.canonicalize()?, java, python, cache, support_jar: OnceCell::new() })
    }

    /// A script in Spark's `bin`, which keeps its files in `directory`.
    pub(super) fn command(&self, script: &str, directory: &Path, is_local: bool) -> Command {
        let mut command = child::command(self.home.join("bin").join(script));
        command.current_dir(directory).env("SPARK_LOCAL_DIRS", directory);
        command.env("SPARK_HOME", &self.home).env("PYSPARK_PYTHON", &self.python);
        if is_local {
            command.env("SPARK_LOCAL_IP", "127.0.0.1").env("SPARK_LOCAL_HOSTNAME", "localhost");
        }
        command
    }

    /// Maps the paths of Dataproc's images, which Google's pages use, into this installation.
    pub(super) fn localize(&self, uri: &str, support_jar: &Path) -> String {
        let Some(path) = uri.trim_start_matches("file://").strip_prefix("/usr/lib/spark/") else {
            // Spark takes a URI with a space for a local path.
            return if uri.contains("://") { uri.replace(' ', "%20") } else { uri.into() };
        };
        let mut local = self.home.join(path);
        if path.starts_with("examples/jars/spark-examples") && !local.exists() {
            local = jar_in(&self.home.join("examples/jars"), "spark-examples")
                .unwrap_or(support_jar.into());
        }
        format!("file://{}", local.display())
    }

    /// The `gs://` file system and the stand-ins for Spark's examples. Built once for each Spark.
    pub(super) async fn support_jar(&self) -> Result<&PathBuf> {
        self.support_jar.get_or_try_init(|| self.build()).await
    }

    async fn build(&self) -> Result<PathBuf> {
        let core = jar_in(&self.home.join("jars"), "spark-core");
        let jar = self.cache.join(format!(
            "spark-support-{:016x}.jar",
            stable_hash(&format!("{core:?}{SOURCES:?}"))
        ));
        if jar.exists() {
            return Ok(jar);
        }
        std::fs::create_dir_all(&self.cache)?;
        let directory = tempfile::tempdir_in(&self.cache)?;
        let mut compiler = child::command(&self.java);
        compiler.current_dir(&directory).arg("-cp").arg(self.home.join("jars/*"));
        compiler.args(["scala.tools.nsc.Main", "-usejavacp", "-nowarn", "-d", "out.jar"]);
        for (name, source) in SOURCES {
            std::fs::write(directory.path().join(name), source)?;
            compiler.arg(name);
        }
        let log = directory.path().join("log");
        let mut compiler = Child::spawn(&mut compiler, std::fs::File::create(&log)?)?;
        ensure!(
            compiler.wait().await?.success(),
            "Spark's Scala compiler failed: {}",
            std::fs::read_to_string(log)?
        );
        std::fs::rename(directory.path().join("out.jar"), &jar)?;
        Ok(jar)
    }
}

fn jar_in(directory: &Path, start: &str) -> Option<PathBuf> {
    let mut entries = std::fs::read_dir(directory).ok()?.flatten();
    entries
        .find(|entry| entry.file_name().to_string_lossy().starts_with(start))
        .map(|entry| entry.path())
}

async fn output_of(program: &Path, args: &[&str]) -> Option<String> {
    let output =
        Command::new(program).args(args).output().await.ok().filter(|it| it.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().into())
}
