//! What the config puts into a project when it is first used, and again when it is reset.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::names::{Location, check_project};
use crate::api::v1::{
    AutoscalingPolicy, Cluster, CreateAutoscalingPolicyRequest, CreateSessionTemplateRequest,
    CreateWorkflowTemplateRequest, SessionTemplate, WorkflowTemplate,
};
use crate::api::{CachedMessage, Code, Result, Status, Time};
use crate::sim::clock::has_work_in_flight;
use crate::sim::dataproc::serverless::templates as session_templates;
use crate::sim::dataproc::{autoscaling, clusters, workflows};
use crate::sim::platform::quotas::{self, Quotas};
use crate::sim::platform::rules::{self, Rule};
use crate::sim::platform::storage::{self, Content};
use crate::sim::{Clock, ProjectRow, Txn, View};

/// Owns the seeded buckets that name no project, since a bucket's name is global.
pub const SHARED_PROJECT: &str = "shared-seeds";
/// In a bucket's name, gives each project a bucket of its own.
const PLACEHOLDER: &str = "{project}";

#[derive(Clone, Default)]
pub struct Seeds {
    /// In the order in which they are planted.
    pub all: Vec<Seed>,
    /// Of the config, so that a restart with the same one plants nothing again. Zero for none.
    pub digest: u64,
}

#[derive(Clone)]
pub struct Seed {
    /// Every project, if absent.
    pub project: Option<String>,
    pub region: String,
    /// The file and line, for errors.
    pub origin: String,
    pub item: Item,
}

#[derive(Clone)]
pub enum Item {
    FreezeAt(Time),
    Bucket { name: String, objects: Vec<(String, Content)> },
    Policy(CachedMessage<AutoscalingPolicy>),
    Cluster(CachedMessage<Cluster>),
    WorkflowTemplate(CachedMessage<WorkflowTemplate>),
    SessionTemplate(CachedMessage<SessionTemplate>),
    Rule(Box<Rule>),
    Quotas(Quotas),
}

impl Seeds {
    /// Planting passes over what exists, which would hide a second seed of one name.
    pub fn check(&self) -> Result<()> {
        let mut seen = BTreeMap::new();
        for seed in &self.all {
            seed.project.as_deref().map_or(Ok(()), check_project).map_err(|it| seed.blame(it))?;
            let (project, region) = (seed.project.as_deref(), &*seed.region);
            let key = match &seed.item {
                Item::Bucket { name, .. } => ("bucket", &**name, project, ""),
                Item::Policy(it) => ("policy", &*it.id, project, region),
                Item::Cluster(it) => ("cluster", &*it.cluster_name, project, region),
                Item::WorkflowTemplate(it) => ("workflow template", &*it.id, project, region),
                Item::SessionTemplate(it) => ("session template", &*it.name, project, region),
                Item::FreezeAt(_) | Item::Rule(_) | Item::Quotas(_) => continue,
            };
            if let Some(first) = seen.insert(key, &seed.origin) {
                let (kind, name, ..) = key;
                return Err(seed.blame(Status::invalid(format!(
                    "The {kind} '{name}' is already in {first}."
                ))));
            }
        }
        Ok(())
    }

    fn buckets(&self) -> impl Iterator<Item = &str> {
        self.all.iter().filter_map(|seed| match &seed.item {
            Item::Bucket { name, .. } => Some(name.as_str()),
            _ => None,
        })
    }

    /// Such a blob stays when its object goes, for the next reset.
    pub fn uses_blob(&self, id: &str) -> bool {
        let is_it = |(_, content): &(String, Content)| matches!(content, Content::Blob(blob) if *blob.id == *id);
        self.all.iter().any(
            |seed| matches!(&seed.item, Item::Bucket { objects, .. } if objects.iter().any(is_it)),
        )
    }

    pub fn has_bucket(&self, bucket: &str) -> bool {
        self.buckets().any(|name| name == bucket) || self.project_of_bucket(bucket).is_some()
    }

    /// The project whose own seeded bucket has this name.
    pub fn project_of_bucket<'a>(&self, bucket: &'a str) -> Option<&'a str> {
        self.buckets()
            .filter_map(|name| name.split_once(PLACEHOLDER))
            .find_map(|(start, end)| bucket.strip_prefix(start)?.strip_suffix(end))
    }

    /// The projects to seed at start-up.
    pub fn named_projects(&self) -> impl Iterator<Item = &str> {
        self.all.iter().filter_map(|seed| {
            seed.project.as_deref().or(seed.is_shared().then_some(SHARED_PROJECT))
        })
    }
}

