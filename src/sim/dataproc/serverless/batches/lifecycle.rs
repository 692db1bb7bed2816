//! A batch's states: PENDING, RUNNING, then SUCCEEDED, FAILED, or CANCELLING and CANCELLED.
//! Its operation ends some time after that, once the VMs are gone.

use super::BatchRow;
use crate::api::names::{BatchName, Location};
use crate::api::v1::BatchOperationMetadata;
use crate::api::v1::batch::{State, StateHistory};
use crate::api::{Code, pack};
use crate::sim::Txn;
use crate::sim::dataproc::history::Application;
use crate::sim::dataproc::history::records::EventLog;
use crate::sim::dataproc::processes::{self, Owner, Submission};
use crate::sim::dataproc::serverless::workload;
use crate::sim::platform::logs::{Line, Log, Severity};
use crate::sim::platform::operations;
use crate::sim::platform::output::Exit;
use crate::sim::platform::script::ScriptedOutcome;
use crate::sim::settings::Step;

pub(super) fn wake(txn: &mut Txn, mut row: BatchRow) {
    if row.run().due != Some(txn.now()) {
        return cancel(txn, &row.name, "Cancelling batch as ttl exceeded");
    }
    match row.batch.state() {
        State::Pending => start(txn, &mut row),
        State::Running => {
            let run = row.run();
            let scripted = run.script.exit(run.sizing.driver_memory_mb);
            exit(txn, &mut row, &scripted);
        }
        State::Cancelling => {
            row.report(txn, &format!("{}.", row.batch.state_message));
            end(txn, &mut row, State::Cancelled, String::new());
        }
        _ => end_operation(txn, &mut row),
    }
    txn.put(row);
}

fn start(txn: &mut Txn, row: &mut BatchRow) {
    let (name, run) = (row.name.clone(), row.run().clone());
    let execution =
        row.batch.environment_config.as_ref().and_then(|it| it.execution_config.as_ref());
    if let Err(cause) =
        workload::provision(txn, name.location(), execution, &run.script, run.sizing.footprint)
    {
        row.report(txn, &format!("Batch failed: {cause}"));
        return end(txn, row, State::Failed, cause);
    }
    let now = txn.now();
    row.findings.is_real = processes::is_real(txn, &row.program(), &run.script);
    (row.run().started, row.run().due) =
        (Some(now), run.script.end(txn, Step::RUN_BATCH).filter(|_| !row.is_real()));
    row.batch.runtime_info.get_or_insert_default().current_usage =
        Some(run.sizing.rate.snapshot(now));
    enter(txn, row, State::Running, String::new());
    let started = (1..=run.sizing.executors)
        .map(|id| Line::text(Log::Container, Severity::Info, &format!("Started executor {id}")));
    let driver = Line::text(Log::Spark, Severity::Info, &format!("Submitted application {name}"));
    txn.log(&row.log_source(), [driver].into_iter().chain(started));
    row.report(txn, &format!("Driver started at {now}, with {} executors.", run.sizing.executors));
    if let Err(cause) = row.program().check_main_file(txn) {
        return exit(txn, row, &Exit::Failed { code: 1, message: Some(cause) });
    }
    row.print(txn, run.script.output.as_deref());
    row.findings.event_log =
        EventLog::of_batch(txn, row, now).inspect(|log| log.open(txn)).map(|log| log.uri());
    if row.is_real()
        && let Some(submission) = Submission::of_batch(row)
    {
        processes::start(txn, Owner::Batch(name), submission, row.findings.event_log.clone());
    }
}

pub fn process_exited(
    txn: &mut Txn,
    name: &BatchName,
    how: &Exit,
    application: Option<Application>,
) {
    let running = txn.batches.find(name.key()).filter(|row| row.batch.state() == State::Running);
    let Some(mut row) = running.cloned() else { return };
    row.findings.application = application.map(Into::into);
    exit(txn, &mut row, how);
    txn.put(row);
}

