//! The metrics that the simulation can know, and how each is read.

use super::samples::SampleRow;
use crate::api::Time;
use crate::api::common::metric_descriptor::ValueType::{self, Bool, Distribution, Double, Int64};
use crate::api::filter::wildcard_match;
use crate::api::v1::job_status::State;
use crate::sim::dataproc::jobs::JobRow;
use crate::sim::dataproc::scheduler::DRIVER_QUEUE;
use crate::sim::dataproc::spark::Totals;

pub struct Metric {
    /// A resource metric such as `cluster/yarn/apps`, or a custom one in Dataproc's notation with colons.
    pub name: &'static str,
    pub value_type: ValueType,
    pub unit: &'static str,
    /// The metric's one label, if it has any.
    pub label: Option<&'static str>,
    pub reading: Reading,
}

/// A gauge's value for each value of its label.
type Values = Vec<(&'static str, f64)>;

pub enum Reading {
    Cluster(fn(&SampleRow, Time) -> Values),
    /// Something that happens to a job at most once: when, and how much it counts.
    JobEvent(fn(&JobRow) -> Option<(Time, f64)>),
    JobState,
    BatchExecutors,
    /// From the event log of a batch that Spark really ran.
    Spark(fn(&Totals) -> u64),
}

impl Metric {
    pub fn is_custom(&self) -> bool {
        self.name.contains(':')
    }

    pub fn type_name(&self) -> String {
        let domain = if self.is_custom() { "custom" } else { "dataproc" };
        format!("{domain}.googleapis.com/{}", self.name.replace([':', '.'], "/"))
    }

    pub fn resource_type(&self) -> &'static str {
        match self.reading {
            Reading::Cluster(_) | Reading::JobEvent(_) => "cloud_dataproc_cluster",
            Reading::JobState => "cloud_dataproc_job",
            Reading::BatchExecutors | Reading::Spark(_) => "cloud_dataproc_batch",
        }
    }

    pub fn is_delta(&self) -> bool {
        matches!(self.reading, Reading::JobEvent(_))
    }

    /// Nothing, if the cluster does not collect the metric.
    pub fn read(&self, sample: &SampleRow, time: Time) -> Values {
        let is_collected =
            || sample.collected.iter().any(|pattern| wildcard_match(pattern, self.name));
        match self.reading {
            Reading::Cluster(read) if !self.is_custom() || is_collected() => read(sample, time),
            _ => Vec::new(),
        }
    }
}

