use maud::{Html, html};

use super::layout::Page;
use super::widgets::{
    PAGE_SIZE, card, clipped, facts, json_link, labels, link, run_controls, state, timeline,
};
use super::{Context, buckets, wait};
use crate::sim::Row;
use crate::sim::dataproc::jobs::JobRow;
use crate::sim::platform::program::Program;
use crate::sim::platform::storage::{Content, Output};

const TAIL: usize = 8 * 1024;

/// The job's state, or QUEUED while its driver waits.
pub fn phase(row: &JobRow) -> &'static str {
    if row.status().is_queued { "QUEUED" } else { row.state().as_str_name() }
}

pub fn link_to(row: &JobRow) -> Html {
    if row.is_external {
        html! { (row.name.id()) }
    } else {
        link(row.key(), row.name.id())
    }
}

pub fn page(context: &Context, row: &JobRow) -> Page {
    let statuses = row.statuses[row.statuses.len().saturating_sub(PAGE_SIZE + 1)..].iter();
    let spec = row.spec();
    let logs = format!(
        "projects/{}/logs?filter=resource.labels.job_id={}",
        context.project,
        row.name.id()
    );
    let body = html! {
        section #overview data-live {
            (facts([
                ("Cluster", link(row.cluster().key(), row.cluster().id())),
                ("Driver node", html! { @if let Some(node) = &row.driver_node { code { (node) } } }),
                ("Program", program(&spec.program())),
                ("Labels", labels(&spec.labels)),
            ]))
        }
        (timeline(statuses.map(|it| (it.state.as_str_name(), it.since.stamp(), it.details.as_deref().unwrap_or_default()))))
        (output(context, &row.output_uri()))
    };
    Page::new(row.name.id(), "jobs", body).with_summary(html! {
        (state(phase(row)))
        @if row.is_active() { (run_controls(row.key(), phase(row) == "RUNNING")) }
        (link(&logs, "Logs"))
        (json_link(row.key()))
    })
}

pub fn program(program: &Program) -> Html {
    html! { code { (program.short_main()) @for argument in program.args.iter().take(PAGE_SIZE) { " " (clipped(argument)) } } }
}

/// The end of a driver's output.
pub fn output(context: &Context, base: &str) -> Html {
    let engine = &context.server.engine;
    let parts = wait(engine.files(context.project))
        .map(|files| files.under(&Output::stem(base)).collect::<Vec<_>>())
        .unwrap_or_default();
    let last = parts.iter().enumerate().rfind(|(_, part)| part.content.size() > 0);
    let (number, text) = match last.map(|(number, part)| (number, &part.content)) {
        Some((number, Content::Text(text))) => (number, text.end(TAIL + 4)),
        other => (other.map_or(0, |(number, _)| number + 1), String::new()),
    };
    let start = text.ceil_char_boundary(text.len().saturating_sub(TAIL));
    let folder = base.trim_end_matches(|c| c != '/');
    card(
        "Driver output",
        html! {
            @if start > 0 || number > 0 { p.quiet { "This is its end. " (buckets::link_to(context.project, folder, "All of it is in Cloud Storage.")) } }
            @if text.is_empty() && number == 0 { div.empty { "The driver has not started." } } @else { pre.output { (text[start..]) } }
        },
    )
}
