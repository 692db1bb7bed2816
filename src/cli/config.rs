//! The `--config` file, and files of rules.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_saphyr::Spanned;
use tokio_util::io::ReaderStream;

use super::clients::REGION;
use super::yaml::message;
use super::yaml::{File, or_empty};
use crate::api::v1::{AutoscalingPolicy, Cluster, SessionTemplate, WorkflowTemplate};
use crate::api::{CachedMessage, StringMap, Time};
use crate::sim::kernel::stable_hash;
use crate::sim::platform::quotas::Quotas;
use crate::sim::platform::rules::Rule;
use crate::sim::platform::storage::Content;
use crate::sim::seeds::{Item, Seed, Seeds};
use crate::sim::settings::outside::Outside;
use crate::sim::settings::{Home, ProjectBinding, Settings};
use crate::store::Blobs;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    /// Where seeds go that do not say.
    project: Option<String>,
    region: Option<String>,
    freeze_at: Option<Spanned<Time>>,
    #[serde(deserialize_with = "or_empty")]
    buckets: Vec<Spanned<Bucket>>,
    #[serde(deserialize_with = "or_empty")]
    autoscaling_policies: Vec<Spanned<Placed<AutoscalingPolicy>>>,
    #[serde(deserialize_with = "or_empty")]
    clusters: Vec<Spanned<Placed<Cluster>>>,
    #[serde(deserialize_with = "or_empty")]
    workflow_templates: Vec<Spanned<Placed<WorkflowTemplate>>>,
    #[serde(deserialize_with = "or_empty")]
    session_templates: Vec<Spanned<Placed<SessionTemplate>>>,
    #[serde(deserialize_with = "or_empty")]
    rules: Vec<Spanned<Rule>>,
    quotas: Option<Spanned<Quotas>>,
    #[serde(deserialize_with = "or_empty")]
    iam: Iam,
    #[serde(deserialize_with = "or_empty")]
    outside: Outside,
}

/// One of Google's REST bodies, and where to create it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "M: crate::api::Message")]
struct Placed<M> {
    project: Option<String>,
    region: Option<String>,
    #[serde(deserialize_with = "message")]
    body: CachedMessage<M>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Bucket {
    name: String,
    project: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    objects: StringMap,
    /// Relative to the config file.
    folder: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Iam {
    #[serde(deserialize_with = "or_empty")]
    roles: BTreeMap<String, Vec<String>>,
    #[serde(deserialize_with = "or_empty")]
    bindings: Vec<Spanned<ProjectBinding>>,
}

/// A file that holds one rule, a list of them, or a config with `rules`.
pub fn read_rules(path: &Path) -> Result<Vec<Rule>> {
    let file = File::read(path)?;
    let rules = match file.parse()? {
        serde_json::Value::Array(_) => file.parse()?,
        value if value.get("rules").is_some() => file.parse::<Config>()?.rules,
        _ => vec![file.parse()?],
    };
    let checked = |rule: Spanned<Rule>| {
        rule.value.check().with_context(|| file.origin(&rule)).map(|()| rule.value)
    };
    rules.into_iter().map(checked).collect()
}

/// Adds the config at `path` to `settings`, and returns its seeds. The files of seeded buckets are copied into `blobs`.
/// Seeds go to the clients' region, which `region_flag` sets, unless the config names another.
pub async fn apply(
    path: &Path,
    region_flag: Option<String>,
    settings: &mut Settings,
    blobs: &Blobs,
) -> Result<Seeds> {
    let file = File::read(path)?;
    let config = file.parse::<Option<Config>>()?.unwrap_or_default();
    let home = config.region.clone().or(region_flag).unwrap_or_else(|| REGION.chosen());
    settings.home = Home { project: config.project.clone(), region: config.region };
    settings.outside = config.outside;
    settings.access.custom_roles = config.iam.roles;
    for binding in config.iam.bindings {
        settings.access.check(&binding.value).with_context(|| file.origin(&binding))?;
        settings.access.bindings.push(binding.value);
    }

    let mut seeds = Vec::new();
    let mut add = |origin: String, project: Option<String>, region: Option<String>, item: Item| {
        let region = region.unwrap_or(home.clone());
        seeds.push(Seed { project: project.or(config.project.clone()), region, origin, item });
    };
    config
        .freeze_at
        .into_iter()
        .for_each(|time| add(file.origin(&time), None, None, Item::FreezeAt(time.value)));
    let mut fingerprint = format!("{home}{:?}", file.bytes);
    for bucket in config.buckets {
        let (origin, Bucket { name, project, objects, folder }) =
            (file.origin(&bucket), bucket.value);
        let mut objects: Vec<_> =
            objects.into_iter().map(|(name, text)| (name, Content::text(text))).collect();
        if let Some(folder) = folder.map(|folder| path.with_file_name("").join(folder)) {
            objects.extend(read_folder(&folder, blobs).await.with_context(|| {
                format!("{origin}: cannot load the folder {}", folder.display())
            })?);
        }
        fingerprint
            .extend(objects.iter().map(|(name, content)| format!("{name}{:?}", content.digest())));
        add(origin, project, None, Item::Bucket { name, objects });
    }
    macro_rules! add_placed {
        ($($list:ident => $item:ident),*) => {$(
            for placed in config.$list {
                add(file.origin(&placed), placed.value.project, placed.value.region, Item::$item(placed.value.body));
            }
        )*};
    }
    add_placed!(autoscaling_policies => Policy, clusters => Cluster, workflow_templates => WorkflowTemplate, session_templates => SessionTemplate);
    // Last, so that they do not act on the seeds themselves.
    config
        .rules
        .into_iter()
        .for_each(|rule| add(file.origin(&rule), None, None, Item::Rule(rule.value.into())));
    config
        .quotas
        .into_iter()
        .for_each(|quotas| add(file.origin(&quotas), None, None, Item::Quotas(quotas.value)));
    let digest = if seeds.is_empty() { 0 } else { stable_hash(&fingerprint) | 1 };
    let seeds = Seeds { all: seeds, digest };
    seeds.check()?;
    settings.seeded_buckets = seeds.bucket_names();
    Ok(seeds)
}

async fn read_folder(folder: &Path, blobs: &Blobs) -> Result<Vec<(String, Content)>> {
    let mut objects = Vec::new();
    for entry in walkdir::WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            let parts: Vec<_> = entry
                .path()
                .strip_prefix(folder)?
                .iter()
                .map(|part| part.to_string_lossy())
                .collect();
            let chunks =
                ReaderStream::with_capacity(tokio::fs::File::open(entry.path()).await?, 1 << 16);
            objects.push((parts.join("/"), Content::Blob(blobs.write(chunks).await?)));
        }
    }
    Ok(objects)
}
