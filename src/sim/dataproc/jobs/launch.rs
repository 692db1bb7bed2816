//! From RUNNING to a driver that runs: asking for containers, and getting them.

use super::lifecycle::{self, Ending};
use super::{Application, JobRow, containers};
use crate::api::names::{JobName, last_segment};
use crate::api::v1::YarnApplication;
use crate::api::v1::job_status::{State, Substate};
use crate::api::v1::yarn_application::State as AppState;
use crate::sim::dataproc::clusters::pools::Pool;
use crate::sim::dataproc::clusters::{self, ClusterRow};
use crate::sim::dataproc::history::records::EventLog;
use crate::sim::dataproc::processes::{self, Owner, Submission};
use crate::sim::dataproc::scheduler::{ContainerRequest, DRIVER_QUEUE, Lane, NodeName, Role};
use crate::sim::platform::logs::{Line, Log, Message, Severity};
use crate::sim::platform::output::Exit;
use crate::sim::platform::program::Program;
use crate::sim::platform::rules;
use crate::sim::platform::script::{Candidate, Subject};
use crate::sim::settings::Step;
use crate::sim::{Txn, World};

/// Begins an attempt. The job is RUNNING from here on, even while its driver waits.
pub(super) fn begin_attempt(txn: &mut Txn, mut row: JobRow) {
    row.enter(State::Running, txn.now());
    row.run().due = None;
    let candidate = Candidate {
        subject: Subject::Job,
        id: row.name.id(),
        labels: &row.job.labels,
        program: Some(&row.program()),
    };
    let script = rules::script_for(txn, &candidate);
    (row.run().is_real, row.run().script) =
        (processes::is_real(txn, &row.program(), &script), script);
    let calculator = txn.index.schedulers.of(&row.cluster).drivers.calculator();
    match containers::driver(cluster_of(txn, &row), &row.job, calculator) {
        Ok(request) => {
            row.run().requests.push(request);
            lifecycle::save(txn, row);
        }
        Err(cause) => lifecycle::end(txn, row, Ending::Aborted(cause)),
    }
}

/// Shows why a job's driver has to wait.
pub fn announce_wait(txn: &mut Txn, name: &JobName) {
    let mut row = txn.jobs.find(name.key()).expect("the scheduler indexes stored jobs").clone();
    let Some(request) = row.unannounced_wait() else { return };
    let partition = txn.index.schedulers.of(&row.cluster).lane(request.lane);
    let reason = match partition.max_containers() {
        Some(max) if partition.is_at_limit() => format!(
            "Throttling job {} (and maybe others): Too many running jobs (current={} max={max})",
            name.id(),
            partition.allocated().containers
        ),
        _ if request.lane == Lane::Drivers => {
            format!("No driver node has {} free in queue {DRIVER_QUEUE}", request.size)
        }
        _ if request.lane == Lane::Masters => {
            "No agent on master node(s) found to be active".into()
        }
        _ => format!("No worker has {} free for the Spark driver", request.size),
    };
    row.report(txn, &format!("Queued at {}. {reason}.", txn.now()));
    if request.lane != Lane::Masters {
        row.log(
            txn,
            [Line::text(
                Log::ResourceManager,
                Severity::Warning,
                &format!("{} waits: {reason}", name.id()),
            )],
        );
    }
    row.status().set_substate(Substate::Queued);
    row.status().details = format!("Awaiting execution [{reason}]");
    lifecycle::save(txn, row);
}

impl JobRow {
    /// A container that the job cannot run without, if it waits for one and does not yet say so.
    pub fn unannounced_wait(&self) -> Option<&ContainerRequest> {
        let is_announced = self.job.status.as_ref()?.substate() == Substate::Queued;
        self.requests()
            .iter()
            .find(|request| !is_announced && request.role.is_vital() && request.waiting > 0)
    }
}

