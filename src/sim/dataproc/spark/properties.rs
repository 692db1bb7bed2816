//! Which properties reach a real workload, and where.

use crate::api::filter::wildcard_match;

/// Settings for YARN or for Google's own build of Spark, and those that the runner makes itself.
const NOT_FOR_LOCAL_SPARK: [&str; 12] = [
    "spark.dataproc.*",
    "spark.dynamicAllocation.*",
    "spark.eventLog.*",
    "spark.hadoop.fs.AbstractFileSystem.gs.*",
    "spark.hadoop.fs.gs.impl",
    "spark.hadoop.fs.hdfs.impl",
    "spark.history.*",
    "spark.master",
    "spark.plugins.defaultList",
    "spark.shuffle.service.*",
    "spark.submit.deployMode",
    "spark.yarn.*",
];
/// Dataproc fills these in for its own VMs, which a user's Spark cluster need not match.
const SIZED_FOR_VMS: [&str; 3] =
    ["spark.executor.cores", "spark.executor.instances", "spark.executor.memory"];
/// These describe Dataproc's images, and would hide the local Spark.
const VARIABLES_OF_IMAGES: [&str; 5] = ["HADOOP_*", "JAVA_HOME", "PATH", "PYSPARK_*", "SPARK_*"];

/// The emulator acts on these itself, as Dataproc does.
const HONOURED_OUTSIDE_SPARK: [&str; 2] = ["spark.eventLog.*", "spark.history.*"];

pub(super) enum Destination {
    Spark,
    Hadoop,
    Hive,
    Log4j,
    Environment,
}

/// Where a property of a cluster or a runtime config goes, and its name there.
pub(super) fn route(key: &str) -> Option<(Destination, &str)> {
    let variable = |name| {
        (!matches_any(&VARIABLES_OF_IMAGES, name)).then_some((Destination::Environment, name))
    };
    match key.split_once(':')? {
        ("core" | "mapred", name) => Some((Destination::Hadoop, name)),
        // The emulator's metastore has a database of its own.
        ("hive", name) if !name.starts_with("javax.jdo.") => Some((Destination::Hive, name)),
        ("spark-log4j", name) => Some((Destination::Log4j, name)),
        ("spark-env", name) => variable(name),
        ("spark", name) if let Some(name) = name.strip_prefix("spark.dataproc.driverEnv.") => {
            variable(name)
        }
        ("spark", name) if reaches_spark(name) && !SIZED_FOR_VMS.contains(&name) => {
            Some((Destination::Spark, name))
        }
        _ => None,
    }
}

/// Of a job's own properties, which have no prefix.
pub(super) fn reaches_spark(name: &str) -> bool {
    !matches_any(&NOT_FOR_LOCAL_SPARK, name)
}

/// Whether a property of a cluster or a runtime config would affect a workload on Dataproc, and does not here.
pub(super) fn is_dropped(key: &str) -> bool {
    match key.split_once(':').unwrap_or_default() {
        ("dataproc", name) => name.starts_with("conda."),
        ("spark", name) if matches_any(&HONOURED_OUTSIDE_SPARK, name) => false,
        _ => route(key).is_none(),
    }
}

pub(super) fn is_dropped_from_job(name: &str) -> bool {
    !reaches_spark(name) && !matches_any(&HONOURED_OUTSIDE_SPARK, name)
}

fn matches_any(patterns: &[&str], name: &str) -> bool {
    patterns.iter().any(|pattern| wildcard_match(pattern, name))
}
