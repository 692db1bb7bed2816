//! The pieces that pages share.

use chrono::DateTime;
use maud::{Html, html};
use prost_types::Timestamp;

use crate::api::names::project_of;
use crate::api::{StringMap, Time};

pub const PAGE_SIZE: usize = 25;

pub fn link(name: &str, text: &str) -> Html {
    html! { a href={ "/console/" (name) } { (text) } }
}

pub fn json_link(name: &str) -> Html {
    link(&format!("{name}?view=json"), "JSON")
}

/// The class that colours a state, and a sign that says the same without colour.
pub fn tone(state: &str) -> (&'static str, &'static str) {
    match state {
        "DONE" | "SUCCEEDED" | "COMPLETE" | "COMPLETED" | "FINISHED" | "OK" => ("good", "✓"),
        "RUNNING" | "ACTIVE" => ("busy", "▶"),
        "ERROR" | "FAILED" | "ATTEMPT_FAILURE" | "ERROR_DUE_TO_UPDATE" | "LOST" => ("bad", "✕"),
        "CANCELLED" | "STOPPED" | "TERMINATED" | "KILLED" | "SKIPPED" => ("idle", "■"),
        "INFO" | "NOTICE" | "DEBUG" => ("idle", "·"),
        "WARNING" => ("wait", "!"),
        _ => ("wait", "…"),
    }
}

pub fn state(state: &str) -> Html {
    let (class, sign) = tone(state);
    html! { span.state.(class) { span aria-hidden="true" { (sign) } " " (state) } }
}

pub fn time(time: Time) -> Html {
    html! { time title=(time) { (DateTime::from(time).format("%F %T")) } }
}

pub fn stamp(stamp: Option<Timestamp>) -> Html {
    html! { @if let Some(stamp) = stamp { (time(stamp.into())) } }
}

pub fn bytes(count: u64) -> String {
    let scale = (count.max(1).ilog2() / 10).min(4);
    let unit = ["B", "KiB", "MiB", "GiB", "TiB"][scale as usize];
    format!("{:.*} {unit}", usize::from(scale > 0), count as f64 / 1024f64.powi(scale as i32))
}

/// The start of a text of any length.
pub fn clipped(text: &str) -> Html {
    let end = text.floor_char_boundary(2000);
    html! { (text[..end]) @if end < text.len() { "…" } }
}

pub fn labels(labels: &StringMap) -> Html {
    html! {
        @for (key, value) in labels.iter().filter(|(key, _)| !key.starts_with("goog-")) { code.tag { (key) "=" (value) } " " }
    }
}

/// Each of `rows` is a row's cells.
pub fn table(columns: &[&str], rows: impl Iterator<Item = Html>, empty: Html) -> Html {
    let mut rows = rows.peekable();
    html! {
        @if rows.peek().is_none() { div.empty { (empty) } } @else {
            div.scroll { table {
                thead { tr { @for column in columns { th scope="col" { (column) } } } }
                tbody { @for row in rows { tr { (row) } } }
            } }
        }
    }
}

pub fn facts<const N: usize>(facts: [(&str, Html); N]) -> Html {
    html! { dl { @for (term, value) in facts.iter().filter(|(_, value)| !value.clone().into_string().is_empty()) { div { dt { (term) } dd { (value) } } } } }
}

/// A section that keeps itself up to date.
pub fn card(title: &str, body: Html) -> Html {
    html! { section id=(title.to_lowercase().replace(' ', "-")) data-live { h2 { (title) } (body) } }
}

/// A form that has the server perform `action` on the resource or project `name`.
pub fn form(name: &str, action: &str, button: &str, fields: Html) -> Html {
    html! {
        form.row method="post" action={ "/console/projects/" (project_of(name)) } {
            input type="hidden" name="name" value=(name);
            (fields)
            button name="action" value=(action) { (button) }
        }
    }
}

pub fn field(label: &str, name: &str, value: &str, hint: &str) -> Html {
    html! { label { (label) input name=(name) value=(value) placeholder=(hint); } }
}

/// For a job or a batch that has not ended.
pub fn run_controls(name: &str, can_finish: bool) -> Html {
    html! {
        @if can_finish { (form(name, "finish", "Finish", html! {})) (form(name, "fail", "Fail", html! {})) }
        (form(name, "cancel", "Cancel", html! {}))
    }
}

pub fn timeline<'a>(steps: impl Iterator<Item = (&'a str, Option<Timestamp>, &'a str)>) -> Html {
    let rows = steps.map(|(name, since, note)| html! { td { (state(name)) } td { (stamp(since)) } td.text { (clipped(note)) } });
    card("Timeline", table(&["State", "Since", "Details"], rows, html! {}))
}
