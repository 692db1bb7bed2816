//! A page of each kind of resource, with the API's own filters and page tokens.

use heck::ToTitleCase;
use maud::{Html, html};
use serde_json::json;

use super::layout::Page;
use super::widgets::{PAGE_SIZE, clipped, field, labels, link, stamp, state, table, time};
use super::{Context, first_steps, job};
use crate::api::filter::{Dialect, Filter};
use crate::api::names::{Location, Name, last_segment};
use crate::api::paging::Pager;
use crate::api::{Result, Status};
use crate::sim::dataproc::clusters::pools::Pool;
use crate::sim::dataproc::operation_methods;
use crate::sim::platform::operations::{OperationRow, Owner};
use crate::sim::{Resource, Row, Table, View};

struct List<'a, R> {
    section: &'static str,
    table: &'a Table<R>,
    columns: &'a [&'a str],
    filter_hint: &'a str,
    /// What to type to add an item.
    command: &'a str,
    /// An equality that every item must have.
    only: Option<(&'a str, &'a str)>,
}

impl<R: Resource> List<'_, R> {
    fn rows(&self, context: &Context, region: &str) -> Result<(Vec<&R>, String)> {
        let location = Location { project: context.project, region };
        let mut filter = Filter::new(context.parameter("filter"), R::FIELDS, Dialect::Full)?;
        self.only.inspect(|(field, value)| filter.require(field, value));
        let pager = Pager::new(0, PAGE_SIZE, context.parameter("page"), &[])?;
        match self.table.in_location(location).next().and_then(Row::serial) {
            Some(_) => self.table.page_by_age(location, &filter, &pager),
            None => self.table.page_by_name(location, &filter, &pager),
        }
    }

    fn page(&self, context: &Context, cells: impl Fn(&R) -> Html) -> Page {
        let regions: Vec<_> = self.table.regions().collect();
        let region =
            regions.iter().find(|it| **it == context.parameter("region")).or(regions.first());
        let region = region.copied().unwrap_or_default();
        let empty = match context.parameter("filter") {
            "" => first_steps(
                context.view.caller,
                &format!("{} --project {}", self.command, context.project),
            ),
            _ => html! { "Nothing matches the filter." },
        };
        let body = html! {
            form.row.search {
                input type="hidden" name="region" value=(region);
                (field("Filter", "filter", context.parameter("filter"), self.filter_hint))
                button { "Apply" }
            }
            section #list data-live {
                nav.tabs aria-label="Regions" {
                    @for other in &regions {
                        a href=(context.link_with(&[("region", other), ("page", "")])) aria-current=[(*other == region).then_some("page")] { (other) }
                    }
                }
                @match self.rows(context, region) {
                    Err(status) => p.notice role="alert" { (status.message) },
                    Ok((rows, token)) => {
                        (table(self.columns, rows.into_iter().map(cells), empty))
                        (next_page(context, &token))
                    }
                }
            }
        };
        Page::new(&self.section.to_title_case(), self.section, body)
    }
}

pub fn next_page(context: &Context, token: &str) -> Html {
    html! { @if !token.is_empty() { p { a rel="next" href=(context.link_with(&[("page", token)])) { "Next page →" } } } }
}

fn own_link(row: &impl Row) -> Html {
    link(row.key(), last_segment(row.key()))
}

pub fn clusters(context: &Context) -> Page {
    let list = List {
        section: "clusters",
        table: &context.view.clusters,
        columns: &["Cluster", "State", "Workers", "Active jobs", "Created", "Labels"],
        filter_hint: "status.state = ACTIVE AND labels.team = data",
        command: "dataproc clusters create demo",
        only: None,
    };
    list.page(context, |row| {
        html! {
            td { (own_link(row)) }
            td { (state(row.state().as_str_name())) }
            td { (row.config().size_of(&Pool::Primary) + row.config().size_of(&Pool::Secondary)) }
            td { (context.view.index.schedulers.of(&row.name).api_jobs) }
            td { (time(row.created)) }
            td { (labels(&row.cluster.labels)) }
        }
    })
}

