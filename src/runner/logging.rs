//! Log4j's settings for a driver.

use crate::api::StringMap;
use crate::sim::dataproc::spark::{Submission, Tool};

const CONSOLE: [(&str, &str); 6] = [
    ("appender.console.type", "Console"),
    ("appender.console.name", "console"),
    ("appender.console.target", "SYSTEM_ERR"),
    ("appender.console.layout.type", "PatternLayout"),
    ("appender.console.layout.pattern", "%d{yy/MM/dd HH:mm:ss} %p %c{1}: %m%n%ex"),
    ("rootLogger.appenderRef.console.ref", "console"),
];
/// As on Dataproc, a program's own INFO lines show and Spark's do not.
const DATAPROCS_LEVELS: [(&str, &str); 2] = [("root", "INFO"), ("org.apache.spark", "WARN")];
/// Lines that on Dataproc go to executors' logs, or that only a local run causes. A job's own level
/// for a parent logger undoes these.
const QUIETENED: [(&str, &str); 11] = [
    ("hive", "WARN"),
    ("io.netty", "ERROR"),
    ("org.apache.hadoop", "WARN"),
    ("org.apache.hadoop.hive.conf.HiveConf", "ERROR"),
    ("org.apache.hadoop.metrics2", "ERROR"),
    ("org.apache.hadoop.util.NativeCodeLoader", "ERROR"),
    ("org.apache.iceberg", "WARN"),
    ("org.apache.orc", "WARN"),
    ("org.apache.parquet", "ERROR"),
    ("org.apache.spark.scheduler.FairSchedulableBuilder", "ERROR"),
    ("org.sparkproject", "WARN"),
];

pub fn of_driver(submission: &Submission) -> StringMap {
    let own = submission.log_levels.iter().map(|(logger, level)| (logger.as_str(), level.as_str()));
    let is_undone = |logger: &str| {
        own.clone().any(|(parent, level)| {
            logger.starts_with(parent) || parent == "root" && level != "INFO"
        })
    };
    let progress =
        (submission.tool == Tool::Hadoop).then_some(("org.apache.hadoop.mapreduce.Job", "INFO"));
    let defaults = QUIETENED.into_iter().chain(progress).filter(|(logger, _)| !is_undone(logger));
    let mut settings = with_levels(DATAPROCS_LEVELS.into_iter().chain(defaults));
    settings.extend(submission.site.log4j.clone());
    settings.extend(levels(own));
    settings
}

pub fn with_levels<'a>(by_logger: impl IntoIterator<Item = (&'a str, &'a str)>) -> StringMap {
    CONSOLE
        .map(|(key, value)| (key.into(), value.into()))
        .into_iter()
        .chain(levels(by_logger))
        .collect()
}

fn levels<'a>(by_logger: impl IntoIterator<Item = (&'a str, &'a str)>) -> StringMap {
    let mut settings = StringMap::new();
    for (logger, level) in by_logger {
        if logger == "root" {
            settings.insert("rootLogger.level".into(), level.into());
        } else {
            let id = logger.replace('.', "_");
            settings.insert(format!("logger.{id}.name"), logger.into());
            settings.insert(format!("logger.{id}.level"), level.into());
        }
    }
    settings
}
