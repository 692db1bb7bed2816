//! Starting a JVM with Spark on its class path. What it runs, it is told afterwards.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result};
use tokio::process::Command;

use super::Installation;
use super::child::{self, Child, Janitor};
use crate::sim::dataproc::spark::Site;
use crate::sim::platform::program::parse_size_mb;

pub const ON_LOOPBACK: [(&str, &str); 2] =
    [("SPARK_LOCAL_IP", "127.0.0.1"), ("SPARK_LOCAL_HOSTNAME", "localhost")];

/// For processes that mostly live for seconds. Options that a Java lacks are ignored.
const QUICK_START: [&str; 10] = [
    // The optimising compiler takes only code that is really hot, and not all of Spark's start-up.
    "-XX:Tier4InvocationThreshold=500000",
    "-XX:Tier4MinInvocationThreshold=60000",
    "-XX:Tier4CompileThreshold=1500000",
    "-XX:Tier4BackEdgeThreshold=2000000",
    // Of a class archive only the classes are wanted. Its profiles would wake that compiler early,
    // and its machine code suits only the processor that made it.
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-AOTReplayTraining",
    "-XX:-AOTAdapterCaching",
    // An archive that does not fit is passed over, which is no concern of the job's.
    "-Xlog:disable",
    // The counters' sampler would wake an idle JVM twenty times a second.
    "-XX:-UsePerfData",
    "-XX:+IgnoreUnrecognizedVMOptions",
];

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    Work,
    /// To write a class archive here, with the processor time that nothing else wants.
    Training(&'a Path),
}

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
pub struct Directory {
    root: PathBuf,
    _janitor: Janitor,
}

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

    /// The user's own options can name the job's files, or claim a port.
    pub fn can_start_early(&self) -> bool {
        self.java_options.is_empty() && self.class_path.is_none()
    }

    fn chooses_collector(&self) -> bool {
        let ambient = ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"].map(std::env::var);
        ambient.iter().flatten().chain([&self.java_options]).any(|options| options.contains("GC"))
    }
}

impl Directory {
    pub fn new() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let root = builder.prefix("dataproc-emulator-spark-").tempdir()?.keep();
        let janitor = Janitor::of(&root)?;
        for name in ["conf", "events", "tmp", "work"] {
            std::fs::create_dir(root.join(name))?;
        }
        Ok(Self { root, _janitor: janitor })
    }

    pub fn root(&self) -> &Path {
        &self.root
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
    pub(super) fn jvm(
        &self,
        profile: &Profile,
        directory: &Directory,
        purpose: Purpose,
    ) -> Result<Command> {
        let mut command = child::command("nice");
        let (niceness, archive, settings) = match purpose {
            Purpose::Work => {
                let archive = Some(self.archive_path()).filter(|path| path.exists());
                (
                    "0",
                    archive.and_then(|it| self.archive_option(&it, false)),
                    Some(PathBuf::from("../conf")),
                )
            }
            // Java writes no archive while a directory is on the class path.
            Purpose::Training(archive) => ("19", self.archive_option(archive, true), None),
        };
        command.args(["-n", niceness]).arg(&self.java.program);
        // An incubating module, which only speeds up some of MLlib, rules out most of an archive.
        command.args(self.java.options.iter().filter(|it| !it.contains("jdk.incubator")));
        command.args(QUICK_START).args(archive);
        command.args((!profile.chooses_collector()).then_some("-XX:+UseParallelGC"));
        command.arg(format!("-Xmx{}m", profile.heap_mb.unwrap_or(1024)));
        command.arg(format!("-Djava.io.tmpdir={}", directory.scratch().display()));
        // Java reads the quotes in an argument file.
        std::fs::write(directory.root().join("options"), &profile.java_options)?;
        command.arg("@../options");

        let own = profile.class_path.iter().flat_map(std::env::split_paths);
        let common = self.class_path().chain(self.image_jars(&profile.image_jars)).chain(&settings);
        command.arg("-cp").arg(std::env::join_paths(own.chain(common.cloned()))?);
        command.arg("dataproc.emulator.Launcher");

        command.current_dir(directory.work()).env("SPARK_LOCAL_DIRS", directory.scratch());
        command
            .env("SPARK_HOME", self.linked_home(directory)?)
            .env("SPARK_CONF_DIR", directory.root().join("conf"));
        command.env("PYSPARK_PYTHON", &self.python).env("PYTHONHASHSEED", "0");
        command.env("HADOOP_USER_NAME", "root");
        Ok(command)
    }

    /// Spark's home as links, but for `pyspark.zip`, which leads to the same code unzipped. Python
    /// cannot keep bytecode for a zip, and would compile PySpark anew in every driver and worker.
    #[cfg(unix)]
    fn linked_home(&self, directory: &Directory) -> io::Result<PathBuf> {
        use std::os::unix::fs::symlink;

        let mut packages = [self.home.join("python/pyspark"), self.home.clone()].into_iter();
        let Some(pyspark) = packages.find(|it| it.join("__init__.py").exists()) else {
            return Ok(self.home.clone());
        };
        let home = directory.root().join("spark");
        std::fs::create_dir_all(home.join("python/lib/pyspark.zip"))?;
        symlink(pyspark, home.join("python/lib/pyspark.zip/pyspark"))?;
        for folder in ["python/lib", "python", ""] {
            for entry in std::fs::read_dir(self.home.join(folder))?.flatten() {
                let link = home.join(folder).join(entry.file_name());
                if !link.exists() {
                    symlink(entry.path(), link)?;
                }
            }
        }
        Ok(home)
    }

    #[cfg(not(unix))]
    fn linked_home(&self, _: &Directory) -> io::Result<PathBuf> {
        Ok(self.home.clone())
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
