//! The JVM of a driver, with the variables that its code sees. Each runs one job and ends, so no job
//! can leave anything to the next. What is shared is time: a spare starts, and warms up, before its
//! job is known.

use std::env;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::Runner;
use super::files::Files;
use super::jvm::{Directory, Jvm, ON_LOOPBACK, Profile, Purpose};
use crate::api::StringMap;
use crate::api::names::Location;
use crate::sim::dataproc::spark::processes::{ProcessRow, Workload};

/// All that a driver's JVM cannot change once it has started.
#[derive(Clone, PartialEq)]
pub struct Launch {
    project: String,
    region: String,
    profile: Profile,
    environment: StringMap,
    packages: Vec<String>,
}

/// The JVM for the next job, if that turns out to be like the last.
#[derive(Default)]
pub struct Spare(Mutex<Option<Waiting>>);

struct Waiting {
    launch: Launch,
    jvm: Jvm,
    _expiry: AbortOnDropHandle<()>,
}

impl Spare {
    fn take_for(&self, launch: &Launch) -> Option<Jvm> {
        let mut jvm = self.0.lock().take_if(|waiting| waiting.launch == *launch)?.jvm;
        jvm.child.is_alive().then_some(jvm)
    }

    fn is_for(&self, launch: &Launch) -> bool {
        self.0.lock().as_ref().is_some_and(|waiting| waiting.launch == *launch)
    }
}

impl Launch {
    fn of(row: &ProcessRow) -> Self {
        let (site, Location { project, region }) = (&row.submission.site, row.owner.location());
        let mut environment = site.environment.clone();
        if matches!(row.owner, Workload::Batch(_)) {
            environment.entry("DATAPROC_WORKLOAD_TYPE".into()).or_insert("batch".into());
        }
        Self {
            project: project.into(),
            region: region.into(),
            profile: Profile::of(site),
            environment,
            packages: site.packages.clone(),
        }
    }
}

impl Runner {
    /// With the workload's files in its working directory.
    pub(super) async fn driver_for(self: &Arc<Self>, row: &ProcessRow) -> Result<(Jvm, Files)> {
        let launch = Launch::of(row);
        if let Some(jvm) = self.spare.take_for(&launch) {
            let files = self.fetch_files(&row.submission, &jvm.directory).await?;
            return Ok((jvm, files));
        }
        let directory = Directory::new()?;
        let files = self.fetch_files(&row.submission, &directory).await?;
        Ok((self.launch(launch, directory).await?, files))
    }

    /// Starts a spare for a job like this one, in place of any other.
    pub(super) async fn expect_another(self: &Arc<Self>, row: &ProcessRow) -> Result<()> {
        let (launch, idle_time) = (Launch::of(row), self.options.idle_time);
        if idle_time.is_zero() || !launch.profile.can_start_early() || self.spare.is_for(&launch) {
            return Ok(());
        }
        let jvm = self.launch(launch.clone(), Directory::new()?).await?;
        let runner = self.clone();
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(idle_time).await;
            runner.spare.0.lock().take();
        });
        *self.spare.0.lock() =
            Some(Waiting { launch, jvm, _expiry: AbortOnDropHandle::new(expiry) });
        Ok(())
    }

    async fn launch(self: &Arc<Self>, launch: Launch, directory: Directory) -> Result<Jvm> {
        let mut python_path = Vec::new();
        if !launch.packages.is_empty() {
            python_path.push(self.spark.install(&launch.packages).await?);
        }
        let runner = self.clone();
        let start = move || {
            let Launch { project, region, profile, environment, .. } = &launch;
            let mut command = runner.spark.jvm(profile, &directory, Purpose::Work)?;
            if runner.options.master.is_none() {
                command.envs(ON_LOOPBACK);
            }
            let location = Location { project, region };
            (runner.options.point_clients_here)(command.as_std_mut(), location, directory.root())?;
            command.envs(environment);
            if !python_path.is_empty() {
                let given =
                    environment.get("PYTHONPATH").map(Into::into).or(env::var_os("PYTHONPATH"));
                python_path.extend(given.iter().flat_map(env::split_paths));
                command.env("PYTHONPATH", env::join_paths(python_path)?);
            }
            Jvm::spawn(command, directory)
        };
        tokio::task::spawn_blocking(start).await?
    }
}
