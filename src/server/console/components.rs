//! The pages behind a cluster's gateway links, other than Spark's.

use axum::response::Response;
use maud::{Html, html};
use serde_json::Value;

use super::buckets::object_cells;
use super::layout::Page;
use super::wait;
use super::widgets::{bytes, card, facts, link, state, table, time};
use crate::api::Time;
use crate::engine::Engine;
use crate::server::gateway::yarn;
use crate::sim::dataproc::clusters::archives::{Archive, FLINK, MAPREDUCE, YARN_LOGS};
use crate::sim::dataproc::clusters::{ClusterRow, metrics};
use crate::sim::dataproc::history::TimelineRow;
use crate::sim::{Row, View};

const MAX_ROWS: usize = 100;

pub fn component_page(
    engine: &Engine,
    view: &View,
    row: &ClusterRow,
    path: &[&str],
) -> Option<Response> {
    let files = |title, archive: Archive| {
        let objects = wait(engine.newest_in(archive.read_by(row), MAX_ROWS));
        let rows = objects.iter().map(object_cells);
        card(
            title,
            table(
                &["File", "Size", "Written"],
                rows,
                html! { "Its directories hold nothing yet." },
            ),
        )
    };
    let (title, body) = match path {
        ["yarn"] | ["yarn", "cluster", ..] => {
            ("YARN", html! { (scheduler(view, row)) (applications(view, row)) })
        }
        ["jobhistory"] => (
            "MapReduce history",
            html! { (files("Jobs", MAPREDUCE)) (files("Aggregated YARN logs", YARN_LOGS)) },
        ),
        ["hdfs", ..] => ("HDFS", name_node(view, row)),
        ["flinkhistory"] => ("Flink history", files("Jobs", FLINK)),
        ["apphistory"] | ["apphistory", "tez-ui"] => ("Application timeline", timeline(view, row)),
        _ => return None,
    };
    Some(
        Page::new(title, "clusters", body)
            .with_summary(link(row.key(), row.name.id()))
            .respond(row.name.location().project, Some(view)),
    )
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn scheduler(view: &View, row: &ClusterRow) -> Html {
    let rows = yarn::queues(row, view.index.schedulers.of(&row.name)).map(|(name, _, it)| html! {
        td { (name) } td { (it.allocated().containers) } td { (it.pending().containers) } td { (it.available()) } td { (it.capacity()) }
    });
    card(
        "Scheduler",
        table(&["Queue", "Containers", "Pending", "Available", "Capacity"], rows, html! {}),
    )
}

fn applications(view: &View, row: &ClusterRow) -> Html {
    let rows = yarn::applications(view, row, MAX_ROWS).into_iter().map(|it| {
        html! {
            td { (text(&it["id"])) }
            td.text { (text(&it["name"])) }
            td { (state(text(&it["state"]))) }
            td { (time(Time::from_micros(it["startedTime"].as_i64().unwrap_or(0) * 1000))) }
            td { (it["runningContainers"]) }
            td { (it["allocatedMB"]) " MB" }
        }
    });
    card(
        "Applications",
        table(
            &["Application", "Name", "State", "Started", "Containers", "Memory"],
            rows,
            html! { "No application has run yet." },
        ),
    )
}

fn name_node(view: &View, row: &ClusterRow) -> Html {
    let metrics = metrics::hdfs_metrics(row, view.index.schedulers.of(&row.name));
    let count = |name: &str| html! { (metrics[&format!("dfs-{name}")]) };
    let size =
        |name: &str| html! { (bytes(metrics[&format!("dfs-capacity-{name}")].unsigned_abs())) };
    let figures = facts([
        ("Live nodes", count("nodes-running")),
        ("Decommissioning", count("nodes-decommissioning")),
        ("Replication", count("blocks-default-replication-factor")),
        ("Capacity", size("total")),
        ("Remaining", size("remaining")),
    ]);
    card(
        "NameNode",
        html! { (figures) p.quiet { "Simulated: the sizes follow the workers' disks, and no file is stored." } },
    )
}

fn timeline(view: &View, row: &ClusterRow) -> Html {
    let rows = TimelineRow::seen_by(view, row).take(MAX_ROWS).map(|it| html! {
        td { (link(it.job.key(), it.job.id())) } td { (it.kind) } td { (it.cluster) } td { (state(&it.state)) } td { (time(it.submitted)) }
    });
    let empty = html! { "Hive and Pig jobs show here when their cluster and this one name the same Bigtable instance." };
    card("Jobs", table(&["Job", "Type", "Cluster", "State", "Submitted"], rows, empty))
}
