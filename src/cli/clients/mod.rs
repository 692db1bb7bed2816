//! The environment variables that point clients at the emulator, and the files that they name.

mod choices;
mod proxy;
mod trust;

use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
pub use choices::{PROJECT, REGION, variable};
use clap::Args;
use clap::builder::FalseyValueParser;
use proxy::Capture;
pub use proxy::own_https_proxy;
use reqwest::Method;
use serde::Deserialize;
use tempfile::NamedTempFile;

use super::remote::Remote;
use crate::api::names::Location;
use crate::sim::kernel::index_hash;
use crate::sim::settings::Home;

/// Each would let a client that misses the emulator act as the user.
const AMBIENT_CREDENTIALS: [&str; 7] = [
    "CLOUDSDK_AUTH_ACCESS_TOKEN_FILE",
    "CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE",
    "GCLOUD_KEYFILE_JSON",
    "GOOGLE_BACKEND_CREDENTIALS",
    "GOOGLE_CLOUD_KEYFILE_JSON",
    "GOOGLE_CREDENTIALS",
    "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT",
];

/// gsutil takes no endpoint and would reach Google as the user, but it can hand its work to `gcloud storage`.
const GSUTIL_CONFIG: &str = "[GSUtil]\nuse_gcloud_storage = True\nhidden_shim_mode = no_fallback\n";

/// The flags that `run` and `env` share.
#[derive(Args, Default)]
pub struct Clients {
    /// The clients' default project [default: the config's, yours, or test-project]
    #[arg(long, env = "DATAPROC_EMULATOR_PROJECT")]
    project: Option<String>,
    /// The clients' default region [default: the config's, yours, or us-central1]
    #[arg(long, env = "DATAPROC_EMULATOR_REGION")]
    pub region: Option<String>,
    /// Act as this IAM member, such as user:ada@example.com
    #[arg(long, env = "DATAPROC_EMULATOR_PRINCIPAL", value_name = "MEMBER")]
    principal: Option<String>,
    #[command(flatten)]
    pub capture: Capture,
    /// Set no endpoint for Cloud Storage clients
    #[arg(long, env = "DATAPROC_EMULATOR_NO_STORAGE", value_parser = FalseyValueParser::new())]
    no_storage: bool,
}

/// A variable with no value is to be unset.
pub type Variables = Vec<(&'static str, Option<String>)>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Setup {
    credentials: serde_json::Value,
    ca_certificate: String,
    storage_endpoint: Option<String>,
    home: Home,
}

impl Clients {
    /// For code that the emulator runs there.
    pub fn of_workload(Location { project, region }: Location) -> Self {
        Self {
            project: Some(project.into()),
            region: Some(region.into()),
            capture: Capture::for_workload(),
            ..Self::default()
        }
    }

    /// So that an `env` inside `run`, such as the pytest fixture's, does not undo `run`'s flags.
    pub fn flags_as_variables(&self) -> impl Iterator<Item = (&'static str, String)> {
        let switches = [
            ("DATAPROC_EMULATOR_CAPTURE_HTTPS", self.capture.capture_https),
            ("DATAPROC_EMULATOR_NO_CAPTURE_HTTPS", self.capture.no_capture_https),
            ("DATAPROC_EMULATOR_NO_STORAGE", self.no_storage),
        ];
        let switches =
            switches.map(|(name, is_on)| (name, if is_on { "true" } else { "" }.to_owned()));
        let hosts = ("DATAPROC_EMULATOR_REAL_HOST", self.capture.real_host.join(","));
        switches.into_iter().chain([hosts]).filter(|(_, value)| !value.is_empty())
    }

