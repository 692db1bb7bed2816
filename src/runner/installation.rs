//! Finds Spark, Java and Python, and puts the emulator's own jars where they can load them.

use std::env::var_os;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use tokio::process::Command;

use crate::sim::kernel::index_hash;
use crate::sim::settings::LocalSpark;

const SUPPORT_JAR: &[u8] = include_bytes!("../../jvm/support.jar");
const EXAMPLES_JAR: &[u8] = include_bytes!("../../jvm/examples.jar");
const FIND_PYSPARK: &str =
    "import importlib.util as u; print(u.find_spec('pyspark').submodule_search_locations[0])";

pub struct Installation {
    pub(super) home: PathBuf,
    pub(super) java: Java,
    pub(super) python: PathBuf,
    pub(super) support_jar: PathBuf,
    pub(super) cache: PathBuf,
    examples_jar: PathBuf,
    version: String,
    sparks_jars: Vec<PathBuf>,
    /// Those of `--spark-jars`.
    image_jars: Vec<PathBuf>,
}

pub(super) struct Java {
    pub program: PathBuf,
    pub release: u32,
    /// Its exact version, and where it is.
    pub build: String,
    /// What this Spark's own scripts would start it with.
    pub options: Vec<String>,
}

impl Installation {
    pub async fn find(cache: PathBuf, image_jars: Option<&Path>) -> Result<Self> {
        ensure!(
            cfg!(unix),
            "--runner spark needs Linux or macOS; on Windows use WSL or the container image"
        );
        let python = PathBuf::from(var_os("PYSPARK_PYTHON").unwrap_or("python3".into()));
        let home = match var_os("SPARK_HOME").filter(|home| !home.is_empty()) {
            Some(home) => PathBuf::from(home),
            None => output_of(&python, ["-c", FIND_PYSPARK]).await.map(PathBuf::from).with_context(|| {
                format!("--runner spark needs Spark, and {} has none: run `pip install pyspark`, or set SPARK_HOME", python.display())
            })?,
        };
        let sparks_jars = jars_in(&home.join("jars")).unwrap_or_default();
        let sparks = |start| {
            named(&sparks_jars, start).with_context(|| {
                let home = home.display();
                format!("{home} has no jars/{start}*.jar: fix SPARK_HOME, or unset it and run `pip install pyspark`")
            })
        };
        let launcher = sparks("spark-launcher_")?;
        let version = file_name(sparks("spark-hive_")?).splitn(3, '-').nth(2).unwrap_or_default();
        let version = version.trim_end_matches(".jar").to_owned();
        let image_jars = image_jars.map_or(Ok(Vec::new()), |directory| {
            jars_in(directory)
                .with_context(|| format!("cannot read --spark-jars {}", directory.display()))
        })?;
        let keep = |name, content| {
            keep(&cache, name, content)
                .with_context(|| format!("cannot write to {}; set XDG_CACHE_HOME", cache.display()))
        };
        let support_jar = keep("support", SUPPORT_JAR)?;
        let examples_jar = keep("examples", EXAMPLES_JAR)?;
        let java = Java::find(&[launcher, &support_jar]).await?;
        // Each process has a working directory of its own.
        let python =
            if python.components().count() > 1 { std::path::absolute(python)? } else { python };
        let home = home.canonicalize()?;
        Ok(Self {
            home,
            java,
            python,
            support_jar,
            cache,
            examples_jar,
            version,
            sparks_jars,
            image_jars,
        })
    }

    pub fn summary(&self) -> LocalSpark {
        let jars = self.image_jars.iter().map(|jar| file_name(jar).into()).collect();
        LocalSpark { version: self.version.clone(), jars }
    }

    /// What every JVM's class path starts with.
    pub(super) fn class_path(&self) -> impl Iterator<Item = &PathBuf> {
        self.sparks_jars.iter().chain([&self.support_jar])
    }

