use std::collections::BTreeMap;

use serde::Deserialize;

use crate::api::filter::wildcard_match;
use crate::api::names::project_of;
use crate::api::{Code, Result, Status};
use crate::sim::View;
use crate::sim::catalog::catalog;

// A role lists patterns of permissions, and other roles that it includes.
catalog!(ROLES: BTreeMap<String, Vec<String>> = "../../catalog/roles.json");

/// Who may do what, apart from the policies on resources.
#[derive(Clone, Default)]
pub struct Access {
    pub enforced: bool,
    pub custom_roles: BTreeMap<String, Vec<String>>,
    pub bindings: Vec<ProjectBinding>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProjectBinding {
    /// Every project, if absent.
    project: Option<String>,
    role: String,
    members: Vec<String>,
}

impl Access {
    /// A misspelt role would quietly grant nothing.
    pub fn check(&self, binding: &ProjectBinding) -> Result<()> {
        check_binding(&binding.role, &binding.members)?;
        if ROLES.contains_key(&binding.role) || self.custom_roles.contains_key(&binding.role) {
            return Ok(());
        }
        let known: Vec<_> =
            ROLES.keys().chain(self.custom_roles.keys()).map(String::as_str).collect();
        Err(Status::invalid(format!(
            "Field 'role' is '{}', but must be one of {}.",
            binding.role,
            known.join(", ")
        )))
    }

    fn grants(&self, role: &str, permission: &str) -> bool {
        let predefined = ROLES.get(role).into_iter().flatten();
        let mut entries = predefined.chain(self.custom_roles.get(role).into_iter().flatten());
        entries.any(|entry| {
            if ROLES.contains_key(role) && entry.starts_with("roles/") {
                self.grants(entry, permission)
            } else {
                wildcard_match(entry, permission)
            }
        })
    }
}

pub(super) fn check_binding(role: &str, members: &[String]) -> Result<()> {
    if !role.starts_with("roles/") && !role.contains("/roles/") {
        return Err(Status::invalid(format!(
            "The role name must be in the form \"roles/{{role}}\" or \"projects/{{project_id}}/roles/{{role}}\", not '{role}'."
        )));
    }
    match members.iter().find(|member| {
        !member.contains(':') && !matches!(member.as_str(), "allUsers" | "allAuthenticatedUsers")
    }) {
        Some(member) => Err(Status::invalid(format!(
            "The member {member} is of an unknown type. Please set a valid type prefix for the member."
        ))),
        None => Ok(()),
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
