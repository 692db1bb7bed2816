//! Initialization actions: not run, but reported for each node where Google puts their output.

use super::ClusterRow;
use super::pools::Pool;
use crate::api::{Result, Status};
use crate::sim::Txn;
use crate::sim::platform::storage::{self, Content};

/// With `fail`, the first action fails on the first master and nothing else runs.
pub(super) fn run_everywhere(txn: &mut Txn, row: &ClusterRow, fail: bool) -> Result<()> {
    if fail {
        let first = row.config().initialization_actions.first();
        let action = first
            .map_or("gs://dataproc-emulator/scripted-failure.sh", |action| &action.executable_file);
        let master =
            row.config().nodes_of(&Pool::Master).first().map_or(row.name.id(), String::as_str);
        let output = report(txn, row, &Pool::Master, master, 0, action, 1);
        return Err(Status::invalid(format!(
            "Initialization action failed. Failed action '{action}', see output in: {output}"
        )));
    }
    for (pool, group) in row.config().groups() {
        run(txn, row, &pool, &group.instance_names);
    }
    Ok(())
}

pub(super) fn run(txn: &mut Txn, row: &ClusterRow, pool: &Pool, nodes: &[String]) {
    for (index, action) in row.config().initialization_actions.iter().enumerate() {
        for node in nodes {
            report(txn, row, pool, node, index, &action.executable_file, 0);
        }
    }
}

/// Returns the URI of the output.
fn report(
    txn: &mut Txn,
    row: &ClusterRow,
    pool: &Pool,
    node: &str,
    index: usize,
    action: &str,
    exit_code: u8,
) -> String {
    let uri = format!("{}{node}/dataproc-initialization-script-{index}_output", row.folder());
    let text = format!(
        "[dataproc-emulator] Simulated: initialization action {action} was not run.\n\
         [dataproc-emulator] Node {node}, ROLE={}. Exit code {exit_code}.\n",
        pool.role()
    );
    storage::write_content(txn, &uri, Content::Text(text.into()));
    uri
}
