//! A call that reaches none of the method table's methods: storage, tokens, the proxy, and mistakes.

use std::time::Instant;

use axum::http::request::Parts;
use axum::response::Response;
use itertools::Itertools;
use percent_encoding::percent_decode_str;

use super::{Called, LoggedCall};
use crate::api::names::check_project;
use crate::api::{Code, Status};
use crate::server::area::Area;
use crate::server::methods::Transport;
use crate::server::parts::{header, query, verb};
use crate::server::{Server, grpc, rest};

/// These say what a storage call is about. Others can hold credentials.
const SHOWN_PARAMETERS: [&str; 5] = ["alt=", "name=", "prefix=", "project=", "uploadType="];
const MAX_LINE: usize = 2000;

pub struct PathCall {
    started: Instant,
    area: Area,
    service: String,
    transport: Transport,
    request_line: String,
    project: Option<String>,
}

impl PathCall {
    /// Before the call is served, which may delete the bucket that says whose call it is.
    pub fn begin(server: &Server, area: Area, head: &Parts) -> Self {
        let target = if area == Area::Proxy { head.uri.to_string() } else { shown_target(head) };
        let mut request_line = format!("{} {target}", verb(&head.method, &head.headers));
        request_line.truncate(request_line.floor_char_boundary(MAX_LINE));
        Self {
            started: Instant::now(),
            area,
            service: area.service(head),
            transport: if grpc::is_grpc(&head.headers) { Transport::Grpc } else { Transport::Rest },
            request_line,
            project: project_of_bucket(server, area, head).or_else(|| named_project(head)),
        }
    }

    pub fn end(self, server: &Server, response: &Response) {
        let Self { started, area, service, transport, request_line, mut project } = self;
        let http = response.status();
        let unexplained = || Code::Unknown.with(http.to_string());
        let error = response.extensions().get::<Status>().cloned();
        let error = error.or_else(|| (http.as_u16() >= 400).then(unexplained));
        let is_unserved = error
            .as_ref()
            .is_some_and(|it| it.code == Code::Unimplemented || rest::is_no_route(it));
        let is_refused = error
            .as_ref()
            .is_some_and(|it| matches!(it.code, Code::Unauthenticated | Code::PermissionDenied));
        if is_refused {
            // A caller without the token must not be able to make logs without end.
            project.take_if(|project| server.engine.loaded_world(project).is_none());
        }
        // A client of the proxy may show no more than a number.
        let needs_telling = is_unserved || area == Area::Proxy && error.is_some();
        let call = LoggedCall {
            time: server.time_in(project.as_deref()),
            transport,
            called: Called::Path {
                service: service.into(),
                request_line: request_line.into(),
                http: http.as_u16(),
            },
            error: error.map(Box::new),
            warnings: Box::default(),
        };
        if needs_telling {
            tracing::warn!("{}", call.to_line("", started.elapsed()));
        } else if server.options.is_verbose && (call.error.is_some() || !area.is_polled()) {
            tracing::info!("{}", call.to_line("", started.elapsed()));
        }
        if is_unserved || is_refused || !area.is_emulators_own() {
            server.requests.record(project.as_deref(), call);
        }
    }
}

fn shown_target(head: &Parts) -> String {
    let is_shown = |pair: &&str| SHOWN_PARAMETERS.iter().any(|name| pair.starts_with(name));
    let query = head.uri.query().unwrap_or_default().split('&').filter(is_shown).join("&");
    [head.uri.path(), if query.is_empty() { "" } else { "?" }, &query].concat()
}

fn project_of_bucket(server: &Server, area: Area, head: &Parts) -> Option<String> {
    let mut segments = head.uri.path().split('/').skip(1);
    let bucket = match area {
        Area::Storage => segments.skip_while(|segment| *segment != "b").nth(1)?,
        Area::Object => segments.next()?,
        _ => return None,
    };
    let owner = server.engine.bucket_row(bucket).map(|row| row.project.to_string());
    owner
        .ok()
        .or_else(|| server.engine.settings().seeded_buckets.project_of(bucket).map(Into::into))
}

/// In the query, the path, or the header in which gRPC clients repeat a request's resource.
fn named_project(head: &Parts) -> Option<String> {
    let routing = header(&head.headers, "x-goog-request-params").unwrap_or_default();
    let names = format!("{}/{}", head.uri.path(), percent_decode_str(routing).decode_utf8_lossy());
    let mut words =
        names.split(['/', '=', '&']).skip_while(|word| !["projects", "project_id"].contains(word));
    let named = query(&head.uri).remove("project").or_else(|| words.nth(1).map(Into::into));
    // Google's APIs take `-` and `_` for "any project".
    named.filter(|project| check_project(project).is_ok() && !["-", "_"].contains(&&**project))
}