    pub(super) fn image_jars<'a>(
        &'a self,
        names: &'a [String],
    ) -> impl Iterator<Item = &'a PathBuf> {
        self.image_jars.iter().filter(|jar| names.iter().any(|name| name == file_name(jar)))
    }

    /// Maps the paths of Dataproc's images, which Google's pages use, to the files that stand for them here.
    pub(super) fn localize(&self, path: PathBuf) -> PathBuf {
        let Ok(in_image) = path.strip_prefix("/usr/lib") else { return path };
        let in_spark = in_image.strip_prefix("spark").ok().map(|rest| self.home.join(rest));
        in_spark.filter(|it| it.exists()).or_else(|| self.jar_like(&path)).unwrap_or(path)
    }

    fn jar_like(&self, wanted: &Path) -> Option<PathBuf> {
        let artifact = artifact_of(wanted)?;
        let sparks_examples = jars_in(&self.home.join("examples/jars")).unwrap_or_default();
        let mut jars = self.image_jars.iter().chain(&sparks_examples).chain(&self.sparks_jars);
        let real = jars.find(|jar| artifact_of(jar).as_ref() == Some(&artifact));
        let has_stand_in = ["spark-examples", "hadoop-mapreduce-examples"].contains(&&*artifact);
        real.or(has_stand_in.then_some(&self.examples_jar)).cloned()
    }
}

/// A jar's name without its versions, as the links in Dataproc's images have it.
fn artifact_of(jar: &Path) -> Option<String> {
    let words = file_name(jar).strip_suffix(".jar")?.split(['-', '_']);
    Some(words.filter(|word| !word.starts_with(char::is_numeric)).join("-"))
}

impl Java {
    async fn find(class_path: &[&PathBuf]) -> Result<Self> {
        let program =
            var_os("JAVA_HOME").map_or("java".into(), |home| Path::new(&home).join("bin/java"));
        let class_path = std::env::join_paths(class_path)?;
        let args = ["-cp".as_ref(), &*class_path, "dataproc.emulator.Probe".as_ref()];
        let facts = output_of(&program, args).await.context(
            "--runner spark needs Spark 3.5 with Java 11 or 17, or Spark 4 with Java 17 or later: install one, or set JAVA_HOME",
        )?;
        let (release, version, home, options) =
            facts.lines().tail(4).collect_tuple().context("Java did not describe itself")?;
        Ok(Self {
            program: Path::new(home).join("bin/java"),
            release: release.parse()?,
            build: format!("{version} {home}"),
            options: options.split_whitespace().map(Into::into).collect(),
        })
    }
}

/// Named by content and moved into place, so that emulators can share a cache.
fn keep(cache: &Path, name: &str, content: &[u8]) -> io::Result<PathBuf> {
    let path = cache.join(format!("{name}-{:016x}.jar", index_hash(content)));
    if !path.exists() {
        std::fs::create_dir_all(cache)?;
        let staged = tempfile::tempdir_in(cache)?;
        std::fs::write(staged.path().join(name), content)?;
        std::fs::rename(staged.path().join(name), &path)?;
    }
    Ok(path)
}

/// In the order of their names.
fn jars_in(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let paths = std::fs::read_dir(directory.canonicalize()?)?.flatten().map(|entry| entry.path());
    Ok(paths.filter(|path| path.extension().is_some_and(|it| it == "jar")).sorted().collect())
}

fn named<'a>(jars: &'a [PathBuf], start: &str) -> Option<&'a PathBuf> {
    jars.iter().find(|jar| file_name(jar).starts_with(start))
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

/// Fails with what the program said on stderr.
pub(super) async fn output_of(
    program: &Path,
    args: impl IntoIterator<Item: AsRef<OsStr>>,
) -> Result<String> {
    let output = Command::new(program).args(args).output().await;
    let output = output.with_context(|| format!("cannot start {}", program.display()))?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", said.trim().lines().last().unwrap_or_default());
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}