    pub fn set_variables(&self, command: &mut Command, remote: &Remote, dir: &Path) -> Result<()> {
        for (name, value) in self.variables(remote, dir)? {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Ok(())
    }

    /// Writes the files that the variables name into `dir`.
    pub fn variables(&self, remote: &Remote, dir: &Path) -> Result<Variables> {
        let remote = remote.acting_as(self.principal.as_deref());
        let (host, token) = (remote.host(), remote.access_token());
        let fetch = |project: &str| -> Result<Setup> {
            let project: String = form_urlencoded::byte_serialize(project.as_bytes()).collect();
            let path = format!("/_emulator/v1/projects/{project}/clientSetup");
            Ok(remote.send(Method::GET, &path, "")?.json()?)
        };
        // The credentials name the project, which the config has a say in.
        let Home { project, region } = fetch("any")?.home;
        let projects = PROJECT.variables(&self.project.clone().or(project));
        let setup = fetch(&projects[1].1)?;
        let bundle = write(dir, "pem", &trust::bundle(&setup.ca_certificate))?;
        let url = format!("http://{host}");

        let mut set = vec![
            ("DATAPROC_EMULATOR_HOST", host.clone()),
            ("CLOUDSDK_API_ENDPOINT_OVERRIDES_DATAPROC", format!("{url}/")),
            ("CLOUDSDK_API_ENDPOINT_OVERRIDES_LOGGING", format!("{url}/")),
            ("CLOUDSDK_AUTH_ACCESS_TOKEN", token.clone()),
            // Empty and not unset, to override gcloud's own configuration.
            ("CLOUDSDK_AUTH_IMPERSONATE_SERVICE_ACCOUNT", String::new()),
            ("CLOUDSDK_CORE_CHECK_GCE_METADATA", "false".into()),
            ("CLOUDSDK_CORE_DISABLE_USAGE_REPORTING", "true".into()),
            ("CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK", "true".into()),
            ("GOOGLE_APPLICATION_CREDENTIALS", write(dir, "json", &setup.credentials.to_string())?),
            // Terraform asks Compute Engine about a bucket's project, and retries for minutes if nothing answers.
            ("GOOGLE_COMPUTE_CUSTOM_ENDPOINT", format!("{url}/compute/v1/")),
            ("GOOGLE_DATAPROC_CUSTOM_ENDPOINT", format!("{url}/v1/")),
            ("GOOGLE_OAUTH_ACCESS_TOKEN", token),
            ("AIRFLOW_CONN_GOOGLE_CLOUD_DEFAULT", "google-cloud-platform://".into()),
            (trust::GRPC_VARIABLE, bundle.clone()),
        ];
        set.extend(projects.into_iter().chain(REGION.variables(&self.region.clone().or(region))));
        if !self.no_storage {
            let storage = setup.storage_endpoint.unwrap_or(url.clone());
            set.extend(
                ["CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE", "GOOGLE_STORAGE_CUSTOM_ENDPOINT"]
                    .map(|name| (name, format!("{storage}/storage/v1/"))),
            );
            // The first is for Google's C++ library, which pyarrow uses.
            set.extend(
                ["CLOUD_STORAGE_EMULATOR_ENDPOINT", "STORAGE_EMULATOR_HOST"]
                    .map(|name| (name, storage.clone())),
            );
            set.push(("BOTO_CONFIG", write(dir, "boto", GSUTIL_CONFIG)?));
        }
        if !self.capture.no_capture_https {
            set.extend(trust::HTTPS_VARIABLES.map(|name| (name, bundle.clone())));
        }
        Ok(set
            .into_iter()
            .map(|(name, value)| (name, Some(value)))
            .chain(self.capture.variables(&remote)?)
            .chain(AMBIENT_CREDENTIALS.map(|name| (name, None)))
            .collect())
    }
}

/// Named by content and moved into place, so that parallel callers cannot disturb one another.
fn write(dir: &Path, extension: &str, content: &str) -> Result<String> {
    let path = dir.join(format!("{:016x}.{extension}", index_hash(content)));
    let create = || -> Result<()> {
        let mut file = NamedTempFile::new_in(dir)?;
        file.write_all(content.as_bytes())?;
        Ok(file.persist(&path).map(drop)?)
    };
    if !path.exists() {
        create().with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(path.display().to_string())
}
