use super::{ActiveJob, JobRow};
use crate::api::longrunning::Operation;
use crate::api::names::{ClusterName, JobName, Location};
use crate::api::v1::cluster_status::State as ClusterState;
use crate::api::v1::job_status::State;
use crate::api::v1::{Job, JobMetadata, JobPlacement, JobReference, SubmitJobRequest};
use crate::api::{CachedMessage, Code, Result, Status, StringMap, Violations, from_proto_duration};
use crate::sim::dataproc::clusters::ClusterRow;
use crate::sim::platform::checks::{self, DAY};
use crate::sim::platform::idempotency::RequestId;
use crate::sim::platform::operations::{self, About, Owner};
use crate::sim::platform::program::{Framework, Program};
use crate::sim::platform::script::{ScriptedOutcome, Subject};
use crate::sim::platform::{iam, labels};
use crate::sim::settings::Step;
use crate::sim::{Txn, World};

pub fn submit_job(txn: &mut Txn, request: SubmitJobRequest) -> Result<CachedMessage<Job>> {
    let location = Location::new(&request.project_id, &request.region)?;
    let request_id = RequestId::new(location, "SubmitJob", &request.request_id)?;
    // The job's id may have been deleted and used again since.
    let earlier = request_id.earlier(txn).and_then(|result| result.rsplit_once('/'));
    if let Some((key, uuid)) = earlier
        && let Some(first) = txn.jobs.find(key).filter(|row| row.job.job_uuid == uuid)
    {
        return Ok(first.job.clone());
    }
    let row = admit_for_caller(txn, location, request.job)?;
    request_id.keep(txn, format_args!("{}/{}", row.name, row.job.job_uuid));
    let job = row.job.clone();
    txn.put(row);
    Ok(job)
}

pub fn submit_job_as_operation(
    txn: &mut Txn,
    request: SubmitJobRequest,
) -> Result<CachedMessage<Operation>> {
    let location = Location::new(&request.project_id, &request.region)?;
    RequestId::new(location, "SubmitJobAsOperation", &request.request_id)?.once(txn, |txn| {
        let row = admit_for_caller(txn, location, request.job)?;
        let name = operations::new_name(txn, location);
        let metadata = JobMetadata {
            job_id: row.name.id().into(),
            status: row.job.status.clone(),
            operation_type: "SUBMIT_JOB".into(),
            start_time: txn.now().stamp(),
        };
        let about = About {
            owner: Owner::Job(row.name.clone()),
            operation_type: metadata.operation_type.clone(),
            cluster_name: row.cluster.id().into(),
            labels: row.job.labels.clone(),
        };
        txn.put(JobRow { operation: Some(name.clone()), ..row });
        Ok(operations::start(txn, &name, about, &metadata))
    })
}

fn admit_for_caller(txn: &mut Txn, location: Location, job: Option<Job>) -> Result<JobRow> {
    let row = admit(txn, location, checks::required("job", job)?)?;
    iam::require(&txn.view(), "dataproc.clusters.use", row.cluster.key())?;
    Ok(row)
}

/// Checks a job and returns it PENDING, for the caller to store.
pub fn admit(txn: &mut Txn, location: Location, given: Job) -> Result<JobRow> {
    check(&given)?;
    let Job {
        reference, placement, type_job, labels, scheduling, driver_scheduling_config, ..
    } = given;
    let mut job = Job {
        type_job,
        labels,
        scheduling,
        driver_scheduling_config,
        job_uuid: txn.uuid(),
        ..Default::default()
    };

    let placement = placement.unwrap_or_default();
    let cluster = place(txn, location, &placement)?;
    check_fit(cluster, &job)?;
    // Dagster asks for a job by its UUID, so a generated id is that UUID.
    let job_id = reference
        .map(|it| it.job_id)
        .filter(|id| !id.is_empty())
        .unwrap_or_else(|| job.job_uuid.clone());
    let name = JobName::at(location, &job_id);
    if txn.jobs.contains(&name) {
        return Err(name.already_exists("submit"));
    }
    job.driver_control_files_uri = [&cluster.folder(), "jobs/", &job_id, "/"].concat();
    job.driver_output_resource_uri = [&job.driver_control_files_uri, "driveroutput"].concat();
    job.reference = Some(JobReference { project_id: location.project.into(), job_id });
    let (cluster_name, cluster_uuid) =
        (cluster.name.id().into(), cluster.cluster.cluster_uuid.clone());
    job.placement = Some(JobPlacement { cluster_name, cluster_uuid, ..placement });

    let run = ActiveJob {
        due: cluster.is_up().then(|| txn.after(Step::SET_UP_JOB)),
        expires: scheduling.and_then(|it| it.ttl).map(|ttl| txn.now() + from_proto_duration(ttl)),
        ..ActiveJob::default()
    };
    let cluster = cluster.name.clone();
    let mut row = JobRow {
        name,
        serial: txn.serial(),
        cluster,
        job: job.into(),
        driver_node: None,
        operation: None,
        run: Some(run.into()),
    };
    row.enter(State::Pending, txn.now());
    row.output().clear(txn);
    Ok(row)
}