impl Seed {
    fn blame(&self, error: Status) -> Status {
        Status { message: format!("{}: {}", self.origin, error.message), ..error }
    }

    fn is_shared(&self) -> bool {
        self.project.is_none()
            && matches!(&self.item, Item::Bucket { name, .. } if !name.contains(PLACEHOLDER))
    }
}

impl View<'_> {
    pub fn needs_seeding(&self, project: &str) -> bool {
        let row = self.projects.find(&ProjectRow::key_for(project));
        row.map_or(0, |row| row.seeded) != self.settings.seeds.digest
    }
}

/// Resources that exist are left alone. A reset also puts back the objects of shared buckets.
pub(super) fn plant(txn: &mut Txn, is_reset: bool) -> Result<()> {
    let earlier_rules = rules::remove(txn, |row| row.is_seeded);
    quotas::remove_seeded(txn);
    let project = txn.project().to_owned();
    let is_wanted = |seed: &&Seed| match &seed.project {
        Some(own) => *own == project,
        None if project == SHARED_PROJECT => seed.is_shared(),
        None => is_reset || !seed.is_shared(),
    };
    for seed in txn.settings.seeds.all.iter().filter(is_wanted) {
        match plant_one(txn, &project, seed) {
            Err(error) if error.code != Code::AlreadyExists => return Err(seed.blame(error)),
            _ => {}
        }
    }
    // Rules that are as they were keep their counts, and their place among those added since.
    let planted = rules::of(txn, &project).filter(|row| row.is_seeded);
    if planted.map(|row| &row.rule).eq(earlier_rules.iter().map(|row| &row.rule)) {
        rules::remove(txn, |row| row.is_seeded);
        earlier_rules.into_iter().for_each(|row| txn.put(row));
    }
    Ok(())
}

fn plant_one(txn: &mut Txn, project: &str, seed: &Seed) -> Result<()> {
    let location = Location::new(project, &seed.region)?;
    let parent = format!("projects/{project}/locations/{}", seed.region);
    match &seed.item {
        Item::FreezeAt(_) if txn.own_clock() != Clock::default() || has_work_in_flight(txn) => {
            Ok(())
        }
        Item::FreezeAt(time) => txn.set_clock(*time, true),
        Item::Bucket { name, objects } => plant_bucket(
            txn,
            &name.replace(PLACEHOLDER, &project.to_lowercase().replace(':', "-")),
            objects,
        ),
        Item::Policy(policy) => autoscaling::create_autoscaling_policy(
            txn,
            CreateAutoscalingPolicyRequest { parent, policy: Some((**policy).clone()) },
        )
        .map(drop),
        Item::Cluster(cluster) => clusters::create(txn, location, (**cluster).clone()).map(drop),
        Item::WorkflowTemplate(template) => workflows::create_workflow_template(
            txn,
            CreateWorkflowTemplateRequest { parent, template: Some((**template).clone()) },
        )
        .map(drop),
        Item::SessionTemplate(template) => {
            let request = CreateSessionTemplateRequest {
                parent,
                session_template: Some((**template).clone()),
            };
            session_templates::create_session_template(txn, request).map(drop)
        }
        Item::Rule(rule) => rules::add(txn, (**rule).clone(), true).map(drop),
        Item::Quotas(own) => {
            quotas::set(txn, *own);
            Ok(())
        }
    }
}

fn plant_bucket(txn: &mut Txn, bucket: &str, objects: &[(String, Content)]) -> Result<()> {
    storage::check_bucket_name(bucket)?;
    storage::ensure_bucket(txn, bucket);
    let names: BTreeSet<_> = objects.iter().map(|(name, _)| name.as_str()).collect();
    let stored = txn.objects.under(&txn.bucket(bucket)?.object_key(""));
    let dropped: Vec<_> =
        stored.filter(|it| it.is_seeded && !names.contains(it.name())).cloned().collect();
    dropped.iter().for_each(|object| storage::delete_object(txn, object));
    for (name, content) in objects {
        storage::check_object_name(name)?;
        if !txn
            .object(bucket, name)
            .is_ok_and(|it| it.is_seeded && it.content.digest() == content.digest())
        {
            let mut object = storage::put_object(txn, bucket, name, content.clone(), None)?;
            object.is_seeded = true;
            txn.put(object);
        }
    }
    Ok(())
}
