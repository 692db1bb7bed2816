//! Resource names, checked once on the way in.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, de};

use super::{Code, Result, Status};

/// A project and a region: the parent of every Dataproc resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location<'a> {
    pub project: &'a str,
    pub region: &'a str,
}

impl<'a> Location<'a> {
    pub fn new(project: &'a str, region: &'a str) -> Result<Self> {
        check_project(project)?;
        if !is_region(region) {
            return Err(Status::invalid(format!(
                "Region '{region}' is invalid. Please see \
                 https://cloud.google.com/dataproc/docs/concepts/regional-endpoints \
                 for additional information on regional endpoints"
            )));
        }
        Ok(Self { project, region })
    }

    /// Google takes a parent under `regions/` or `locations/`, whichever the resource uses.
    pub fn parse(parent: &'a str) -> Result<Self> {
        match parent.split('/').collect::<Vec<_>>()[..] {
            ["projects", project, "regions" | "locations", region] => Self::new(project, region),
            _ => Err(Status::invalid(format!(
                "Parent '{parent}' must have the form 'projects/PROJECT/locations/REGION'."
            ))),
        }
    }
}

/// Looser than Google's rule, so that a test can name a project after itself.
pub fn check_project(project: &str) -> Result<()> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte);
    if (1..=100).contains(&project.len()) && project.bytes().all(allowed) {
        return Ok(());
    }
    Err(Status::invalid(format!(
        "Project ID '{project}' must be 1 to 100 letters, digits, '-', '_', '.' or ':'."
    )))
}

/// Judged by shape, so that regions which open later work too.
fn is_region(region: &str) -> bool {
    let unnumbered = region.trim_end_matches(|c: char| c.is_ascii_digit());
    let Some((area, direction)) = unnumbered.split_once('-') else { return region == "global" };
    let east_west = direction.strip_prefix("north").or(direction.strip_prefix("south"));
    matches!(region.len() - unnumbered.len(), 1 | 2)
        && matches!(
            area,
            "us" | "europe"
                | "asia"
                | "australia"
                | "northamerica"
                | "southamerica"
                | "me"
                | "africa"
        )
        && (matches!(direction, "central" | "east" | "west")
            || matches!(east_west, Some("" | "east" | "west")))
}

/// The project of any name that starts with `projects/PROJECT`.
pub fn project_of(name: &str) -> &str {
    let rest = name.strip_prefix("projects/").unwrap_or_default();
    &rest[..rest.bytes().position(|byte| byte == b'/').unwrap_or(rest.len())]
}

/// What follows the last slash: the id in a name, or the short form of a URL.
pub fn last_segment(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or_default()
}

pub trait Kind {
    /// How Google's errors call the resource.
    const TITLE: &'static str;
    /// The spellings that Google accepts before the region, the canonical one first.
    const SCOPES: &'static [&'static str];
    const COLLECTION: &'static str;
}

/// `projects/PROJECT/{regions,locations}/REGION/COLLECTION/ID`, in its canonical spelling.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(transparent)]
pub struct Name<K> {
    text: Arc<str>,
    #[serde(skip)]
    kind: PhantomData<K>,
}

impl<K: Kind> Name<K> {
    pub fn new(project: &str, region: &str, id: &str) -> Result<Self> {
        let location = Location::new(project, region)?;
        if id.is_empty() || id.contains('/') {
            return Err(Status::invalid(format!(
                "{} ID '{id}' must not be empty or contain '/'.",
                K::TITLE
            )));
        }
        Ok(Self::at(location, id))
    }

    /// For an id that is already validated.
    pub fn at(Location { project, region }: Location, id: &str) -> Self {
        let parts = ["projects", project, K::SCOPES[0], region, K::COLLECTION, id];
        Self { text: parts.join("/").into(), kind: PhantomData }
    }

    /// What every name of this kind in `location` starts with.
    pub fn prefix(location: Location) -> Arc<str> {
        Self::at(location, "").text
    }

    pub fn parse(name: &str) -> Result<Self> {
        match name.split('/').collect::<Vec<_>>()[..] {
            ["projects", project, scope, region, collection, id]
                if K::SCOPES.contains(&scope) && collection == K::COLLECTION =>
            {
                Self::new(project, region, id)
            }
            // Google's words for a batch named under `regions/`.
            ["projects", _, "regions" | "locations", _, collection, _]
                if collection == K::COLLECTION =>
            {
                Err(Status::invalid("Request contains an invalid argument."))
            }
            _ => Err(Status::invalid(format!(
                "{} name '{name}' must have the form 'projects/PROJECT/{}/REGION/{}/ID'.",
                K::TITLE,
                K::SCOPES[0],
                K::COLLECTION
            ))),
        }
    }

    /// Reads a reference as configs hold them: a bare id in `home`, a name, or a URL that ends in one.
    pub fn resolve(reference: &str, home: Location) -> Result<Self> {
        match reference.find("projects/") {
            Some(start) => Self::parse(&reference[start..]),
            None => Self::new(home.project, home.region, reference),
        }
    }

    pub fn location(&self) -> Location<'_> {
        let mut parts = self.text.split('/');
        let mut next = || parts.nth(1).unwrap_or_default();
        Location { project: next(), region: next() }
    }

    pub fn id(&self) -> &str {
        last_segment(&self.text)
    }

    pub fn key(&self) -> &Arc<str> {
        &self.text
    }

    pub fn not_found(&self) -> Status {
        Code::NotFound.with(format!("Not found: {} {self}", K::TITLE))
    }

    /// `verb` is what Google says that it failed to do.
    pub fn already_exists(&self, verb: &str) -> Status {
        let (title, noun) = (K::TITLE, K::TITLE.to_lowercase());
        Code::AlreadyExists.with(format!("Already exists: Failed to {verb} {noun}: {title} {self}"))
    }
}

impl<'de, K: Kind> Deserialize<'de> for Name<K> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let name = Self { text: Arc::deserialize(input)?, kind: PhantomData };
        let mut parts = name.text.splitn(6, '/');
        let [root, project, scope, region, collection, id] =
            [(); 6].map(|()| parts.next().unwrap_or_default());
        let is_valid = [root, scope, collection] == ["projects", K::SCOPES[0], K::COLLECTION]
            && Location::new(project, region).is_ok()
            && !id.is_empty();
        if !is_valid {
            return Err(de::Error::custom(format_args!("'{name}' is not a {} name", K::TITLE)));
        }
        Ok(name)
    }
}

impl<K> fmt::Display for Name<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

macro_rules! kinds {
    ($($name:ident = $kind:ident($title:literal, $scopes:expr, $collection:literal);)*) => {$(
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $kind {}

        impl Kind for $kind {
            const TITLE: &'static str = $title;
            const SCOPES: &'static [&'static str] = &$scopes;
            const COLLECTION: &'static str = $collection;
        }

        pub type $name = Name<$kind>;
    )*};
}

kinds! {
    ClusterName = Clusters("Cluster", ["regions"], "clusters");
    JobName = Jobs("Job", ["regions"], "jobs");
    OperationName = Operations("Operation", ["regions", "locations"], "operations");
    BatchName = Batches("Batch", ["locations"], "batches");
    SessionName = Sessions("Session", ["locations"], "sessions");
    SessionTemplateName = SessionTemplates("Session Template", ["locations"], "sessionTemplates");
    PolicyName = Policies("Autoscaling Policy", ["regions", "locations"], "autoscalingPolicies");
    TemplateName = Templates("Workflow Template", ["regions", "locations"], "workflowTemplates");
}
