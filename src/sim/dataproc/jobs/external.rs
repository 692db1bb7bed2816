//! Spark applications that start outside the Jobs API, as from a notebook or a shell on the master.
//! YARN treats them as it does jobs, so they are job rows, in a collection that the API cannot name.

use serde::Deserialize;

use super::{ActiveJob, JobRow, launch, lifecycle};
use crate::api::names::{ClusterName, JobName};
use crate::api::v1::job::TypeJob;
use crate::api::v1::job_status::State;
use crate::api::v1::spark_job::Driver;
use crate::api::v1::{Job, JobPlacement, SparkJob};
use crate::api::{Result, Status, StringMap};
use crate::sim::dataproc::scheduler::Role;
use crate::sim::platform::script::{Outcome, ScriptedOutcome, Span, Subject};
use crate::sim::{Txn, World};

const COLLECTION: &str = "external/";

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Order {
    name: Option<String>,
    deploy_mode: Option<DeployMode>,
    #[serde(default)]
    properties: StringMap,
    duration: Option<Span>,
    outcome: Option<Outcome>,
    output: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum DeployMode {
    Client,
    Cluster,
}

/// Returns the application's id, and what the shell that started it would show.
pub fn start(
    txn: &mut Txn,
    cluster: &ClusterName,
    order: Order,
) -> Result<(String, Option<String>)> {
    let Order { name, deploy_mode, mut properties, duration, outcome, output } = order;
    let host = txn.clusters.get(cluster)?;
    if !host.is_up() || host.is_virtual() {
        return Err(Status::precondition(format!(
            "Cluster '{}' has no running YARN.",
            cluster.id()
        )));
    }
    Subject::Job.check_outcome(outcome)?;
    if let Some(mode) = deploy_mode {
        let mode = if mode == DeployMode::Cluster { "cluster" } else { "client" };
        properties.insert("spark.submit.deployMode".into(), mode.into());
    }
    let number = txn.activities.find(cluster.key()).map_or(0, |it| it.counts.apps_submitted) + 1;
    let (id, cluster_uuid) =
        (host.incarnation().application_id(number as u32), host.cluster.cluster_uuid.clone());
    let driver = Some(Driver::MainClass(name.unwrap_or("spark-shell".into())));
    let job = Job {
        type_job: Some(TypeJob::SparkJob(SparkJob { driver, properties, ..Default::default() })),
        placement: Some(JobPlacement { cluster_uuid, ..Default::default() }),
        ..Default::default()
    };
    let script =
        ScriptedOutcome { duration, outcome, output: output.clone(), ..ScriptedOutcome::default() };
    let mut row = JobRow {
        name: JobName::at(cluster.location(), &format!("{COLLECTION}{}/{id}", cluster.id())),
        serial: txn.serial(),
        cluster: cluster.clone(),
        job: job.into(),
        driver_node: None,
        operation: None,
        run: Some(Box::new(ActiveJob { script, ..ActiveJob::default() })),
    };
    row.enter(State::Running, txn.now());
    launch::start_program(txn, &mut row, Role::Driver).map_err(Status::invalid)?;
    if row.application().is_none() {
        return Err(Status::invalid("An application with a local master does not run on YARN."));
    }
    let is_client = row.requests().iter().all(|request| request.role != Role::ClusterModeDriver);
    lifecycle::save(txn, row);
    Ok((id, output.filter(|_| is_client)))
}

pub fn on<'a>(
    world: &'a World,
    cluster: &ClusterName,
) -> impl Iterator<Item = &'a JobRow> + use<'a> {
    let prefix = JobName::at(cluster.location(), &format!("{COLLECTION}{}/", cluster.id()));
    world.jobs.under(prefix.key())
}

impl JobRow {
    pub fn is_external(&self) -> bool {
        self.job.reference.is_none()
    }
}