fn counts<const N: usize>(values: [(&'static str, u64); N]) -> Values {
    values.map(|(label, count)| (label, count as f64)).into()
}

fn gib(memory_mb: u64) -> f64 {
    memory_mb as f64 / 1024.0
}

const fn queue(
    name: &'static str,
    unit: &'static str,
    read: fn(&SampleRow, Time) -> Values,
) -> Metric {
    Metric { name, value_type: Int64, unit, label: Some("queue"), reading: Reading::Cluster(read) }
}

const fn by_status(name: &'static str, read: fn(&SampleRow, Time) -> Values) -> Metric {
    Metric { label: Some("status"), ..queue(name, "1", read) }
}

const fn plain(
    name: &'static str,
    value_type: ValueType,
    unit: &'static str,
    reading: Reading,
) -> Metric {
    Metric { name, value_type, unit, label: None, reading }
}

const fn job_event(name: &'static str, read: fn(&JobRow) -> Option<(Time, f64)>) -> Metric {
    Metric { label: Some("job_type"), ..plain(name, Int64, "1", Reading::JobEvent(read)) }
}

const fn spark(name: &'static str, unit: &'static str, read: fn(&Totals) -> u64) -> Metric {
    Metric { label: Some("executor"), ..plain(name, Int64, unit, Reading::Spark(read)) }
}

#[rustfmt::skip]
pub static METRICS: &[Metric] = &[
    queue("yarn:ResourceManager:DriverPoolsQueueMetrics:AvailableMB", "MiBy", |it, _| {
        it.drivers.iter().map(|queue| (DRIVER_QUEUE, queue.available.memory_mb as f64)).collect()
    }),
    queue("yarn:ResourceManager:DriverPoolsQueueMetrics:PendingContainers", "1", |it, _| {
        it.drivers.iter().map(|queue| (DRIVER_QUEUE, queue.pending.containers as f64)).collect()
    }),
    queue("yarn:ResourceManager:ChildQueueMetrics:AvailableMB", "MiBy", |it, _| counts([("default", it.workers.available.memory_mb)])),
    queue("yarn:ResourceManager:ChildQueueMetrics:PendingContainers", "1", |it, _| counts([("default", it.workers.pending.containers)])),
    queue("yarn:ResourceManager:ChildQueueMetrics:running_0", "1", |it, at| counts([("default", it.apps_aged(at, 0..60))])),
    queue("yarn:ResourceManager:ChildQueueMetrics:running_60", "1", |it, at| counts([("default", it.apps_aged(at, 60..300))])),
    queue("yarn:ResourceManager:ChildQueueMetrics:running_300", "1", |it, at| counts([("default", it.apps_aged(at, 300..1440))])),
    queue("yarn:ResourceManager:ChildQueueMetrics:running_1440", "1", |it, at| counts([("default", it.apps_aged(at, 1440..1 << 40))])),
    queue("yarn:ResourceManager:ChildQueueMetrics:AppsSubmitted", "1", |it, _| counts([("default", it.counts.apps_submitted)])),

    by_status("cluster/hdfs/datanodes", |it, _| counts([("running", it.datanodes)])),
    by_status("cluster/yarn/apps", |it, _| counts([
        ("running", it.apps_running),
        ("pending", it.apps_pending),
        ("completed", it.counts.apps_completed),
        ("failed", it.counts.apps_failed),
        ("killed", it.counts.apps_killed),
    ])),
    by_status("cluster/yarn/containers", |it, _| counts([
        ("allocated", it.workers.allocated.containers),
        ("pending", it.workers.pending.containers),
    ])),
    by_status("cluster/yarn/nodemanagers", |it, _| counts([
        ("active", it.workers.active_nodes),
        ("decommissioning", it.workers.draining_nodes),
        ("decommissioned", it.counts.nodes_decommissioned),
    ])),
    by_status("cluster/yarn/virtual_cores", |it, _| counts([
        ("allocated", it.workers.allocated.resources.vcores),
        ("available", it.workers.available.vcores),
    ])),
    Metric { value_type: Double, unit: "GiBy", ..by_status("cluster/yarn/memory_size", |it, _| vec![
        ("allocated", gib(it.workers.allocated.resources.memory_mb)),
        ("available", gib(it.workers.available.memory_mb)),
    ]) },
    plain("cluster/yarn/pending_memory_size", Double, "GiBy", Reading::Cluster(|it, _| {
        vec![("", gib(it.workers.pending.resources.memory_mb))]
    })),
    plain("cluster/yarn/allocated_memory_percentage", Double, "10^2.%", Reading::Cluster(|it, _| {
        let (used, free) = (it.workers.allocated.resources.memory_mb, it.workers.available.memory_mb);
        vec![("", used as f64 / (used + free).max(1) as f64)]
    })),
    plain("cluster/job/running_count", Int64, "1", Reading::Cluster(|it, _| counts([("", it.active_jobs)]))),
    job_event("cluster/job/submitted_count", |job| Some((job.submitted(), 1.0))),
    job_event("cluster/job/failed_count", |job| Some((job.ended().filter(|_| job.state() == State::Error)?, 1.0))),
    Metric { value_type: Distribution, unit: "s", ..job_event("cluster/job/completion_time", |job| {
        job.ended().map(|end| (end, end.since(job.submitted()).as_secs_f64()))
    }) },
    Metric { label: Some("state"), ..plain("job/state", Bool, "", Reading::JobState) },
    Metric { label: Some("status"), ..plain("batch/spark/executors", Int64, "1", Reading::BatchExecutors) },

    spark("spark:executor:executor:runTime", "ms", |it| it.run_ms),
    spark("spark:executor:executor:jvmGCTime", "ms", |it| it.gc_ms),
    spark("spark:executor:executor:diskBytesSpilled", "By", |it| it.disk_spill_bytes),
    spark("spark:executor:executor:memoryBytesSpilled", "By", |it| it.memory_spill_bytes),
    spark("spark:executor:executor:bytesRead", "By", |it| it.input_bytes),
    spark("spark:executor:executor:bytesWritten", "By", |it| it.output_bytes),
    spark("spark:executor:executor:recordsRead", "1", |it| it.input_records),
    spark("spark:executor:executor:recordsWritten", "1", |it| it.output_records),
    spark("spark:executor:executor:shuffleBytesWritten", "By", |it| it.shuffle_write_bytes),
    spark("spark:executor:executor:shuffleRecordsWritten", "1", |it| it.shuffle_write_records),
    spark("spark:executor:executor:shuffleTotalBytesRead", "By", |it| it.shuffle_read_bytes),
    spark("spark:executor:executor:shuffleWriteTime", "ns", |it| it.shuffle_write_ns),
];