/// Ends the batch now, if it is running.
pub fn finish(txn: &mut Txn, name: &BatchName, script: ScriptedOutcome) -> Option<()> {
    let mut row =
        txn.batches.find(name.key()).filter(|row| row.batch.state() == State::Running)?.clone();
    row.print(txn, script.output.as_deref());
    let run = row.run();
    (run.script, run.due) = (script.or(run.script.clone()), Some(txn.now()));
    txn.put(row);
    Some(())
}

pub(super) fn exit(txn: &mut Txn, row: &mut BatchRow, exit: &Exit) {
    row.report(txn, &exit.summary());
    if matches!(exit, Exit::Succeeded) {
        return end(txn, row, State::Succeeded, String::new());
    }
    let (id, Location { project, region }) = (row.name.id(), row.name.location());
    let message = row.output().failure_text(
        exit,
        &format!(
            "https://console.cloud.google.com/dataproc/batches/{region}/{id}?project={project}"
        ),
        &format!("gcloud dataproc batches wait '{id}' --region '{region}' --project '{project}'"),
    );
    end(txn, row, State::Failed, message);
}

/// Does nothing to a batch that has ended or is already being cancelled.
pub fn cancel(txn: &mut Txn, name: &BatchName, message: &str) {
    let is_cancellable =
        |row: &&BatchRow| matches!(row.batch.state(), State::Pending | State::Running);
    let Some(mut row) = txn.batches.find(name.key()).filter(is_cancellable).cloned() else {
        return;
    };
    enter(txn, &mut row, State::Cancelling, message.into());
    let run = row.run();
    (run.due, run.expires) = (Some(txn.after(Step::STOP_WORKLOAD)), None);
    txn.put(row);
}

fn end(txn: &mut Txn, row: &mut BatchRow, state: State, message: String) {
    row.output().close(txn);
    processes::stop(txn, &Owner::Batch(row.name.clone()));
    if let Some(log) = row.run().started.and_then(|started| EventLog::of_batch(txn, row, started)) {
        log.close(txn);
    }
    enter(txn, row, state, message);
    let run = row.run();
    (run.due, run.expires) = (Some(txn.after(Step::TEAR_DOWN_BATCH)), None);
    let usage = run.started.map(|started| run.sizing.rate.total(started, txn.now()));
    let info = row.batch.runtime_info.get_or_insert_default();
    (info.current_usage, info.approximate_usage) = (None, usage);
}

/// dbt and Terraform never look at the batch, so its failure has to show here.
pub(super) fn end_operation(txn: &mut Txn, row: &mut BatchRow) {
    let Some(run) = row.run.take() else { return };
    let result =
        match row.batch.state() {
            State::Succeeded => {
                let mut batch = (*row.batch).clone();
                // Python's REST client fails on a response with a field that it does not know.
                batch.runtime_info.get_or_insert_default().cohort_info = None;
                Ok(pack(&batch))
            }
            State::Cancelled => Err(Code::Cancelled
                .with(row.batch.state_history.last().map_or("", |it| &it.state_message))),
            _ => Err(Code::Aborted.with(&row.batch.state_message)),
        };
    let now = txn.now().stamp();
    operations::update(txn, &run.operation, |metadata: &mut BatchOperationMetadata| {
        metadata.done_time = now
    });
    operations::finish(txn, &run.operation, result);
}

fn enter(txn: &mut Txn, row: &mut BatchRow, state: State, message: String) {
    workload::log_state(txn, row.name.key(), state.as_str_name(), &message);
    let now = txn.now();
    let batch = &mut *row.batch;
    let state_message = std::mem::replace(&mut batch.state_message, message);
    batch.state_history.push(StateHistory {
        state: batch.state,
        state_message,
        state_start_time: batch.state_time,
    });
    (batch.state, batch.state_time) = (state.into(), now.stamp());
}
