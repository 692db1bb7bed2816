//! The IAM methods of Dataproc's resources.

use std::sync::Arc;

use crate::api::iam::{
    GetIamPolicyRequest, Policy, SetIamPolicyRequest, TestIamPermissionsRequest,
    TestIamPermissionsResponse,
};
use crate::api::names::{ClusterName, JobName, OperationName, PolicyName, TemplateName};
use crate::api::{CachedMessage, Code, Result, Status, Violations};
use crate::sim::platform::checks;
use crate::sim::platform::iam::{IamRow, require};
use crate::sim::settings::check_binding;
use crate::sim::{Row, Txn, View, World};

/// `ACAB` in base 64, which Google gives for a policy that was never set.
const UNSET_ETAG: [u8; 3] = [0x00, 0x20, 0x01];

pub fn get_iam_policy(view: &View, request: GetIamPolicyRequest) -> Result<CachedMessage<Policy>> {
    let key = existing(view, &request.resource, "getIamPolicy")?;
    Ok(policy_of(view, &key))
}

pub fn set_iam_policy(
    txn: &mut Txn,
    request: SetIamPolicyRequest,
) -> Result<CachedMessage<Policy>> {
    let key = existing(&txn.view(), &request.resource, "setIamPolicy")?;
    let mut policy = checks::required("policy", request.policy)?;
    if !policy.etag.is_empty() && policy.etag != policy_of(txn, &key).etag {
        return Err(Code::Aborted.with(
            "There were concurrent policy changes. Please retry the whole read-modify-write with exponential backoff.",
        ));
    }
    let mut violations = Violations::default();
    for binding in &policy.bindings {
        violations.note(check_binding(&binding.role, &binding.members));
    }
    violations.finish()?;
    policy.bindings.retain(|binding| !binding.members.is_empty());
    policy.version =
        if policy.bindings.iter().any(|binding| binding.condition.is_some()) { 3 } else { 1 };
    policy.etag = (txn.serial() | 7 << 56).to_be_bytes().into();
    let policy = CachedMessage::from(policy);
    txn.put(IamRow { key, policy: policy.clone() });
    Ok(policy)
}

/// As on Google, a resource that does not exist gives no permissions and no error.
pub fn test_iam_permissions(
    view: &View,
    request: TestIamPermissionsRequest,
) -> Result<CachedMessage<TestIamPermissionsResponse>> {
    let TestIamPermissionsRequest { resource, mut permissions } = request;
    if let Some(pattern) = permissions.iter().find(|permission| permission.contains('*')) {
        return Err(Status::invalid(format!(
            "Permission '{pattern}' has a wildcard, which is not allowed."
        )));
    }
    let exists = find(view, &resource)?.is_ok();
    permissions.retain(|permission| exists && require(view, permission, &resource).is_ok());
    Ok(TestIamPermissionsResponse { permissions }.into())
}

fn policy_of(world: &World, key: &str) -> CachedMessage<Policy> {
    let unset = || Policy { etag: UNSET_ETAG.into(), ..Default::default() }.into();
    world.iam_policies.find(key).map_or_else(unset, |row| row.policy.clone())
}

/// The key of a resource on which the caller may use `verb`.
fn existing(view: &View, resource: &str, verb: &str) -> Result<Arc<str>> {
    require(view, &format!("dataproc.{}.{verb}", collection(resource)), resource)?;
    find(view, resource)?
}

/// The outer error is a bad name, and the inner one a missing resource.
fn find(world: &World, resource: &str) -> Result<Result<Arc<str>>> {
    macro_rules! key {
        ($table:ident, $name:ident) => {
            world.$table.get(&$name::parse(resource)?).map(|row| row.key().clone())
        };
    }
    Ok(match collection(resource) {
        "clusters" => key!(clusters, ClusterName),
        "jobs" => key!(jobs, JobName),
        "operations" => key!(operations, OperationName),
        "autoscalingPolicies" => key!(policies, PolicyName),
        "workflowTemplates" => key!(templates, TemplateName),
        _ => {
            return Err(Status::invalid(format!(
                "Resource '{resource}' is not of a kind that has an IAM policy."
            )));
        }
    })
}

fn collection(resource: &str) -> &str {
    resource.split('/').nth(4).unwrap_or_default()
}
