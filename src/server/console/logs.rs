//! The log explorer and the request log.

use maud::{Html, html};

use super::layout::Page;
use super::widgets::{PAGE_SIZE, clipped, field, link, state, table, time};
use super::{Context, first_steps, lists};
use crate::api::Result;
use crate::api::names::last_segment;
use crate::api::paging::Pager;
use crate::server::requests::Reach;
use crate::sim::platform::logs::{Entry, Query};
use crate::sim::platform::retention;

const LARGE_REQUEST: usize = 64 * 1024;

pub fn explorer(context: &Context) -> Page {
    let filter = context.parameter("filter");
    let dropped = retention::dropped(context.view, retention::LOG_ENTRIES);
    Page::new(
        "Logs",
        "logs",
        html! {
            form.row.search { (field("Query", "filter", filter, "severity>=WARNING resource.labels.cluster_name=demo")) button { "Run" } }
            @if dropped > 0 { p.quiet { "The oldest " (dropped) " entries have rolled over." } }
            (entries(context, filter))
        },
    )
}

/// Newest first.
pub fn entries(context: &Context, filter: &str) -> Html {
    let found = || -> Result<Html> {
        let (query, pager) =
            (Query::new(filter)?, Pager::new(0, PAGE_SIZE, context.parameter("page"), &[])?);
        let (entries, token) =
            pager.take(query.run(context.view, true, pager.last_key()?), Entry::place);
        let rows = entries.iter().map(|entry| {
            html! {
                @let name = &entry.chunk.source.name;
                td { (time(entry.chunk.time)) }
                td { (state(entry.line().severity.as_str_name())) }
                td.text {
                    code { (clipped(&entry.message())) }
                    p.quiet { (entry.line().log.id()) " · " (link(name, last_segment(name))) }
                }
            }
        });
        let table = table(&["Time", "Severity", "Message"], rows, html! { "No entry matches." });
        Ok(html! { (table) (lists::next_page(context, &token)) })
    };
    html! { section #entries data-live { (found().unwrap_or_else(|status| html! { p.notice role="alert" { (status.message) } })) } }
}

pub fn requests(context: &Context) -> Page {
    let (wanted, only_errors) =
        (context.parameter("method"), !context.parameter("errors").is_empty());
    let first: usize = context.parameter("page").parse().unwrap_or(0);
    let calls = context.server.requests.newest(
        context.project,
        Reach::Methods,
        first,
        PAGE_SIZE + 1,
        |call| call.name().contains(wanted) && (call.error.is_some() || !only_errors),
    );
    let rows = calls.iter().take(PAGE_SIZE).map(|call| html! {
        td { (time(call.time)) }
        td { (call.name()) span.quiet { " " (format!("{:?}", call.transport).to_uppercase()) } }
        td { (state(if call.error.is_some() { "ERROR" } else { "OK" })) }
        td.text {
            @if let Some(error) = &call.error { p { strong { (format!("{:?}: ", error.code)) } (clipped(&error.message)) } }
            @for warning in &call.warnings { p { strong { "Warning: " } (clipped(warning)) } }
            details { summary { "Request" } @if call.size() > LARGE_REQUEST { "It is large: see " code { "dataproc-emulator requests" } "." }
                @else { pre { (clipped(&format!("{:#}", call.request()))) } } }
        }
    });
    Page::new(
        "Requests",
        "requests",
        html! {
            form.row.search {
                (field("Method", "method", wanted, "SubmitJob"))
                label.check { input type="checkbox" name="errors" checked[only_errors]; "Errors only" }
                button { "Apply" }
            }
            section #list data-live {
                (table(&["Time", "Method", "Result", "Details"], rows, first_steps(context.view.caller, "dataproc clusters list")))
                @if calls.len() > PAGE_SIZE { (lists::next_page(context, &(first + PAGE_SIZE).to_string())) }
            }
        },
    )
}
