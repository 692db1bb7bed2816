//! A job's states: PENDING, SETUP_DONE, RUNNING, then DONE, ERROR or the steps of a cancel.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{JobRow, containers, launch};
use crate::api::names::{ClusterName, JobName, Location};
use crate::api::v1::JobMetadata;
use crate::api::v1::job_status::State;
use crate::api::v1::yarn_application::State as AppState;
use crate::api::{Code, Time, pack};
use crate::sim::Txn;
use crate::sim::dataproc::history::{TimelineRow, records};
use crate::sim::dataproc::processes::{self, Owner};
use crate::sim::dataproc::{clusters, workflows};
use crate::sim::platform::logs::{Line, Log, Message, Severity};
use crate::sim::platform::operations;
use crate::sim::platform::output::Exit;
use crate::sim::platform::script::ScriptedOutcome;
use crate::sim::settings::Step;

/// Google's ceiling on `maxFailuresTotal`, which also ends a job that only has an hourly limit.
const MAX_RESTARTS: usize = 240;

pub(super) enum Ending {
    Succeeded,
    /// The driver exited badly; the text is Google's report of that.
    Failed(String),
    /// The driver was lost or never ran, for this reason.
    Aborted(String),
    Cancelled,
}

pub(super) fn wake(txn: &mut Txn, mut row: JobRow) {
    if row.run().due != Some(txn.now()) {
        row.report(txn, "The job's TTL has passed.");
        return cancel(txn, &row.name);
    }
    match row.state() {
        State::Pending if txn.after(Step::LAUNCH_JOB) == txn.now() => {
            row.enter(State::SetupDone, txn.now());
            launch::begin_attempt(txn, row);
        }
        State::Pending => pass_through(txn, row, State::SetupDone, Step::LAUNCH_JOB),
        State::SetupDone | State::AttemptFailure => launch::begin_attempt(txn, row),
        State::CancelPending => pass_through(txn, row, State::CancelStarted, Step::CANCEL_JOB),
        State::CancelStarted => end(txn, row, Ending::Cancelled),
        _ => {
            let memory_mb = containers::driver_memory_mb(launch::cluster_of(txn, &row), &row);
            let scripted = row.run().script.exit(memory_mb);
            exit(txn, row, scripted);
        }
    }
}

fn pass_through(txn: &mut Txn, mut row: JobRow, state: State, step: Step) {
    row.enter(state, txn.now());
    row.run().due = Some(txn.after(step));
    save(txn, row);
}

/// Stores the job, and mirrors its status in its operation.
pub(super) fn save(txn: &mut Txn, row: JobRow) {
    if let Some(operation) = &row.operation {
        operations::update(txn, operation, |metadata: &mut JobMetadata| {
            metadata.status.clone_from(&row.job.status)
        });
    }
    txn.put(row);
}

/// The driver has exited. A restartable job that failed gets another attempt, with an output of its own.
pub(super) fn exit(txn: &mut Txn, mut row: JobRow, exit: Exit) {
    row.report(txn, &exit.summary());
    if matches!(exit, Exit::Succeeded) {
        return end(txn, row, Ending::Succeeded);
    }
    let (id, Location { project, region }) = (row.name.id(), row.name.location());
    let details = row.output().failure_text(
        &exit,
        &format!(
            "https://console.cloud.google.com/dataproc/jobs/{id}?project={project}&region={region}"
        ),
        &format!("gcloud dataproc jobs wait '{id}' --region '{region}' --project '{project}'"),
    );
    row.run().failures.push(txn.now());
    if !may_restart(&row, txn.now()) {
        return end(txn, row, Ending::Failed(details));
    }
    close_attempt(txn, &mut row, AppState::Failed);
    let attempt = row.run().failures.len() + 1;
    row.job.driver_output_resource_uri =
        format!("{}attempt-{attempt}/driveroutput", row.job.driver_control_files_uri);
    row.output().clear(txn);
    row.enter(State::AttemptFailure, txn.now());
    row.status().details = details;
    row.run().due = Some(txn.after(Step::LAUNCH_JOB));
    save(txn, row);
}

