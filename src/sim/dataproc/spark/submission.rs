//! What a real workload runs.

use std::collections::BTreeMap;

use heck::ToKebabCase;
use serde::{Deserialize, Serialize};

use super::site::METASTORE_URIS;
use super::{Site, properties};
use crate::api::StringMap;
use crate::api::names::JobName;
use crate::api::v1::batch::BatchConfig;
use crate::api::v1::job::TypeJob;
use crate::api::v1::logging_config::Level;
use crate::api::v1::{LoggingConfig, hadoop_job, hive_job, spark_batch, spark_job, spark_sql_job};
use crate::sim::catalog;
use crate::sim::platform::program::{Program, without_generation};

const SQL_SHELL: &str = "org.apache.spark.sql.hive.thriftserver.SparkSQLCLIDriver";
const CONNECT_SERVER: &str = "org.apache.spark.sql.connect.service.SparkConnectServer";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Submission {
    pub tool: Tool,
    pub class: Option<String>,
    pub main_file: Option<String>,
    pub args: Vec<String>,
    pub jars: Vec<String>,
    pub python_files: Vec<String>,
    pub files: Vec<String>,
    pub archives: Vec<String>,
    /// By logger, in Log4j's words.
    pub log_levels: BTreeMap<String, String>,
    /// With the workload's own properties.
    pub site: Site,
}

/// The command that would start it on a cluster.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Tool {
    #[default]
    SparkSubmit,
    SparkSql,
    Hadoop,
}

/// The messages of jobs and batches have the same fields and no common type.
macro_rules! with_files {
    ($spec:expr, $site:expr) => {
        Submission {
            jars: uris(&$site, &$spec.jar_file_uris),
            files: uris(&$site, &$spec.file_uris),
            archives: uris(&$site, &$spec.archive_uris),
            site: $site,
            ..Submission::default()
        }
    };
}

/// The queries of a message with a `queries` oneof, unless they are in a file.
macro_rules! listed_queries {
    ($spec:expr, $module:ident) => {
        match &$spec.queries {
            Some($module::Queries::QueryList(list)) => Some(&list.queries[..]),
            _ => None,
        }
    };
}

impl Submission {
    pub fn of_job(name: &JobName, job: &TypeJob, mut site: Site) -> Result<Self, String> {
        let program = Program::of_job(job);
        site.spark.entry("spark.app.name".into()).or_insert_with(|| name.to_string());
        let (mut submission, logging) = match job {
            TypeJob::SparkJob(it) => {
                let is_class = matches!(it.driver, Some(spark_job::Driver::MainClass(_)));
                (with_files!(it, site).running(&program, is_class), &it.logging_config)
            }
            TypeJob::PysparkJob(it) => {
                let python_files = uris(&site, &it.python_file_uris);
                (
                    Self { python_files, ..with_files!(it, site) }.running(&program, false),
                    &it.logging_config,
                )
            }
            TypeJob::HadoopJob(it) => {
                let is_class = matches!(it.driver, Some(hadoop_job::Driver::MainClass(_)));
                let submission = Self { tool: Tool::Hadoop, ..with_files!(it, site) };
                (submission.running(&program, is_class), &it.logging_config)
            }
            TypeJob::SparkSqlJob(it) => {
                let queries = listed_queries!(it, spark_sql_job);
                (
                    Self::sql(site, &program, queries, &it.script_variables, &it.jar_file_uris),
                    &it.logging_config,
                )
            }
            TypeJob::HiveJob(it) => {
                let queries = listed_queries!(it, hive_job);
                let submission =
                    Self::sql(site, &program, queries, &it.script_variables, &it.jar_file_uris);
                (submission.like_hive(it.continue_on_failure), &None)
            }
            _ => return Err(cannot_run(&program)),
        };
        submission.log_levels = logging.as_ref().map(log_levels).unwrap_or_default();
        submission.set(&program);
        Ok(submission.completed())
    }

    pub fn of_batch(batch: &BatchConfig, program: &Program, site: Site) -> Result<Self, String> {
        let submission = match batch {
            BatchConfig::SparkBatch(it) => with_files!(it, site)
                .running(program, matches!(it.driver, Some(spark_batch::Driver::MainClass(_)))),
            BatchConfig::PysparkBatch(it) => {
                let python_files = uris(&site, &it.python_file_uris);
                Self { python_files, ..with_files!(it, site) }.running(program, false)
            }
            BatchConfig::SparkSqlBatch(it) => {
                Self::sql(site, program, None, &it.query_variables, &it.jar_file_uris)
            }
            _ => return Err(cannot_run(program)),
        };
        Ok(submission.completed())
    }

