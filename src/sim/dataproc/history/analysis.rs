//! `batches:analyze`: fixed rules over a batch's failure, its event log and its cohort.

use crate::api::filter::Filter;
use crate::api::longrunning::Operation;
use crate::api::names::BatchName;
use crate::api::v1::analyze_operation_metadata::AnalyzedWorkloadType;
use crate::api::v1::batch::State;
use crate::api::v1::{AnalyzeBatchRequest, AnalyzeOperationMetadata};
use crate::api::{CachedMessage, Result, Status, pack};
use crate::sim::dataproc::serverless::batches::BatchRow;
use crate::sim::dataproc::spark::Application;
use crate::sim::platform::idempotency::RequestId;
use crate::sim::platform::operations::{self, About, Owner};
use crate::sim::{Row, Txn, World};

pub const DISCLAIMER: &str = "Rule-based analysis by the emulator, not Gemini.";
const COHORT_RUNS: usize = 10;

/// What the text of a failure shows, what that means, and what to do.
const FAILURES: [(&[&str], &str, &str); 5] = [
    (
        &["OutOfMemoryError", "MemoryError", "exit code 137"],
        "The batch ran out of memory",
        "Raise spark.driver.memory or spark.executor.memory, or collect less data to the driver.",
    ),
    (
        &["ModuleNotFoundError", "ImportError"],
        "A Python module is missing",
        "Pass it in --py-files, or add it to the container image.",
    ),
    (
        &["ClassNotFoundException", "NoClassDefFoundError", "Failed to load class"],
        "A class is missing",
        "Check its name, and pass the jar that holds it in --jars.",
    ),
    (
        &["FileNotFoundException", "PATH_NOT_FOUND"],
        "A file is missing",
        "Check its URI, and upload it first.",
    ),
    (&["ttl exceeded"], "The batch was cancelled by its TTL", "Raise --ttl, or add executors."),
];

pub struct Finding {
    pub happened: String,
    pub advice: &'static str,
}

pub fn analyze_batch(
    txn: &mut Txn,
    request: AnalyzeBatchRequest,
) -> Result<CachedMessage<Operation>> {
    let name = BatchName::parse(&request.name)?;
    RequestId::new(name.location(), "AnalyzeBatch", &request.request_id)?.once(txn, |txn| {
        let row = txn.batches.get(&name)?.clone();
        if !row.is_finished() {
            return Err(Status::precondition(format!(
                "Batch '{name}' can be analyzed once it has ended."
            )));
        }
        let findings =
            findings(txn, &row).into_iter().map(|it| format!("{}. {}", it.happened, it.advice));
        let metadata = AnalyzeOperationMetadata {
            analyzed_workload_name: name.to_string(),
            analyzed_workload_type: AnalyzedWorkloadType::Batch.into(),
            analyzed_workload_uuid: row.batch.uuid.clone(),
            create_time: txn.now().stamp(),
            done_time: txn.now().stamp(),
            description: format!(
                "{DISCLAIMER} The batch ended as {}.",
                row.batch.state().as_str_name()
            ),
            labels: row.batch.labels.clone(),
            warnings: findings.collect(),
        };
        let about = About {
            owner: Owner::Batch(name.clone()),
            operation_type: "ANALYZE".into(),
            cluster_name: String::new(),
            labels: metadata.labels.clone(),
        };
        let operation = operations::new_name(txn, name.location());
        operations::start(txn, &operation, about, &metadata);
        operations::finish(txn, &operation, Ok(pack(&())));
        Ok(txn.operations.get(&operation)?.operation.clone())
    })
}

pub fn findings(world: &World, row: &BatchRow) -> Vec<Finding> {
    let mut findings: Vec<_> = failure(row).into_iter().collect();
    let mut add = |happened, advice| findings.push(Finding { happened, advice });
    let Some(application) = &row.findings.application else { return findings };
    let totals = application.totals();
    if totals.disk_spill_bytes > 0 {
        let happened = format!("Tasks spilled {} bytes to disk", totals.disk_spill_bytes);
        let earlier = earlier_runs(world, row);
        let spills: Vec<_> = earlier
            .iter()
            .filter_map(|it| Some(it.findings.application.as_ref()?.totals().disk_spill_bytes))
            .collect();
        if !spills.is_empty() && spills.iter().all(|bytes| *bytes == 0) {
            add(
                format!(
                    "{happened}, which none of the {} earlier runs of cohort '{}' did",
                    spills.len(),
                    row.cohort()
                ),
                "Look for what changed in the input or the properties.",
            );
        } else {
            add(happened, "Raise spark.executor.memory or spark.sql.shuffle.partitions.");
        }
    }
    if totals.run_ms >= 10_000 && totals.gc_ms > totals.run_ms / 10 {
        add(
            format!("Garbage collection took {} of the tasks' {} ms", totals.gc_ms, totals.run_ms),
            "Raise spark.executor.memory, or cache less.",
        );
    }
    if let Some(happened) = skew(application) {
        add(happened, "Repartition, or salt the key that most rows share.");
    }
    if let Some(caveat) = application.caveat() {
        add(caveat.trim_end_matches('.').into(), "Treat the figures as lower bounds.");
    }
    findings
}

fn failure(row: &BatchRow) -> Option<Finding> {
    let text = match row.batch.state() {
        State::Failed => &row.batch.state_message,
        State::Cancelled => &row.batch.state_history.last()?.state_message,
        _ => return None,
    };
    let first = text.lines().next().unwrap_or_default();
    let evidence = first
        .strip_prefix("Job failed with message [")
        .and_then(|it| it.rsplit_once(']'))
        .map_or(first, |it| it.0);
    let known = FAILURES.iter().find(|(signs, ..)| signs.iter().any(|sign| text.contains(sign)));
    let (cause, advice) = known
        .map_or(("The batch did not finish", "Read the end of the driver output."), |it| {
            (it.1, it.2)
        });
    Some(Finding {
        happened: format!("{cause}: {}", evidence.trim_end_matches(['.', ':'])),
        advice,
    })
}

/// A task of over five seconds that took five times as long as the others of its stage.
fn skew(application: &Application) -> Option<String> {
    application.stages.iter().find_map(|(id, stage)| {
        let longest = stage.longest_task_ms;
        let others = (stage.totals.run_ms - longest).checked_div(stage.totals.tasks.checked_sub(1)?)?;
        (longest > 5000 && longest / 5 > others)
            .then(|| format!("Stage {id} is skewed: one task took {longest} ms, and the others {others} ms on average"))
    })
}

/// The latest batches of the same cohort that came before this one, newest first.
pub fn earlier_runs<'a>(world: &'a World, row: &BatchRow) -> Vec<&'a BatchRow> {
    if row.cohort().is_empty() {
        return Vec::new();
    }
    let mut filter = Filter::everything(BatchRow::FIELDS);
    filter.require("runtime_info.cohort_info.cohort", row.cohort());
    let runs = world.batches.newest_first(row.name.location(), &filter);
    runs.filter(|other| other.serial() < row.serial()).take(COHORT_RUNS).collect()
}