pub fn jobs(context: &Context) -> Page {
    let list = List {
        section: "jobs",
        table: &context.view.jobs,
        columns: &["Job", "State", "Cluster", "Program", "Submitted"],
        filter_hint: "status.state = ACTIVE AND placement.cluster_name = demo",
        command: "dataproc jobs submit spark --cluster demo --class Main --jars gs://code/main.jar",
        only: None,
    };
    list.page(context, |row| {
        html! {
            td { (own_link(row)) }
            td { (state(job::phase(row))) }
            td { (link(row.cluster().key(), row.cluster().id())) }
            td.text { (row.spec().program().short_main()) }
            td { (time(row.submitted())) }
        }
    })
}

pub fn batches(context: &Context) -> Page {
    let list = List {
        section: "batches",
        table: &context.view.batches,
        columns: &["Batch", "State", "Program", "Cohort", "Created"],
        filter_hint: "state = FAILED",
        command: "dataproc batches submit pyspark gs://code/main.py",
        only: None,
    };
    list.page(context, |row| {
        html! {
            td { (own_link(row)) }
            td { (state(row.batch.state().as_str_name())) }
            td.text { (row.program().short_main()) }
            td { (row.cohort()) }
            td { (stamp(row.batch.create_time)) }
        }
    })
}

pub fn sessions(context: &Context) -> Page {
    let list = List {
        section: "sessions",
        table: &context.view.sessions,
        columns: &["Session", "State", "Creator", "Created", "Details"],
        filter_hint: "state = ACTIVE",
        command: "beta dataproc sessions create spark notebook",
        only: None,
    };
    list.page(context, |row| {
        html! {
            td { (own_link(row)) }
            td { (state(row.session.state().as_str_name())) }
            td { (row.session.creator) }
            td { (stamp(row.session.create_time)) }
            td.text { (clipped(&row.session.state_message)) }
        }
    })
}

pub fn workflows(context: &Context) -> Page {
    let command = "dataproc workflow-templates instantiate-from-file --file workflow.yaml";
    operation_list(context, "workflows", command, Some(("operation_type", "WORKFLOW")))
}

pub fn operations(context: &Context) -> Page {
    operation_list(context, "operations", "dataproc clusters create demo", None)
}

fn operation_list(
    context: &Context,
    section: &'static str,
    command: &str,
    only: Option<(&str, &str)>,
) -> Page {
    let (table, columns) =
        (&context.view.operations, &["Operation", "State", "Type", "Resource", "Error"]);
    List { section, table, columns, filter_hint: "status.state = ACTIVE", command, only }.page(context, |row| {
        let owner = match &row.about.owner {
            Owner::Cluster(name) => link(name.key(), name.id()),
            Owner::Job(name) => link(name.key(), name.id()),
            Owner::Batch(name) => link(name.key(), name.id()),
            Owner::Session(name) => link(name.key(), name.id()),
            Owner::Workflow => html! { (row.about.cluster_name) },
        };
        html! {
            td { (own_link(row)) }
            td { (state(operation_state(row))) }
            td { (row.about.operation_type) }
            td { (owner) }
            td.text { (clipped(row.error().and_then(|text| text.lines().next()).unwrap_or_default())) }
        }
    })
}

pub fn operation_state(row: &OperationRow) -> &'static str {
    match row.error() {
        Some(_) => "FAILED",
        None if row.operation.done => "DONE",
        None => "RUNNING",
    }
}

pub fn json(view: &View, name: &str) -> Result<Page> {
    let (section, mut resource) = match name.split('/').nth(4).unwrap_or_default() {
        "clusters" => ("clusters", json!(view.clusters.get(&Name::parse(name)?)?.cluster)),
        "jobs" => ("jobs", json!(view.jobs.get(&Name::parse(name)?)?.present())),
        "batches" => ("batches", json!(view.batches.get(&Name::parse(name)?)?.batch)),
        "sessions" => ("sessions", json!(view.sessions.get(&Name::parse(name)?)?.session)),
        "operations" => (
            "operations",
            json!(operation_methods::present(view, view.operations.get(&Name::parse(name)?)?)),
        ),
        _ => return Err(Status::invalid("Only a resource has JSON.")),
    };
    // Labels and properties come in no order.
    resource.sort_all_objects();
    Ok(Page::new(
        last_segment(name),
        section,
        html! { section #json data-live { pre { (format!("{resource:#}")) } } },
    ))
}
