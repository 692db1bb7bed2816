//! The JVM of a driver, with the variables that its code sees.

use std::sync::Arc;

use anyhow::Result;

use super::Runner;
use super::jvm::{Directory, Jvm, ON_LOOPBACK, Profile};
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
        }
    }
}

impl Runner {
    /// With the workload's files in its working directory.
    pub(super) async fn driver_for(self: &Arc<Self>, row: &ProcessRow) -> Result<Jvm> {
        let directory = Directory::new()?;
        self.fetch_files(&row.submission, &directory).await?;
        self.launch(Launch::of(row), directory).await
    }

    async fn launch(self: &Arc<Self>, launch: Launch, directory: Directory) -> Result<Jvm> {
        let runner = self.clone();
        let start = move || {
            let Launch { project, region, profile, environment } = &launch;
            let mut command = runner.spark.jvm(profile, &directory)?;
            if runner.options.master.is_none() {
                command.envs(ON_LOOPBACK);
            }
            let location = Location { project, region };
            (runner.options.point_clients_here)(command.as_std_mut(), location, directory.root())?;
            command.envs(environment);
            Jvm::spawn(command, directory)
        };
        tokio::task::spawn_blocking(start).await?
    }
}
