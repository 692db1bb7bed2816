//! The project and region that the user has already chosen, if any.

use std::path::PathBuf;

/// A setting that each client reads from a variable of its own.
pub struct Choice {
    names: &'static [&'static str],
    gcloud_property: [&'static str; 2],
    default: &'static str,
}

pub const PROJECT: Choice = Choice {
    names: &["CLOUDSDK_CORE_PROJECT", "GOOGLE_CLOUD_PROJECT", "GOOGLE_PROJECT", "GCLOUD_PROJECT"],
    gcloud_property: ["core", "project"],
    default: "test-project",
};
pub const REGION: Choice = Choice {
    names: &["CLOUDSDK_DATAPROC_REGION", "GOOGLE_CLOUD_REGION", "GOOGLE_REGION"],
    gcloud_property: ["dataproc", "region"],
    default: "us-central1",
};

impl Choice {
    pub fn chosen(&self) -> String {
        self.names
            .iter()
            .find_map(|name| variable(name))
            .or_else(|| gcloud_property(self.gcloud_property))
            .unwrap_or(self.default.into())
    }

    /// A flag sets them all. Without one, each keeps its value or follows the user's first choice.
    pub fn variables(&self, flag: &Option<String>) -> Vec<(&'static str, String)> {
        self.names
            .iter()
            .map(|&name| {
                (name, flag.clone().or_else(|| variable(name)).unwrap_or_else(|| self.chosen()))
            })
            .collect()
    }
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// What `gcloud config set` has stored.
pub fn gcloud_property([section, key]: [&str; 2]) -> Option<String> {
    let usual = || {
        variable("APPDATA")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".config")))
    };
    let dir =
        variable("CLOUDSDK_CONFIG").map(PathBuf::from).or_else(|| Some(usual()?.join("gcloud")))?;
    let active = variable("CLOUDSDK_ACTIVE_CONFIG_NAME")
        .or_else(|| std::fs::read_to_string(dir.join("active_config")).ok());
    let file = dir
        .join("configurations")
        .join(format!("config_{}", active.as_deref().unwrap_or("default").trim()));
    Some(ini::Ini::load_from_file(file).ok()?.get_from(Some(section), key)?.into())
}
