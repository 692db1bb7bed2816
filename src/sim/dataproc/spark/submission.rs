//! What a workload asks `spark-submit` to run.

use serde::{Deserialize, Serialize};

use crate::api::StringMap;
use crate::api::filter::wildcard_match;
use crate::api::names::JobName;
use crate::api::v1::batch::BatchConfig;
use crate::api::v1::job::TypeJob;
use crate::api::v1::{ClusterConfig, spark_batch, spark_job, spark_sql_job};
use crate::sim::platform::program::{Program, without_generation};

const SQL_SHELL: &str = "org.apache.spark.sql.hive.thriftserver.SparkSQLCLIDriver";
const CONNECT_SERVER: &str = "org.apache.spark.sql.connect.service.SparkConnectServer";

/// Settings for YARN or for Google's own build of Spark, and those that the runner makes itself.
const NOT_PASSED_ON: [&str; 11] = [
    "spark.dataproc.",
    "spark.dynamicAllocation.",
    "spark.eventLog.",
    "spark.hadoop.fs.AbstractFileSystem.gs.",
    "spark.hadoop.fs.gs.impl",
    "spark.history.",
    "spark.master",
    "spark.plugins.defaultList",
    "spark.shuffle.service.",
    "spark.submit.deployMode",
    "spark.yarn.",
];
/// Dataproc fills these in for its own VMs, which a user's Spark cluster need not match.
const SIZED_FOR_VMS: [&str; 3] =
    ["spark.executor.cores", "spark.executor.instances", "spark.executor.memory"];
/// These describe Dataproc's images, and would hide the local Spark.
const VARIABLES_OF_IMAGES: [&str; 5] = ["HADOOP_*", "JAVA_HOME", "PATH", "PYSPARK_*", "SPARK_*"];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Submission {
    pub class: Option<String>,
    pub main_file: Option<String>,
    pub args: Vec<String>,
    pub jars: Vec<String>,
    pub python_files: Vec<String>,
    pub files: Vec<String>,
    pub archives: Vec<String>,
    pub properties: StringMap,
    #[serde(default)]
    pub environment: StringMap,
}

fn uris(list: &[String]) -> Vec<String> {
    list.iter().map(|uri| without_generation(uri).into()).collect()
}

/// The messages of jobs and batches have the same fields and no common type.
macro_rules! with_files {
    ($spec:expr) => {
        Submission {
            jars: uris(&$spec.jar_file_uris),
            files: uris(&$spec.file_uris),
            archives: uris(&$spec.archive_uris),
            ..Submission::default()
        }
    };
}

impl Submission {
    pub fn of_job(name: &JobName, job: &TypeJob, cluster: &ClusterConfig) -> Option<Self> {
        let program = Program::of_job(job);
        let mut submission = match job {
            TypeJob::SparkJob(it) => with_files!(it)
                .running(&program, matches!(it.driver, Some(spark_job::Driver::MainClass(_)))),
            TypeJob::PysparkJob(it) => {
                Self { python_files: uris(&it.python_file_uris), ..with_files!(it) }
                    .running(&program, false)
            }
            TypeJob::SparkSqlJob(it) => {
                let source = match it.queries.as_ref()? {
                    spark_sql_job::Queries::QueryFileUri(_) => {
                        ["-f".into(), program.main_file().into()]
                    }
                    spark_sql_job::Queries::QueryList(list) => {
                        ["-e".into(), list.queries.join("\n;\n")]
                    }
                };
                Self::sql(source, &it.script_variables, &it.jar_file_uris)
            }
            _ => return None,
        };
        submission.properties.insert("spark.app.name".into(), name.to_string());
        cluster.software_config.iter().for_each(|it| submission.inherit(&it.properties));
        submission.set(program.properties.iter().map(|(key, value)| (key.as_str(), value)));
        Some(submission)
    }

    pub fn of_batch(batch: &BatchConfig, program: &Program) -> Option<Self> {
        let mut submission = match batch {
            BatchConfig::SparkBatch(it) => with_files!(it)
                .running(program, matches!(it.driver, Some(spark_batch::Driver::MainClass(_)))),
            BatchConfig::PysparkBatch(it) => {
                Self { python_files: uris(&it.python_file_uris), ..with_files!(it) }
                    .running(program, false)
            }
            BatchConfig::SparkSqlBatch(it) => Self::sql(
                ["-f".into(), program.main_file().into()],
                &it.query_variables,
                &it.jar_file_uris,
            ),
            _ => return None,
        };
        submission.inherit(program.properties);
        Some(submission)
    }

    pub fn connect_server(properties: &StringMap) -> Self {
        let mut submission = Self { class: Some(CONNECT_SERVER.into()), ..Self::default() };
        submission.inherit(properties);
        submission
    }

    fn running(self, program: &Program, is_class: bool) -> Self {
        let main = Some(program.main_file().to_owned());
        let (class, main_file) = if is_class { (main, None) } else { (None, main) };
        Self { class, main_file, args: program.args.into(), ..self }
    }

    fn sql(source: [String; 2], variables: &StringMap, jars: &[String]) -> Self {
        let variables = variables
            .iter()
            .flat_map(|(key, value)| ["--hivevar".into(), format!("{key}={value}")]);
        Self {
            class: Some(SQL_SHELL.into()),
            args: variables.chain(source).collect(),
            jars: uris(jars),
            ..Self::default()
        }
    }

    /// Takes the `spark:` properties of a cluster or a runtime config, and its variables.
    fn inherit(&mut self, properties: &StringMap) {
        self.environment.extend(properties.iter().filter_map(|(key, value)| {
            let name = key
                .strip_prefix("spark-env:")
                .or(key.strip_prefix("spark:spark.dataproc.driverEnv."))?;
            let is_own = !VARIABLES_OF_IMAGES.iter().any(|pattern| wildcard_match(pattern, name));
            is_own.then(|| (name.into(), value.clone()))
        }));
        let own =
            properties.iter().filter_map(|(key, value)| Some((key.strip_prefix("spark:")?, value)));
        self.set(own.filter(|(key, _)| !SIZED_FOR_VMS.contains(key)));
    }

    fn set<'a>(&mut self, properties: impl Iterator<Item = (&'a str, &'a String)>) {
        let passed =
            properties.filter(|(key, _)| !NOT_PASSED_ON.iter().any(|start| key.starts_with(start)));
        self.properties.extend(passed.map(|(key, value)| (key.into(), value.clone())));
    }
}