/// Records the scheduler's grants, and starts whatever they let start.
pub fn start_containers(txn: &mut Txn, name: &JobName, grants: Vec<(Role, NodeName)>) {
    let mut row = txn.jobs.find(name.key()).expect("the scheduler indexes stored jobs").clone();
    let (mut driver, mut lines) = (None, Vec::new());
    for (role, node) in grants {
        let request = row
            .run()
            .requests
            .iter_mut()
            .find(|request| request.role == role)
            .expect("a grant answers a request");
        request.waiting -= 1;
        *request.placed.entry(node.clone()).or_default() += 1;
        let memory_mb = request.size.memory_mb.try_into().unwrap_or(u32::MAX);
        let logs: &[Log] = match role {
            _ if request.lane == Lane::Masters => &[],
            Role::Executor => &[Log::NodeManager, Log::UserLogs],
            _ => &[Log::NodeManager],
        };
        lines.extend(logs.iter().map(|log| {
            Line::new(
                *log,
                Severity::Info,
                Message::ContainerStarted { role, node: node.clone(), memory_mb },
            )
        }));
        if role.is_vital() {
            driver = Some((request.clone(), node.clone()));
            row.driver_node = Some(node);
        }
    }
    row.log(txn, lines);
    if let Some((request, node)) = driver
        && let Err(cause) = start_driver(txn, &mut row, &request, &node)
    {
        return lifecycle::exit(txn, row, Exit::Failed { code: 1, message: Some(cause) });
    }
    let has_master =
        row.requests().iter().all(|request| request.role == Role::Executor || request.waiting == 0);
    if has_master && row.application_state() == Some(AppState::Accepted) {
        lifecycle::set_application_state(&mut row, AppState::Running);
    }
    lifecycle::save(txn, row);
}

fn start_driver(
    txn: &mut Txn,
    row: &mut JobRow,
    request: &ContainerRequest,
    node: &str,
) -> Result<(), String> {
    let (size, now) = (request.size, txn.now());
    let line = match request.lane {
        Lane::Masters => format!("Driver started on {node} at {now}."),
        Lane::Drivers => {
            format!("Driver started on {node} at {now}, with {size} in queue {DRIVER_QUEUE}.")
        }
        Lane::Workers => {
            format!("Spark driver started in cluster mode on {node} at {now}, with {size}.")
        }
    };
    row.report(txn, &line);
    row.status().set_substate(Substate::Unspecified);
    row.status().details.clear();
    start_program(txn, row, request.role)
}

/// Runs what a driver in this role runs: it submits the application, or in cluster mode is its master.
pub(super) fn start_program(txn: &mut Txn, row: &mut JobRow, role: Role) -> Result<(), String> {
    row.program().check_main_file(txn)?;
    if row.is_real() && !txn.settings.runs_spark {
        return Err(
            "The job waited for real Spark, and this emulator has no --runner spark.".into()
        );
    }
    let calculator = txn.index.schedulers.of(&row.cluster).workers.calculator();
    let mut requests = containers::application(cluster_of(txn, row), &row.program(), calculator)?;
    if role == Role::Driver && !requests.is_empty() {
        submit_application(txn, row);
        if requests[0].role == Role::ClusterModeDriver {
            row.run().requests.push(requests.remove(0));
            return Ok(());
        }
    }
    let run = row.run();
    run.requests.extend(requests.into_iter().filter(|request| !request.role.is_vital()));
    run.due = run.script.end(txn, Step::RUN_JOB).filter(|_| !run.is_real);
    run.started = Some(txn.now());
    let output = run.script.output.take();
    let event_log = EventLog::of_job(txn, row).inspect(|log| log.open(txn));
    if row.is_real()
        && let Some(submission) = Submission::of_job(row, cluster_of(txn, row))
    {
        processes::start(
            txn,
            Owner::Job(row.name.clone()),
            submission,
            event_log.map(|log| log.uri()),
        );
    }
    row.print(txn, output.as_deref());
    Ok(())
}

fn submit_application(txn: &mut Txn, row: &mut JobRow) {
    let mut number = 0;
    clusters::count(txn, &row.cluster, |counts| {
        counts.apps_submitted += 1;
        number = counts.apps_submitted as u32;
    });
    let cluster = cluster_of(txn, row);
    let master = cluster.config().nodes_of(&Pool::Master).first().map_or("", String::as_str);
    let (project, id) = (row.name.location().project, cluster.incarnation().application_id(number));
    let application = YarnApplication {
        name: application_name(&row.program()).into(),
        state: AppState::Accepted.into(),
        tracking_url: format!("http://{master}.c.{project}.internal.:8088/proxy/{id}/"),
        ..Default::default()
    };
    row.job.yarn_applications.reserve_exact(1);
    row.job.yarn_applications.push(application);
    row.run().application = Some(Application { number, started: txn.now() });
    row.log(txn, [Line::new(Log::ResourceManager, Severity::Info, Message::ApplicationAccepted)]);
}

/// A program usually names itself, which a simulation cannot see. This is `spark-submit`'s default.
fn application_name<'a>(program: &Program<'a>) -> &'a str {
    let file = || last_segment(program.short_main());
    program.properties.get("spark.app.name").map_or_else(file, String::as_str)
}

pub(super) fn cluster_of<'a>(world: &'a World, row: &JobRow) -> &'a ClusterRow {
    world.clusters.find(row.cluster.key()).expect("a cluster outlives its active jobs")
}
