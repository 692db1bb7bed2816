//! Reads a Spark event log as it streams past, in memory that does not grow with its length.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Spark's own limit on the jobs and stages that its UI keeps. Totals cover them all.
const RETAINED: usize = 1000;
const MAX_LINE: usize = 32 * 1024 * 1024;
pub(super) const SIMULATED: &str = "spark.dataproc.emulator.simulated";

/// Times are in milliseconds since the epoch.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Application {
    pub id: String,
    pub name: String,
    pub user: String,
    pub spark_version: String,
    pub started: i64,
    pub ended: Option<i64>,
    pub is_simulated: bool,
    /// How many lines could not be read. If any, the figures are partial.
    pub unread_lines: u64,
    pub jobs: BTreeMap<u64, Job>,
    pub stages: BTreeMap<u64, Stage>,
    pub executors: BTreeMap<String, Executor>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Progress {
    #[default]
    Pending,
    Active,
    Complete,
    Skipped,
    Failed,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Job {
    pub progress: Progress,
    pub started: i64,
    pub ended: Option<i64>,
    pub stages: Vec<u64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Stage {
    pub name: String,
    pub progress: Progress,
    pub longest_task_ms: u64,
    pub totals: Totals,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Executor {
    pub cores: u64,
    pub is_removed: bool,
    pub totals: Totals,
}

macro_rules! totals {
    ($task:ident => $($field:ident: $value:expr,)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
        pub struct Totals {
            $(pub $field: u64,)*
        }

        impl Totals {
            fn of($task: &TaskMetrics) -> Self {
                Self { $($field: $value,)* }
            }

            fn plus(self, other: Self) -> Self {
                Self { $($field: self.$field.saturating_add(other.$field),)* }
            }
        }
    };
}

totals! { task =>
    tasks: 1,
    run_ms: task.run_ms,
    gc_ms: task.gc_ms,
    disk_spill_bytes: task.disk_spill,
    memory_spill_bytes: task.memory_spill,
    input_bytes: task.input.bytes,
    input_records: task.input.records,
    output_bytes: task.output.bytes,
    output_records: task.output.records,
    shuffle_read_bytes: task.shuffle_read.bytes.saturating_add(task.shuffle_read.remote_bytes),
    shuffle_write_bytes: task.shuffle_write.bytes,
    shuffle_write_records: task.shuffle_write.records,
    shuffle_write_ns: task.shuffle_write.nanos,
}

impl Application {
    pub fn totals(&self) -> Totals {
        self.executors.values().fold(Totals::default(), |sum, executor| sum.plus(executor.totals))
    }

    /// Why the figures may be incomplete.
    pub fn caveat(&self) -> Option<String> {
        match (self.unread_lines, self.ended) {
            (0, Some(_)) => None,
            (0, None) => Some("Partial: the event log ends before the application does.".into()),
            (lines, _) => Some(format!("Partial: {lines} lines of the event log cannot be read.")),
        }
    }
}

/// The fields that are used, of all events together. That lets serde skip the rest as it reads.
#[derive(Default, Deserialize)]
#[serde(default)]
#[rustfmt::skip]
struct Event {
    #[serde(rename = "Event")] kind: String,
    #[serde(rename = "Timestamp", alias = "Submission Time", alias = "Completion Time")] time: i64,
    #[serde(rename = "Spark Version")] version: String,
    #[serde(rename = "Spark Properties")] properties: BTreeMap<String, String>,
    #[serde(rename = "App ID")] app_id: String,
    #[serde(rename = "App Name")] app_name: String,
    #[serde(rename = "User")] user: String,
    #[serde(rename = "Job ID")] job_id: u64,
    #[serde(rename = "Job Result")] result: Info,
    #[serde(rename = "Stage ID")] stage_id: u64,
    #[serde(rename = "Stage Infos")] stages: Vec<Info>,
    #[serde(rename = "Executor ID")] executor_id: String,
    #[serde(rename = "Stage Info", alias = "Task Info", alias = "Executor Info")] info: Info,
    #[serde(rename = "Task Metrics")] metrics: Option<TaskMetrics>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
#[rustfmt::skip]
struct Info {
    #[serde(rename = "Stage ID")] stage_id: u64,
    #[serde(rename = "Stage Name", alias = "Result")] name: String,
    #[serde(rename = "Failure Reason")] failure: Option<String>,
    #[serde(rename = "Executor ID")] executor_id: String,
    #[serde(rename = "Total Cores")] cores: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
#[rustfmt::skip]
struct TaskMetrics {
    #[serde(rename = "Executor Run Time")] run_ms: u64,
    #[serde(rename = "JVM GC Time")] gc_ms: u64,
    #[serde(rename = "Disk Bytes Spilled")] disk_spill: u64,
    #[serde(rename = "Memory Bytes Spilled")] memory_spill: u64,
    #[serde(rename = "Input Metrics")] input: Flow,
    #[serde(rename = "Output Metrics")] output: Flow,
    #[serde(rename = "Shuffle Read Metrics")] shuffle_read: Flow,
    #[serde(rename = "Shuffle Write Metrics")] shuffle_write: Flow,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Flow {
    #[serde(
        alias = "Bytes Read",
        alias = "Bytes Written",
        alias = "Local Bytes Read",
        alias = "Shuffle Bytes Written"
    )]
    bytes: u64,
    #[serde(rename = "Remote Bytes Read")]
    remote_bytes: u64,
    #[serde(alias = "Records Read", alias = "Records Written", alias = "Shuffle Records Written")]
    records: u64,
    #[serde(rename = "Shuffle Write Time")]
    nanos: u64,
}

#[derive(Default)]
pub struct Reader {
    application: Application,
    line: Vec<u8>,
}

impl Reader {
    pub fn feed(&mut self, mut bytes: &[u8]) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            self.keep(&bytes[..end]);
            self.end_line();
            bytes = &bytes[end + 1..];
        }
        self.keep(bytes);
    }

    pub fn finish(mut self) -> Application {
        self.end_line();
        self.application
    }

    /// What is cut from an overlong line makes it unreadable, and so counted.
    fn keep(&mut self, bytes: &[u8]) {
        self.line.extend(&bytes[..bytes.len().min(MAX_LINE - self.line.len())]);
    }

    fn end_line(&mut self) {
        let line = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line);
        if !line.trim_ascii().is_empty() {
            match serde_json::from_slice(line) {
                Ok(event) => self.application.apply(event),
                Err(_) => self.application.unread_lines += 1,
            }
        }
        self.line.clear();
    }
}