fn may_restart(row: &JobRow, now: Time) -> bool {
    let (Some(scheduling), Some(run)) = (row.job.scheduling, &row.run) else { return false };
    let [hourly, total] = [scheduling.max_failures_per_hour, scheduling.max_failures_total]
        .map(|limit| limit as usize);
    let in_last_hour =
        run.failures.iter().filter(|time| now.since(**time) < Duration::from_hours(1)).count();
    (hourly, total) != (0, 0)
        && (hourly == 0 || in_last_hour <= hourly)
        && run.failures.len() <= if total == 0 { MAX_RESTARTS } else { total }
}

pub(super) fn end(txn: &mut Txn, mut row: JobRow, ending: Ending) {
    let (state, application, details) = match ending {
        Ending::Succeeded => {
            row.status().details = "Agent reported job success".into();
            (State::Done, AppState::Finished, String::new())
        }
        Ending::Failed(details) => (State::Error, AppState::Failed, details),
        Ending::Aborted(cause) => {
            row.report(txn, &format!("Job failed: {cause}"));
            (State::Error, AppState::Failed, cause)
        }
        Ending::Cancelled => {
            row.report(txn, "Job cancelled.");
            (State::Cancelled, AppState::Killed, String::new())
        }
    };
    close_attempt(txn, &mut row, application);
    row.enter(state, txn.now());
    row.job.done = true;
    TimelineRow::note(txn, &row);
    if let Some((workflow, step)) = row.run.take().and_then(|run| run.step) {
        let error = (state != State::Done).then_some(if state == State::Cancelled {
            "Job cancelled"
        } else {
            "Job failed"
        });
        workflows::run::notify(txn, &workflow, Some((step, error.map(Into::into))));
    }
    row.status().details.clone_from(&details);
    if let Some(operation) = &row.operation {
        let result = match state {
            State::Done => Ok(pack(&*row.job)),
            State::Cancelled => {
                Err(Code::Cancelled.with(format!("Job {} was cancelled.", row.name.id())))
            }
            _ => Err(Code::Aborted.with(details)),
        };
        operations::finish(txn, operation, result);
    }
    save(txn, row);
}

/// Ends the attempt's output and application, and gives its containers back.
fn close_attempt(txn: &mut Txn, row: &mut JobRow, application: AppState) {
    row.output().close(txn);
    records::close_attempt(txn, row, application);
    if row.is_real() {
        processes::stop(txn, &Owner::Job(row.name.clone()));
    }
    if row.application_state().is_some() {
        set_application_state(row, application);
        let (severity, message) = match application {
            AppState::Finished => (Severity::Info, Message::ApplicationFinished),
            AppState::Killed => (Severity::Warning, Message::ApplicationKilled),
            _ => (Severity::Error, Message::ApplicationFailed),
        };
        row.log(txn, [Line::new(Log::ResourceManager, severity, message)]);
        clusters::count(txn, &row.cluster, |counts| match application {
            AppState::Finished => counts.apps_completed += 1,
            AppState::Killed => counts.apps_killed += 1,
            _ => counts.apps_failed += 1,
        });
    }
    let run = row.run();
    (run.requests, run.application, run.started) = (Vec::new(), None, None);
}

pub(super) fn set_application_state(row: &mut JobRow, state: AppState) {
    if let Some(application) = row.job.yarn_applications.last_mut() {
        application.set_state(state);
        // Spark reports a tenth for as long as it runs.
        application.progress = if state == AppState::Running { 0.1 } else { 1.0 };
    }
}

