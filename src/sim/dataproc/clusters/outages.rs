//! Nodes that fail. A node that is down keeps its name and offers nothing until it returns.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::NodesGoing;
use super::pools::Pool;
use crate::api::names::ClusterName;
use crate::api::{Result, Status};
use crate::sim::Txn;
use crate::sim::platform::script::Span;
use crate::sim::settings::Step;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Outage {
    /// By default the busiest node that can be hit in that way.
    pub node: Option<String>,
    /// By default a preempted node is recreated, and a lost one stays down until it is repaired.
    pub duration: Option<Span>,
}

/// Returns the name of the node.
pub fn take_down(
    txn: &mut Txn,
    name: &ClusterName,
    outage: Outage,
    is_preemption: bool,
) -> Result<String> {
    let mut row = txn.clusters.get(name)?.clone();
    if !row.is_up() {
        return Err(row.wrong_state("take down a node of"));
    }
    let is_named = outage.node.is_some();
    let groups = row.config().groups().filter(|(pool, group)| {
        if is_preemption { group.is_preemptible } else { is_named || *pool != Pool::Master }
    });
    let nodes = groups
        .flat_map(|(_, group)| &group.instance_names)
        .filter(|node| !row.down.contains_key(*node));
    let yarn = txn.index.schedulers.of(name);
    let busiest = nodes
        .filter(|node| outage.node.as_ref().is_none_or(|wanted| wanted == *node))
        .max_by_key(|node| yarn.containers_on(node));
    let node = busiest.cloned().ok_or_else(|| {
        let (kind, named) = (
            if is_preemption { "preemptible " } else { "" },
            outage.node.map(|it| format!(" named '{it}'")),
        );
        Status::invalid(format!(
            "Cluster '{}' has no running {kind}node{}.",
            name.id(),
            named.unwrap_or_default()
        ))
    })?;

    let fate = if is_preemption { "was preempted" } else { "was lost" };
    txn.emit(NodesGoing { cluster: name, nodes: &BTreeSet::from([node.clone()]), fate });
    let returns = match outage.duration {
        Some(span) => span.end(txn.now()),
        None => is_preemption.then(|| txn.after(Step::CHANGE_NODES)),
    };
    row.down.insert(node.clone(), returns);
    txn.put(row);
    Ok(node)
}