impl Application {
    fn apply(&mut self, event: Event) {
        let Event { time, info, .. } = event;
        match event.kind.trim_start_matches("SparkListener") {
            "LogStart" => self.spark_version = event.version,
            "EnvironmentUpdate" => self.is_simulated = event.properties.contains_key(SIMULATED),
            "ApplicationStart" => {
                (self.id, self.name, self.user, self.started) =
                    (event.app_id, event.app_name, event.user, time)
            }
            "ApplicationEnd" => self.ended = Some(time),
            "JobStart" => {
                let stages = event.stages.iter().map(|stage| stage.stage_id).collect();
                *retained(&mut self.jobs, event.job_id) =
                    Job { progress: Progress::Active, started: time, ended: None, stages };
                for stage in event.stages {
                    retained(&mut self.stages, stage.stage_id).name = stage.name;
                }
            }
            "JobEnd" => {
                let job = retained(&mut self.jobs, event.job_id);
                let succeeded = event.result.name == "JobSucceeded";
                (job.progress, job.ended) =
                    (if succeeded { Progress::Complete } else { Progress::Failed }, Some(time));
                for id in &job.stages {
                    if let Some(stage) =
                        self.stages.get_mut(id).filter(|it| it.progress == Progress::Pending)
                    {
                        stage.progress = Progress::Skipped;
                    }
                }
            }
            "StageSubmitted" => {
                retained(&mut self.stages, info.stage_id).progress = Progress::Active
            }
            "StageCompleted" => {
                retained(&mut self.stages, info.stage_id).progress =
                    if info.failure.is_some() { Progress::Failed } else { Progress::Complete }
            }
            "ExecutorAdded" => {
                self.executors.entry(event.executor_id).or_default().cores = info.cores
            }
            "ExecutorRemoved" => {
                self.executors.entry(event.executor_id).or_default().is_removed = true
            }
            "TaskEnd" => {
                let task = Totals::of(&event.metrics.unwrap_or_default());
                let executor = self.executors.entry(info.executor_id).or_default();
                executor.totals = executor.totals.plus(task);
                let stage = retained(&mut self.stages, event.stage_id);
                (stage.totals, stage.longest_task_ms) =
                    (stage.totals.plus(task), stage.longest_task_ms.max(task.run_ms));
            }
            _ => {}
        }
    }
}

fn retained<T: Default>(items: &mut BTreeMap<u64, T>, id: u64) -> &mut T {
    if items.len() >= RETAINED && !items.contains_key(&id) {
        items.pop_first();
    }
    items.entry(id).or_default()
}
