//! A workflow's steps as a graph, with each step to the right of those it waits for.

use std::collections::BTreeMap;

use maud::{Html, html};

use super::layout::Page;
use super::widgets::{card, clipped, facts, form, json_link, stamp, state, table, tone};
use super::{Context, lists};
use crate::api::Result;
use crate::api::names::{JobName, Location, OperationName};
use crate::api::v1::{WorkflowMetadata, WorkflowNode};
use crate::sim::dataproc::operation_methods;

const MAX_STEPS: usize = 100;

/// Any other operation is shown as JSON.
pub fn page(context: &Context, name: &str) -> Result<Page> {
    let row = context.view.operations.get(&OperationName::parse(name)?)?;
    let operation = operation_methods::present(context.view, row);
    let Some(metadata) =
        operation.metadata.as_ref().and_then(|it| it.to_msg::<WorkflowMetadata>().ok())
    else {
        return lists::json(context.view, name);
    };
    let all = metadata.graph.as_ref().map_or(&[][..], |graph| &graph.nodes);
    let steps = &all[..all.len().min(MAX_STEPS)];
    let failures = steps
        .iter()
        .filter(|it| !it.error.is_empty())
        .map(|it| html! { td { (it.step_id) } td.text { (clipped(&it.error)) } });
    let body = html! {
        section #overview data-live {
            (facts([
                ("Template", html! { (metadata.template) }),
                ("Cluster", html! { (metadata.cluster_name) }),
                ("Started", stamp(metadata.start_time)),
                ("Ended", stamp(metadata.end_time)),
                ("Error", clipped(row.error().unwrap_or_default())),
            ]))
        }
        (card("Steps", html! {
            (graph(steps, row.name.location()))
            @if all.len() > steps.len() { p.quiet { "These are the first " (steps.len()) " of " (all.len()) " steps." } }
        }))
        (card("Failures", table(&["Step", "Error"], failures, html! { "No step has failed." })))
    };
    Ok(Page::new(row.name.id(), "workflows", body).with_summary(html! {
        (state(lists::operation_state(row)))
        @if !operation.done { (form(name, "cancel", "Cancel", html! {})) }
        (json_link(name))
    }))
}

/// The top left corner of each step's box.
fn lay_out(steps: &[WorkflowNode]) -> BTreeMap<&str, (usize, usize)> {
    let mut columns: BTreeMap<&str, usize> =
        steps.iter().map(|step| (step.step_id.as_str(), 0)).collect();
    // No path is longer than the number of steps, so that many passes settle every column.
    for step in steps.iter().cycle().take(steps.len() * steps.len()) {
        let after =
            step.prerequisite_step_ids.iter().filter_map(|id| columns.get(id.as_str())).max();
        columns.insert(&step.step_id, after.map_or(0, |column| column + 1));
    }
    let mut heights = vec![0; steps.len()];
    let place = |(id, column): (_, usize)| {
        heights[column] += 1;
        (id, (2 + column * 230, 2 + (heights[column] - 1) * 72))
    };
    columns.into_iter().map(place).collect()
}

fn graph(steps: &[WorkflowNode], location: Location) -> Html {
    let places = lay_out(steps);
    let (width, height) = places
        .values()
        .fold((0, 0), |(width, height), (x, y)| (width.max(x + 184), height.max(y + 56)));
    html! {
        div.scroll { svg.graph width=(width) height=(height) {
            @for step in steps {
                @let ((x, y), name) = (places[step.step_id.as_str()], step.state().as_str_name());
                @for (left, top) in step.prerequisite_step_ids.iter().filter_map(|id| places.get(id.as_str())) {
                    path d=(format!("M{},{} C{},{1} {2},{} {x},{3}", left + 180, top + 26, x - 25, y + 26)) {}
                }
                a.(tone(name).0) href=[(!step.job_id.is_empty()).then(|| format!("/console/{}", JobName::at(location, &step.job_id)))] {
                    title { (step.step_id) }
                    rect x=(x) y=(y) width="180" height="52" rx="8" {}
                    text.name x=(x + 12) y=(y + 22) { (step.step_id[..step.step_id.floor_char_boundary(20)]) }
                    text x=(x + 12) y=(y + 41) { (tone(name).1) " " (name) }
                }
            }
        } }
    }
}
