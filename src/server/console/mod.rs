//! The web console. Pages are rendered here from one snapshot of the world, and each shows a
//! bounded part of it. A small script fetches the page again to keep it live.

mod actions;
mod batch;
mod buckets;
mod charts;
mod cluster;
mod components;
mod controls;
pub mod history;
mod job;
mod layout;
mod lists;
mod logs;
mod widgets;
mod workflow;

use std::sync::Arc;

use axum::extract::Request;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
pub use components::component_page;
use layout::Page;
pub use layout::ask_for_token;
use maud::{Html, html};

use super::{Server, parts, rest};
use crate::api::names::{Name, project_of};
use crate::api::{Result, StringMap};
use crate::engine::{off_the_workers, wall_clock};
use crate::sim::kernel::ProjectRow;
use crate::sim::{Caller, View, World};

/// What a project's page is made from.
struct Context<'a> {
    server: &'a Server,
    view: &'a View<'a>,
    project: &'a str,
    query: &'a StringMap,
}

impl Context<'_> {
    fn parameter(&self, name: &str) -> &str {
        self.query.get(name).map_or("", |value| value.trim())
    }

    /// This page's query with some parameters changed.
    fn link_with(&self, changes: &[(&str, &str)]) -> String {
        let kept = self.query.iter().filter(|(key, _)| changes.iter().all(|(own, _)| own != key));
        let mut query = form_urlencoded::Serializer::new(String::new());
        format!("?{}", query.extend_pairs(kept).extend_pairs(changes).finish())
    }
}

pub async fn answer(server: &Server, caller: Caller, request: Request) -> Response {
    let asset = |kind, text: &'static str| ([(CONTENT_TYPE, kind)], text).into_response();
    let path =
        percent_encoding::percent_decode_str(request.uri().path()).decode_utf8_lossy().into_owned();
    let query = parts::query(request.uri());
    let name = path.trim_start_matches("/console").trim_matches('/');
    let response = match name {
        "style.css" => return asset("text/css", include_str!("assets/style.css")),
        "live.js" => return asset("text/javascript", include_str!("assets/live.js")),
        "" => {
            let worlds = server.engine.worlds().await;
            return off_the_workers(|| projects(&worlds, &caller).respond("", None));
        }
        _ if request.method() == "POST" => {
            actions::perform(server, caller, project_of(name), request).await
        }
        _ => server.engine.world(project_of(name)).await.and_then(|world| {
            let view = &server.engine.view(&world, &caller);
            let context = Context { server, view, project: project_of(name), query: &query };
            off_the_workers(|| Ok(page(&context, name)?.respond(context.project, Some(view))))
        }),
    };
    response.unwrap_or_else(|status| layout::failure(&status))
}

/// Pages are made off the async workers, where they can wait for a bucket to load.
fn wait<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Handle::current().block_on(future)
}

fn page(context: &Context, name: &str) -> Result<Page> {
    let view = context.view;
    if context.parameter("view") == "json" {
        return lists::json(view, name);
    }
    match name.split('/').collect::<Vec<_>>()[..] {
        ["projects", _] | [_, _, "clusters"] => Ok(lists::clusters(context)),
        [_, _, "jobs"] => Ok(lists::jobs(context)),
        [_, _, "batches"] => Ok(lists::batches(context)),
        [_, _, "sessions"] => Ok(lists::sessions(context)),
        [_, _, "workflows"] => Ok(lists::workflows(context)),
        [_, _, "operations"] => Ok(lists::operations(context)),
        [_, _, "buckets"] => Ok(buckets::list(context)),
        [_, _, "buckets", bucket] => buckets::objects(context, bucket),
        [_, _, "logs"] => Ok(logs::explorer(context)),
        [_, _, "requests"] => Ok(logs::requests(context)),
        [_, _, "controls"] => Ok(controls::page(context)),
        [_, _, _, _, "clusters", _] => {
            Ok(cluster::page(context, view.clusters.get(&Name::parse(name)?)?))
        }
        [_, _, _, _, "jobs", _] => Ok(job::page(context, view.jobs.get(&Name::parse(name)?)?)),
        [_, _, _, _, "batches", _] => {
            Ok(batch::page(context, view.batches.get(&Name::parse(name)?)?))
        }
        [_, _, _, _, "operations", _] => workflow::page(context, name),
        [_, _, _, _, "sessions", _] => lists::json(view, name),
        _ => Err(rest::no_route("GET", name)),
    }
}

fn projects(worlds: &[Arc<World>], caller: &Caller) -> Page {
    let rows = worlds.iter().take(1000).map(|world| {
        let ProjectRow { id, clock, .. } = &world.project;
        html! {
            td { (widgets::link(&format!("projects/{id}"), id)) }
            td { (world.clusters.len()) }
            td { (widgets::time(clock.read(wall_clock()))) @if clock.is_frozen() { " (frozen)" } }
        }
    });
    let body = html! { (widgets::table(&["Project", "Clusters", "Clock"], rows, first_steps(caller, "dataproc clusters create demo"))) };
    Page::new("Projects", "", html! { section #list data-live { (body) } })
}

/// What to type to make a page show something.
fn first_steps(caller: &Caller, command: &str) -> Html {
    html! {
        p { "Nothing here yet. Try:" }
        pre { "eval \"$(dataproc-emulator env --endpoint " (caller.host) ")\"\ngcloud " (command) }
    }
}
