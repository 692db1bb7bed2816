//! The files that a simulated workload leaves. They hold what the simulation knows, and say so.

use std::sync::Arc;

use serde_json::json;

use super::Outline;
use super::servers::{FLINK, MAPREDUCE, SPARK, YARN_LOGS};
use crate::api::Time;
use crate::api::v1::yarn_application::State;
use crate::sim::dataproc::jobs::JobRow;
use crate::sim::dataproc::serverless::batches::BatchRow;
use crate::sim::platform::program::Framework;
use crate::sim::platform::storage::{self, Content};
use crate::sim::{Txn, World};

/// The event log of one Spark application.
pub struct EventLog {
    directory: String,
    outline: Outline,
    /// With the default stream type, Cloud Storage sees nothing until the log is closed.
    is_flushed: bool,
}

impl EventLog {
    fn new<'a>(
        property: impl Fn(&str) -> Option<&'a str>,
        directory: impl FnOnce() -> String,
        (id, name): (String, Arc<str>),
        (started, is_real): (Time, bool),
    ) -> Option<Self> {
        let own = property("spark.eventLog.dir").filter(|it| !it.contains('*'));
        (property("spark.eventLog.enabled") != Some("false")).then(|| Self {
            directory: own.map_or_else(directory, |it| it.trim_end_matches('/').into()),
            outline: Outline {
                id: id.into(),
                name: property("spark.app.name").map_or(name, Arc::from),
                started,
                ended: None,
                is_real,
            },
            is_flushed: property("spark.history.fs.gs.outputstream.type")
                .is_some_and(|it| it != "BASIC"),
        })
    }

    pub fn of_job(world: &World, job: &JobRow) -> Option<Self> {
        let (cluster, program) = (world.clusters.find(job.cluster.key())?, job.program());
        let started = job.started().filter(|_| program.framework == Framework::Spark)?;
        let id = match job.application() {
            Some(application) => cluster.incarnation().application_id(application.number),
            None => format!("spark-{}", job.job.job_uuid),
        };
        let name = if job.is_external() { program.main.into() } else { job.name.key().clone() };
        let property = |key: &str| program.property(cluster, key);
        Self::new(
            property,
            || SPARK.written_to(world, cluster),
            (id, name),
            (started, job.is_real()),
        )
    }

    pub fn of_batch(world: &World, row: &BatchRow, started: Time) -> Option<Self> {
        let (location, uuid) = (row.name.location(), &row.batch.uuid);
        let peripherals =
            row.batch.environment_config.as_ref().and_then(|it| it.peripherals_config.as_ref());
        let server = peripherals.and_then(|it| it.spark_history_server_config.as_ref());
        let directory = || {
            SPARK
                .shown_by(world, server, location, uuid)
                .unwrap_or_else(|| SPARK.in_temp_bucket(location, uuid))
        };
        let id = format!("app-{uuid}");
        Self::new(
            |key| row.property(key),
            directory,
            (id, row.name.key().clone()),
            (started, row.is_real()),
        )
    }

    pub fn uri(&self) -> String {
        [&self.directory, "/", &self.outline.id].concat()
    }

    pub fn open(&self, txn: &mut Txn) {
        if self.is_flushed {
            store(
                txn,
                &(self.uri() + ".inprogress"),
                Content::EventLog(self.outline.clone().into()),
            );
        }
    }

    /// A real application has left Spark's own log by now, unless it was killed.
    pub fn close(self, txn: &mut Txn) {
        if let Some(open) =
            self.is_flushed.then(|| txn.object_at(&(self.uri() + ".inprogress"))).flatten()
        {
            storage::delete_object(txn, &open.clone());
        }
        let uri = self.uri();
        if !self.outline.is_real || txn.object_at(&uri).is_none() {
            let outline = Outline { ended: Some(txn.now()), ..self.outline };
            store(txn, &uri, Content::EventLog(outline.into()));
        }
    }
}

/// Leaves the records of a job's attempt, which has ended in `state`.
pub fn close_attempt(txn: &mut Txn, job: &JobRow, state: State) {
    if let Some(log) = EventLog::of_job(txn, job) {
        log.close(txn);
    }
    let (Some(cluster), Some(application)) =
        (txn.clusters.find(job.cluster.key()), job.application())
    else {
        return;
    };
    let own = match job.program().framework {
        Framework::MapReduce => Some((MAPREDUCE, "job")),
        Framework::Flink => Some((FLINK, "flink")),
        _ => None,
    };
    let logs = YARN_LOGS.is_configured(cluster).then_some((YARN_LOGS, "application"));
    let files = own.into_iter().chain(logs).map(|(archive, stem)| {
        let id = cluster.incarnation().application_id(application.number);
        let containers: Vec<_> =
            job.requests().iter().map(|it| json!({"role": it.role, "nodes": it.placed})).collect();
        let record = json!({
            "simulated": true, "application": id, "job": job.name, "state": state.as_str_name(),
            "startTime": application.started, "finishTime": txn.now(), "containers": containers,
        });
        (
            format!(
                "{}/{}{}.json",
                archive.written_to(txn, cluster),
                archive.subdirectory,
                id.replace("application", stem)
            ),
            record,
        )
    });
    for (uri, record) in files.collect::<Vec<_>>() {
        store(txn, &uri, Content::Text(record.to_string().into()));
    }
}

/// A directory outside Cloud Storage, such as one on HDFS, keeps nothing.
pub fn store(txn: &mut Txn, uri: &str, content: Content) -> bool {
    let is_valid = storage::split_uri(uri).is_some_and(|(bucket, name)| {
        storage::check_bucket_name(bucket).and(storage::check_object_name(name)).is_ok()
    });
    if is_valid {
        storage::write_content(txn, uri, content);
    }
    is_valid
}