fn check(job: &Job) -> Result<()> {
    let mut violations = Violations::default();
    if let Some(reference) = &job.reference {
        violations.note(checks::token("Job ID", &reference.job_id, 100));
    }
    if job
        .placement
        .as_ref()
        .is_none_or(|it| it.cluster_name.is_empty() && it.cluster_labels.is_empty())
    {
        violations.add("A job's placement must have a cluster name or cluster labels.");
    }
    check_workload(job, &mut violations);
    violations.finish()
}

/// The checks that hold wherever the job is placed.
pub fn check_workload(job: &Job, violations: &mut Violations) {
    match &job.type_job {
        Some(type_job) => _ = violations.note(Program::of_job(type_job).check()),
        None => violations.add("A job must have a type, such as 'spark_job' or 'pyspark_job'."),
    }
    labels::check(&job.labels, violations);
    violations.note(ScriptedOutcome::from_labels(Subject::Job, &job.labels));
    if let Some(scheduling) = &job.scheduling {
        violations.note(checks::number_in(
            "max_failures_per_hour",
            scheduling.max_failures_per_hour,
            0..=10,
        ));
        violations.note(checks::number_in(
            "max_failures_total",
            scheduling.max_failures_total,
            0..=240,
        ));
        violations.note(checks::duration_in("scheduling.ttl", scheduling.ttl, 1..=365 * DAY));
    }
}

fn place<'a>(
    world: &'a World,
    location: Location,
    placement: &JobPlacement,
) -> Result<&'a ClusterRow> {
    if placement.cluster_name.is_empty() {
        return select_cluster(world, location, &placement.cluster_labels);
    }
    let cluster = world.clusters.get(&ClusterName::new(
        location.project,
        location.region,
        &placement.cluster_name,
    )?)?;
    if !cluster.is_up()
        && !matches!(cluster.state(), ClusterState::Creating | ClusterState::Starting)
    {
        return Err(Status::precondition(format!(
            "Unable to submit job, cluster '{}' is in state {} and cannot accept jobs.",
            cluster.name.id(),
            cluster.state().as_str_name()
        )));
    }
    Ok(cluster)
}

/// Of the running clusters that have all the labels, the one with the most free YARN memory.
pub fn select_cluster<'a>(
    world: &'a World,
    location: Location,
    wanted: &StringMap,
) -> Result<&'a ClusterRow> {
    let has_labels = |row: &ClusterRow| {
        wanted.iter().all(|(key, value)| row.cluster.labels.get(key) == Some(value))
    };
    let free_memory =
        |row: &&ClusterRow| world.index.schedulers.of(&row.name).workers.available().memory_mb;
    let candidates =
        world.clusters.in_location(location).filter(|row| row.is_up() && has_labels(row));
    candidates.min_by_key(|row| std::cmp::Reverse(free_memory(row))).ok_or_else(|| {
        let labels: Vec<_> = wanted.iter().map(|(key, value)| format!("{key}={value}")).collect();
        Code::NotFound.with(format!(
            "Not found: no running cluster in region {} has the labels {}",
            location.region,
            labels.join(",")
        ))
    })
}

fn check_fit(cluster: &ClusterRow, job: &Job) -> Result<()> {
    let Some(program) = job.type_job.as_ref().map(Program::of_job) else { return Ok(()) };
    let (id, kind) = (cluster.name.id(), program.kind);
    if cluster.has_driver_group()
        && job.driver_scheduling_config.is_none_or(|it| it.memory_mb <= 0 || it.vcores <= 0)
    {
        return Err(Status::invalid(format!(
            "Cluster {id} requires driver scheduling config to run {kind} job because it contains a node pool \
             with role DRIVER. Positive values are required for all driver scheduling config values."
        )));
    }
    if cluster.is_virtual() && program.framework != Framework::Spark {
        return Err(Status::invalid(format!(
            "Cluster {id} runs on GKE, which takes Spark jobs but not {kind} jobs."
        )));
    }
    Ok(())
}