    pub fn connect_server(site: Site) -> Self {
        Self { class: Some(CONNECT_SERVER.into()), site, ..Self::default() }.completed()
    }

    fn running(self, program: &Program, is_class: bool) -> Self {
        let args = program.args.into();
        if is_class {
            Self { class: Some(program.main.into()), args, ..self }
        } else {
            Self { main_file: Some(self.site.qualify(program.main_file())), args, ..self }
        }
    }

    fn sql(
        site: Site,
        program: &Program,
        queries: Option<&[String]>,
        variables: &StringMap,
        jars: &[String],
    ) -> Self {
        let mut args = assignments("--hivevar", variables);
        args.extend(match queries {
            Some(queries) => ["-e".into(), queries.join("\n;\n")],
            None => ["-f".into(), site.qualify(program.main_file())],
        });
        let class = Some(SQL_SHELL.into());
        Self { tool: Tool::SparkSql, class, args, jars: uris(&site, jars), site, ..Self::default() }
    }

    fn like_hive(mut self, continues_on_failure: bool) -> Self {
        self.site.spark.extend(catalog::property_set("hive-on-spark").clone());
        self.site.hive.insert("hive.cli.errors.ignore".into(), continues_on_failure.to_string());
        self
    }

    /// Takes a job's own properties, which win over its cluster's.
    fn set(&mut self, program: &Program) {
        let own = program.properties.clone();
        match program.kind {
            "HADOOP" => self.site.hadoop.extend(own),
            "HIVE" => self.args.extend(assignments("--hiveconf", &own)),
            _ => self
                .site
                .spark
                .extend(own.into_iter().filter(|(key, _)| properties::reaches_spark(key))),
        }
    }

    /// Takes in the files and the metastore that Spark's properties name.
    fn completed(mut self) -> Self {
        if self.tool == Tool::Hadoop {
            return self;
        }
        for (key, list) in [
            ("spark.jars", &mut self.jars),
            ("spark.submit.pyFiles", &mut self.python_files),
            ("spark.files", &mut self.files),
            ("spark.archives", &mut self.archives),
        ] {
            let given = self.site.spark.remove(key).unwrap_or_default();
            // Spark takes a path in these for one on the driver's machine.
            let as_uri = |it: &str| [if it.starts_with('/') { "file://" } else { "" }, it].concat();
            list.extend(given.split(',').map(str::trim).filter(|it| !it.is_empty()).map(as_uri));
        }
        // The metastore on the cluster's own master is the emulator's.
        for prefix in ["spark.", "spark.hadoop."] {
            if let Some(uris) = self.site.spark.remove(&[prefix, METASTORE_URIS].concat())
                && !self.site.disk.is_named_in(&uris)
            {
                self.site.hive.insert(METASTORE_URIS.into(), uris);
                self.site.metastore = None;
            }
        }
        self
    }
}

fn uris(site: &Site, list: &[String]) -> Vec<String> {
    list.iter().map(|uri| site.qualify(without_generation(uri))).collect()
}

fn assignments(flag: &str, values: &StringMap) -> Vec<String> {
    values.iter().flat_map(|(key, value)| [flag.into(), format!("{key}={value}")]).collect()
}

fn log_levels(config: &LoggingConfig) -> BTreeMap<String, String> {
    let named = |(logger, level): (&String, &i32)| {
        let level = Level::try_from(*level).ok().filter(|it| *it != Level::Unspecified)?;
        Some((logger.clone(), level.as_str_name().into()))
    };
    config.driver_log_levels.iter().filter_map(named).collect()
}

fn cannot_run(program: &Program) -> String {
    format!(
        "The emulator cannot run a {} workload, and under --runner spark nothing succeeds without running. \
         Script it with a rule such as {{match: {{type: {}}}, outcome: succeed}}, where match.type names \
         the type, or with the label emulator-outcome=succeed.",
        program.kind,
        program.kind.to_kebab_case()
    )
}
