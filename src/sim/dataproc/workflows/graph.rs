use std::collections::BTreeMap;

use crate::api::v1::OrderedJob;
use crate::api::{Result, Status};

/// For each step, the positions of the steps that wait for it. Refuses anything but a DAG.
pub fn dependants(jobs: &[OrderedJob]) -> Result<Vec<Vec<usize>>> {
    let mut positions = BTreeMap::new();
    for (position, job) in jobs.iter().enumerate() {
        if positions.insert(&job.step_id, position).is_some() {
            return Err(Status::invalid(format!(
                "Step ID '{}' is used more than once.",
                job.step_id
            )));
        }
    }
    let mut dependants = vec![Vec::new(); jobs.len()];
    for (position, job) in jobs.iter().enumerate() {
        for id in &job.prerequisite_step_ids {
            let unknown = || {
                Status::invalid(format!(
                    "Step '{}' has the unknown prerequisite '{id}'.",
                    job.step_id
                ))
            };
            dependants[*positions.get(id).ok_or_else(unknown)?].push(position);
        }
    }

    let mut blockers: Vec<_> = jobs.iter().map(|job| job.prerequisite_step_ids.len()).collect();
    let mut ready: Vec<_> = (0..jobs.len()).filter(|step| blockers[*step] == 0).collect();
    while let Some(step) = ready.pop() {
        for &next in &dependants[step] {
            blockers[next] -= 1;
            ready.extend((blockers[next] == 0).then_some(next));
        }
    }
    let stuck: Vec<_> = jobs
        .iter()
        .zip(blockers)
        .filter(|(_, left)| *left > 0)
        .map(|(job, _)| &*job.step_id)
        .take(10)
        .collect();
    if stuck.is_empty() {
        return Ok(dependants);
    }
    Err(Status::invalid(format!(
        "The prerequisites form a cycle, so these steps could never start: {}.",
        stuck.join(", ")
    )))
}