/// A job that is being cancelled ends as cancelled, whatever its process did.
pub fn process_exited(txn: &mut Txn, name: &JobName, how: Exit) {
    if let Some(row) = txn.jobs.find(name.key()).filter(|row| row.state() == State::Running) {
        exit(txn, row.clone(), how);
    }
}

/// Ends the present attempt now, if its driver is running.
pub fn finish(txn: &mut Txn, name: &JobName, script: ScriptedOutcome) -> Option<()> {
    let is_waiting = |row: &JobRow| {
        row.requests().iter().any(|request| request.role.is_vital() && request.waiting > 0)
    };
    let mut row = txn
        .jobs
        .find(name.key())
        .filter(|row| row.state() == State::Running && !is_waiting(row))?
        .clone();
    row.print(txn, script.output.as_deref());
    let run = row.run();
    (run.script, run.due) = (script.or(run.script.clone()), Some(txn.now()));
    txn.put(row);
    Some(())
}

/// Does nothing to a job that has ended or is already being cancelled.
pub fn cancel(txn: &mut Txn, name: &JobName) {
    let is_cancellable = |row: &&JobRow| row.is_active() && !row.is_being_cancelled();
    let Some(mut row) = txn.jobs.find(name.key()).filter(is_cancellable).cloned() else { return };
    let run = row.run();
    run.expires = None;
    run.requests.iter_mut().for_each(|request| request.waiting = 0);
    pass_through(txn, row, State::CancelPending, Step::CANCEL_JOB);
}

impl JobRow {
    fn is_being_cancelled(&self) -> bool {
        matches!(self.state(), State::CancelPending | State::CancelStarted)
    }
}

/// Lets the jobs that were submitted to a cluster on its way up begin.
pub fn release_pending(txn: &mut Txn, cluster: &ClusterName) {
    for mut row in active_jobs(txn, cluster).into_iter().filter(|row| row.state() == State::Pending)
    {
        row.run().due = Some(txn.after(Step::SET_UP_JOB));
        txn.put(row);
    }
}

pub fn abort_all(txn: &mut Txn, cluster: &ClusterName, cause: &str) {
    for row in active_jobs(txn, cluster) {
        abort(txn, row, cause.into());
    }
}

fn abort(txn: &mut Txn, row: JobRow, cause: String) {
    let ending = if row.is_being_cancelled() { Ending::Cancelled } else { Ending::Aborted(cause) };
    end(txn, row, ending);
}

/// Kills the containers on `nodes`. YARN asks again for executors and application masters, but
/// a lost driver fails its job, restartable or not.
pub fn evict(txn: &mut Txn, cluster: &ClusterName, nodes: &BTreeSet<String>, fate: &str) {
    let yarn = txn.index.schedulers.of(cluster);
    let tenants: BTreeSet<_> = nodes.iter().flat_map(|node| yarn.jobs_on(node)).cloned().collect();
    for name in tenants {
        let Some(mut row) = txn.jobs.find(name.key()).cloned() else { continue };
        let (mut lost_driver, asks_again) = (None, !row.is_being_cancelled());
        for request in &mut row.run().requests {
            for (node, count) in request.placed.extract_if(.., |node, _| nodes.contains(&**node)) {
                request.waiting += if asks_again { count } else { 0 };
                lost_driver = lost_driver.or(request.role.is_vital().then_some(node));
            }
        }
        row.log(
            txn,
            [Line::text(
                Log::ResourceManager,
                Severity::Warning,
                &format!("Containers of {} were released, because their node {fate}.", name.id()),
            )],
        );
        match lost_driver {
            Some(node) => {
                abort(txn, row, format!("The driver was lost, because its node {node} {fate}."))
            }
            None => txn.put(row),
        }
    }
}

fn active_jobs(txn: &Txn, cluster: &ClusterName) -> Vec<JobRow> {
    txn.index
        .schedulers
        .of(cluster)
        .jobs()
        .filter_map(|name| txn.jobs.find(name.key()))
        .cloned()
        .collect()
}
