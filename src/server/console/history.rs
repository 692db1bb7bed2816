//! The pages of the Spark history server.

use axum::response::Response;
use maud::{Html, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::charts::{Scale, bars};
use super::layout::Page;
use super::widgets::{bytes, card, clipped, facts, field, link, state, table, time};
use crate::api::Time;
use crate::api::names::{last_segment, project_of};
use crate::sim::dataproc::spark::{Application, Progress, Totals};

pub const MAX_ROWS: usize = 100;

fn when(millis: i64) -> Html {
    time(Time::from_micros(millis.saturating_mul(1000)))
}

fn lasted(started: i64, ended: Option<i64>) -> String {
    ended.map_or(String::new(), |end| {
        format!("{:.1} s", end.saturating_sub(started) as f64 / 1000.0)
    })
}

fn progress(progress: Progress) -> Html {
    state(&format!("{progress:?}").to_uppercase())
}

fn status(application: &Application) -> Html {
    html! {
        (progress(if application.ended.is_some() { Progress::Complete } else { Progress::Active }))
        @if application.is_simulated { " " span.tag { "simulated" } }
    }
}

pub fn applications<'a>(
    owner: &str,
    found: impl Iterator<Item = &'a Application>,
    search: &str,
    has_spark: bool,
) -> Response {
    let rows = found.take(MAX_ROWS).map(|it| html! {
        td { a href={ "/gateway/" (owner) "/sparkhistory/history/" (utf8_percent_encode(&it.id, NON_ALPHANUMERIC)) } { (clipped(&it.id)) } }
        td.text { (clipped(&it.name)) }
        td { (status(it)) }
        td { (when(it.started)) }
        td { (lasted(it.started, it.ended)) }
    });
    let body = html! {
        form.row.search { (field("Name", "name", search, "jobs/nightly")) button { "Search" } }
        section #list data-live {
            (table(&["Application", "Name", "State", "Started", "Duration"], rows, html! { "No event log matches. One appears when its application ends." }))
        }
    };
    let summary = html! {
        (link(owner, last_segment(owner)))
        @if has_spark && owner.contains("/clusters/") { a href={ "/gateway/" (owner) "/spark-ui/" } { "Spark's own history server" } }
    };
    Page::new("Spark history", "", body).with_summary(summary).respond(project_of(owner), None)
}

pub fn application(owner: &str, it: &Application) -> Response {
    let jobs = it.jobs.iter().rev().take(MAX_ROWS).map(|(id, job)| html! {
        td { (id) } td { (progress(job.progress)) } td { (when(job.started)) } td { (lasted(job.started, job.ended)) } td { (job.stages.len()) }
    });
    let work = |totals: Totals| {
        html! {
            td { (totals.tasks) } td { (totals.run_ms) " ms" } td { (bytes(totals.input_bytes)) } td { (bytes(totals.shuffle_write_bytes)) }
        }
    };
    let stages = it.stages.iter().rev().take(MAX_ROWS).map(|(id, stage)| html! {
        td { (id) } td.text { (clipped(&stage.name)) } td { (progress(stage.progress)) } (work(stage.totals))
    });
    let executors = it.executors.iter().take(MAX_ROWS).map(
        |(id, executor)| html! { td { (id) } td { (executor.cores) } (work(executor.totals)) },
    );
    let none = || html! { @if it.is_simulated { "None: the application was simulated." } @else { "None." } };
    let body = html! {
        @if let Some(caveat) = it.caveat() { p.notice { (caveat) } }
        section { (facts([("Name", clipped(&it.name)), ("User", clipped(&it.user)), ("Started", when(it.started)), ("Duration", html! { (lasted(it.started, it.ended)) })])) }
        (card("Jobs", table(&["Job", "State", "Submitted", "Duration", "Stages"], jobs, none())))
        (card("Stages", table(&["Stage", "Name", "State", "Tasks", "Run time", "Input", "Shuffle write"], stages, none())))
        (card("Executors", table(&["Executor", "Cores", "Tasks", "Run time", "Input", "Shuffle write"], executors, none())))
        @if !it.executors.is_empty() { (card("Metrics", metrics(it))) }
    };
    let base = format!("/gateway/{owner}/sparkhistory");
    let summary = html! {
        (status(it))
        a href={ (base) "/" } { "All applications" }
        a href={ (base) "/api/v1/applications/" (utf8_percent_encode(&it.id, NON_ALPHANUMERIC)) "/logs" } { "Event log" }
    };
    Page::new(&it.id, "", body).with_summary(summary).respond(project_of(owner), None)
}

/// The charts of Google's batch page. VM memory has no source here, so it has no chart.
pub fn metrics(application: &Application) -> Html {
    let by_executor = |title, value: fn(&Totals) -> u64, show| {
        bars(
            title,
            application.executors.iter().map(|(id, it)| (id.as_str(), value(&it.totals))),
            show,
        )
    };
    let (count, size): (Scale, Scale) = ((0, |count| count.to_string()), (0, bytes));
    let per_mille: Scale = (1000, |share| format!("{:.1}%", share as f64 / 10.0));
    let phases = [
        ("complete", Progress::Complete),
        ("running", Progress::Active),
        ("waiting", Progress::Pending),
        ("skipped", Progress::Skipped),
        ("failed", Progress::Failed),
    ];
    let stages = phases.map(|(name, phase)| {
        (name, application.stages.values().filter(|it| it.progress == phase).count() as u64)
    });
    let executors = [("running at the end", false), ("removed", true)].map(|(name, removed)| {
        (name, application.executors.values().filter(|it| it.is_removed == removed).count() as u64)
    });
    html! {
        div.grid {
            (by_executor("GC time to run time", |it| it.gc_ms.saturating_mul(1000) / it.run_ms.max(1), per_mille))
            (by_executor("Shuffle write time to run time", |it| it.shuffle_write_ns / 1000 / it.run_ms.max(1), per_mille))
            (by_executor("Bytes read", |it| it.input_bytes, size))
            (by_executor("Bytes written", |it| it.output_bytes, size))
            (by_executor("Records read", |it| it.input_records, count))
            (by_executor("Records written", |it| it.output_records, count))
            (by_executor("Disk bytes spilled", |it| it.disk_spill_bytes, size))
            (bars("Executors", executors.into_iter(), count))
            (bars("Stage progress", stages.into_iter(), count))
        }
    }
}
