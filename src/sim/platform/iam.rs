//! The policies on resources, and the checks that `--enforce-iam` turns on.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::api::iam::Policy;
use crate::api::names::project_of;
use crate::api::{CachedMessage, Code, Result};
use crate::sim::{Row, View};

#[derive(Clone, Serialize, Deserialize)]
pub struct IamRow {
    /// Its resource's name. It goes when the resource does.
    pub key: Arc<str>,
    pub policy: CachedMessage<Policy>,
}

impl Row for IamRow {
    fn key(&self) -> &Arc<str> {
        &self.key
    }
}

/// Passes unless IAM is enforced and the caller lacks `permission` on `resource` or its project.
pub fn require(view: &View, permission: &str, resource: &str) -> Result<()> {
    let access = &view.settings.access;
    if !access.enforced || view.caller.is_internal || holds(view, permission, resource) {
        return Ok(());
    }
    // Whoever may create clusters in the project may create node groups.
    if permission == "dataproc.nodeGroups.create"
        && holds(view, "dataproc.clusters.create", &format!("projects/{}", project_of(resource)))
    {
        return Ok(());
    }
    let hint = match &view.caller.principal {
        Some(principal) => format!("The caller is {principal}."),
        None => {
            "The bearer token names no principal; send one such as 'user:ada@example.com'.".into()
        }
    };
    Err(Code::PermissionDenied.with(format!(
        "Permission '{permission}' denied on resource '//dataproc.googleapis.com/{resource}' (or it may not exist). {hint}"
    )))
}

fn holds(view: &View, permission: &str, resource: &str) -> bool {
    let (access, principal) = (&view.settings.access, view.caller.principal.as_deref());
    let includes_caller = |member: &String| match (member.as_str(), principal) {
        ("allUsers", _) | ("allAuthenticatedUsers", Some(_)) => true,
        (member, Some(principal)) => match member.strip_prefix("domain:") {
            Some(domain) => principal.rsplit('@').next() == Some(domain),
            None => member.eq_ignore_ascii_case(principal),
        },
        _ => false,
    };
    let on_project = access
        .bindings
        .iter()
        .filter(|it| it.project.as_ref().is_none_or(|project| project == project_of(resource)));
    // A node group has its cluster's policy. Conditions are not evaluated, so they never hold.
    let owner = resource
        .replacen("/locations/", "/regions/", 1)
        .split('/')
        .take(6)
        .collect::<Vec<_>>()
        .join("/");
    let on_resource = view
        .iam_policies
        .find(&owner)
        .into_iter()
        .flat_map(|row| &row.policy.bindings)
        .filter(|it| it.condition.is_none());
    let mut bindings = on_project
        .map(|it| (&it.role, &it.members))
        .chain(on_resource.map(|it| (&it.role, &it.members)));
    bindings.any(|(role, members)| {
        members.iter().any(includes_caller) && access.grants(role, permission)
    })
}
