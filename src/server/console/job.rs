use maud::{Markup, html};

use super::layout::Page;
use super::widgets::{
    PAGE_SIZE, card, clipped, facts, json_link, labels, link, run_controls, state, timeline,
};
use super::{Context, buckets};
use crate::api::v1::job_status::Substate;
use crate::sim::dataproc::jobs::JobRow;
use crate::sim::platform::output::Output;
use crate::sim::platform::program::Program;
use crate::sim::platform::storage::Content;
use crate::sim::{Row, World};

const TAIL: usize = 8 * 1024;

/// The job's state, or QUEUED while its driver waits.
pub fn phase(row: &JobRow) -> &'static str {
    match &row.job.status {
        Some(status) if status.substate() == Substate::Queued => "QUEUED",
        _ => row.state().as_str_name(),
    }
}

pub fn link_to(row: &JobRow) -> Markup {
    if row.is_external() {
        html! { (row.name.id()) }
    } else {
        link(row.key(), row.name.id())
    }
}

pub fn page(context: &Context, row: &JobRow) -> Page {
    let earlier = &row.job.status_history;
    let statuses = earlier[earlier.len().saturating_sub(PAGE_SIZE)..].iter().chain(&row.job.status);
    let logs = format!(
        "projects/{}/logs?filter=resource.labels.job_id={}",
        context.project,
        row.name.id()
    );
    let body = html! {
        section #overview data-live {
            (facts([
                ("Cluster", link(row.cluster.key(), row.cluster.id())),
                ("Driver node", html! { @if let Some(node) = &row.driver_node { code { (node) } } }),
                ("Program", program(&row.program())),
                ("Labels", labels(&row.job.labels)),
            ]))
        }
        (timeline(statuses.map(|it| (it.state().as_str_name(), it.state_start_time, it.details.as_str()))))
        (output(context.view, &row.output()))
    };
    Page::new(row.name.id(), "jobs", body).with_summary(html! {
        (state(phase(row)))
        @if row.is_active() { (run_controls(row.key(), phase(row) == "RUNNING")) }
        (link(&logs, "Logs"))
        (json_link(row.key()))
    })
}

pub fn program(program: &Program) -> Markup {
    html! { code { (program.short_main()) @for argument in program.args.iter().take(PAGE_SIZE) { " " (clipped(argument)) } } }
}

/// The end of a driver's output.
pub fn output(world: &World, output: &Output) -> Markup {
    let open = output.open_part(world);
    let mut parts = [open, open.saturating_sub(1)].into_iter();
    let (number, text) = parts
        .find_map(|number| match &world.object_at(&output.part(number))?.content {
            Content::Text(text) if !text.is_empty() => Some((number, &**text)),
            _ => None,
        })
        .unwrap_or((open, ""));
    let start = text.ceil_char_boundary(text.len().saturating_sub(TAIL));
    let folder = output.base.trim_end_matches(|c| c != '/');
    card(
        "Driver output",
        html! {
            @if start > 0 || number > 0 { p.quiet { "This is its end. " (buckets::link_to(world, folder, "All of it is in Cloud Storage.")) } }
            @if text.is_empty() && number == 0 { div.empty { "The driver has not started." } } @else { pre.output { (text[start..]) } }
        },
    )
}
