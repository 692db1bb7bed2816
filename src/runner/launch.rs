//! The JVM of a driver, with the variables that its code sees.

use std::env;
use std::sync::Arc;

use anyhow::Result;

use super::Runner;
use super::jvm::{Directory, Jvm, ON_LOOPBACK, Profile, Purpose};
use crate::api::StringMap;
use crate::api::names::Location;
use crate::sim::dataproc::spark::processes::{ProcessRow, Workload};

/// All that a driver's JVM cannot change once it has started.
#[derive(Clone, PartialEq)]
pub struct Launch {
    project: String,
    region: String,
    pub profile: Profile,
    environment: StringMap,
    packages: Vec<String>,
}

impl Launch {
    pub fn of(row: &ProcessRow) -> Self {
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
    pub(super) async fn launch(
        self: &Arc<Self>,
        launch: Launch,
        directory: Directory,
    ) -> Result<Jvm> {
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
