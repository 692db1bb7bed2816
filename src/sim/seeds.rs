//! What the config puts into a project when it is first used, and again when it is reset.

use std::collections::BTreeMap;

use crate::api::names::{Location, check_project};
use crate::api::v1::{
    AutoscalingPolicy, Cluster, CreateAutoscalingPolicyRequest, CreateSessionTemplateRequest,
    CreateWorkflowTemplateRequest, SessionTemplate, WorkflowTemplate,
};
use crate::api::{CachedMessage, Code, Result, Status, Time};
use crate::sim::controls::clock::has_work_in_flight;
use crate::sim::dataproc::serverless::templates as session_templates;
use crate::sim::dataproc::{clusters, policies, workflows};
use crate::sim::kernel::Clock;
use crate::sim::platform::quotas::{self, Quotas};
use crate::sim::platform::rules::{self, Rule};
use crate::sim::platform::storage::{
    self, Attributes, Bucket, BucketChange, BucketRow, Content, Uploads,
};
use crate::sim::settings::SeededBuckets;
use crate::sim::{Txn, World};

/// Owns the seeded buckets that name no project, since a bucket's name is global.
pub const SHARED_PROJECT: &str = "shared-seeds";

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

pub struct SeededBucket<'a> {
    pub name: String,
    /// The project that owns it, unless it exists already.
    pub project: &'a str,
    pub objects: &'a [(String, Content)],
}

impl SeededBucket<'_> {
    pub fn planted_in(&self, uploads: Uploads, now: Time) -> Uploads {
        let created = uploads.row.clone().filter(|row| !row.is_presumed);
        let uploads =
            uploads.with_row(created.unwrap_or_else(|| {
                BucketRow::new(&self.name, self.project, now, Attributes::new())
            }));
        let row = uploads.row.clone().expect("it was just given one");
        let mut change = BucketChange::new(Bucket { row, uploads, files: Vec::new() }, now);
        change.seed(self.objects);
        change.finish().0
    }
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

    pub fn bucket_names(&self) -> SeededBuckets {
        let names = self.all.iter().filter_map(|seed| match &seed.item {
            Item::Bucket { name, .. } => Some(name.clone()),
            _ => None,
        });
        SeededBuckets(names.collect())
    }

    /// The buckets that come with `project`. A reset also puts back the objects of shared ones.
    pub fn buckets_of<'a>(
        &'a self,
        project: &'a str,
        is_reset: bool,
    ) -> impl Iterator<Item = Result<SeededBucket<'a>>> {
        let seeds = self
            .all
            .iter()
            .filter(move |seed| seed.is_for(project) || is_reset && seed.is_shared());
        seeds.filter_map(move |seed| {
            let Item::Bucket { name, objects } = &seed.item else { return None };
            let name =
                name.replace(SeededBuckets::PLACEHOLDER, &project.to_lowercase().replace(':', "-"));
            let checked = objects.iter().try_for_each(|(name, _)| storage::check_object_name(name));
            let checked =
                storage::check_bucket_name(&name).and(checked).map_err(|error| seed.blame(error));
            let project = if seed.is_shared() { SHARED_PROJECT } else { project };
            Some(checked.map(|()| SeededBucket { name, project, objects }))
        })
    }

    /// Plants everything but buckets. Resources that exist are left alone.
    pub fn plant(&self, txn: &mut Txn) -> Result<()> {
        txn.seed(self.digest, |txn| {
            let earlier = World::clone(txn);
            rules::remove(txn, |row| row.is_seeded);
            quotas::remove_seeded(txn);
            let project = txn.project.id.clone();
            for seed in self.all.iter().filter(|seed| seed.is_for(&project)) {
                match plant_one(txn, &project, seed) {
                    Err(error) if error.code != Code::AlreadyExists => {
                        return Err(seed.blame(error));
                    }
                    _ => {}
                }
            }

            rules::keep_unchanged_seeds(txn, &earlier);
            Ok(())
        })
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

    fn is_for(&self, project: &str) -> bool {
        match &self.project {
            Some(own) => own == project,
            None => self.is_shared() == (project == SHARED_PROJECT),
        }
    }

    fn is_shared(&self) -> bool {
        self.project.is_none()
            && matches!(&self.item, Item::Bucket { name, .. } if !name.contains(SeededBuckets::PLACEHOLDER))
    }
}

fn plant_one(txn: &mut Txn, project: &str, seed: &Seed) -> Result<()> {
    let location = Location::new(project, &seed.region)?;
    let parent = format!("projects/{project}/locations/{}", seed.region);
    match &seed.item {
        Item::FreezeAt(_) if txn.project.clock != Clock::default() || has_work_in_flight(txn) => {
            Ok(())
        }
        Item::FreezeAt(time) => txn.set_clock(*time, true),
        // The engine plants these, since they are not in any world.
        Item::Bucket { .. } => Ok(()),
        Item::Policy(policy) => policies::create_autoscaling_policy(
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
