//! The frame around every page.

use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, WWW_AUTHENTICATE};
use axum::response::{self, IntoResponse, Response};
use heck::ToTitleCase;
use maud::{DOCTYPE, Html, html};

use super::widgets;
use crate::api::Status;
use crate::sim::View;

const SECTIONS: [&str; 10] = [
    "clusters",
    "jobs",
    "batches",
    "sessions",
    "workflows",
    "operations",
    "buckets",
    "logs",
    "requests",
    "controls",
];
const POLICY: &str = "default-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'self'; base-uri 'none'";

pub struct Page {
    title: String,
    section: &'static str,
    /// Beside the title: the state, and what can be done.
    summary: Html,
    body: Html,
}

impl Page {
    pub fn new(title: &str, section: &'static str, body: Html) -> Self {
        Self { title: title.into(), section, summary: html! {}, body }
    }

    pub fn with_summary(self, summary: Html) -> Self {
        Self { summary, ..self }
    }

    /// The page of a project, or with an empty name of none. A view adds the project's clock.
    pub fn respond(self, project: &str, view: Option<&View>) -> Response {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) " · Dataproc emulator" }
                    link rel="icon" href="data:,";
                    link rel="stylesheet" href="/console/style.css";
                    script defer src="/console/live.js" {}
                }
                body {
                    a.skip href="#main" { "Skip to content" }
                    header {
                        a.brand href="/" { "Dataproc emulator" }
                        @if !project.is_empty() { (self.navigation(project)) }
                        @if let Some(view) = view { (clock(view)) }
                    }
                    main #main {
                        p #offline .notice role="status" hidden { "The emulator does not answer, or this resource is gone." }
                        div.title { h1 { (self.title) } div #summary .row data-live { (self.summary) } }
                        (self.body)
                    }
                }
            }
        };
        (
            [(CONTENT_SECURITY_POLICY, POLICY), (CACHE_CONTROL, "no-store")],
            response::Html(page.into_string()),
        )
            .into_response()
    }

    fn navigation(&self, project: &str) -> Html {
        html! {
            strong.project { (project) }
            nav aria-label="Sections" {
                @for section in SECTIONS {
                    a href={ "/console/projects/" (project) "/" (section) } aria-current=[(section == self.section).then_some("page")] {
                        (section.to_title_case())
                    }
                }
            }
        }
    }
}

fn clock(view: &View) -> Html {
    html! {
        p #clock .quiet data-live {
            @if view.project.clock.is_frozen() { "Clock frozen" } @else { "Clock running" }
            br; (widgets::time(view.now()))
        }
    }
}

pub fn failure(status: &Status) -> Response {
    let body = html! { p.notice role="alert" { (status.message) } p { "Go back to change it, or see " a href="/" { "all projects" } "." } };
    let code = StatusCode::from_u16(status.code.http()).unwrap_or(StatusCode::BAD_REQUEST);
    (code, Page::new(&format!("{:?}", status.code).to_title_case(), "", body).respond("", None))
        .into_response()
}

/// A browser cannot send a bearer token, but it can ask for a password.
pub fn ask_for_token() -> Response {
    let challenge = [(WWW_AUTHENTICATE, "Basic realm=\"dataproc-emulator\"")];
    (StatusCode::UNAUTHORIZED, challenge, "Enter the emulator's token as the password.\n")
        .into_response()
}
