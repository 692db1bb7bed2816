//! REST: turns an HTTP request into the protobuf that gRPC would have brought.

mod routes;

use axum::body::Body;
use axum::http::request::Parts;
use axum::response::Response;
use bytes::Bytes;
use serde_json::{Map, Value};

use super::Server;
use super::body::{LARGE_BODY, json_response, read_plain};
use super::methods::{Method, Transport};
use super::parts::verb;
use super::requests::{MethodCall, RequestBody};
use crate::api::{Code, Encoding, Result, Status, json};
use crate::engine::off_the_workers_if;
use crate::sim::Caller;

/// Google's front end takes these on every method. Only `alt` changes a reply here.
const SYSTEM_PARAMETERS: [&str; 12] = [
    "alt",
    "prettyPrint",
    "fields",
    "key",
    "access_token",
    "oauth_token",
    "quotaUser",
    "userProject",
    "callback",
    ".xgafv",
    "uploadType",
    "upload_protocol",
];

const NO_ROUTE: &str = "The emulator has no route for";

pub fn served_route(head: &Parts) -> Option<routes::Match<'_>> {
    route(head).filter(|matched| matched.method.is_served())
}

/// The error for a request that has no [`served_route`].
pub fn not_served(head: &Parts) -> Status {
    let unknown = || no_route(verb(&head.method, &head.headers), head.uri.path());
    route(head).map_or_else(unknown, |matched| matched.method.not_served())
}

fn route(head: &Parts) -> Option<routes::Match<'_>> {
    routes::find(verb(&head.method, &head.headers), head.uri.path())
}

pub async fn answer(
    server: &Server,
    matched: routes::Match<'_>,
    caller: Caller,
    head: &Parts,
    body: Body,
) -> Result<Response> {
    let mut call = MethodCall::begin(server, matched.method, Transport::Rest);
    let body = if matched.route.body.is_empty() {
        Ok(Bytes::new())
    } else {
        read_plain(&head.headers, body).await
    };
    let query = head.uri.query().unwrap_or_default();
    let bound = body.and_then(|body| {
        let bound = off_the_workers_if(body.len() > LARGE_BODY, || bind(&matched, query, &body));
        call.request = RequestBody::AsSent(body);
        let (encoding, mut message) = bound?;
        // In protobuf the last value of a field wins, so the path overrides the body.
        matched.append_variables(&mut message).map(|()| (encoding, message))
    });
    match bound {
        Ok((encoding, message)) => {
            Ok(json_response(200, server.call(call, caller, message.into(), encoding).await?))
        }
        Err(error) => {
            call.resource = head.uri.path()["/v1/".len()..].into();
            call.end(Err(error))
        }
    }
}

/// The encoding that the reply is to have, and the request's body and query as protobuf.
fn bind(matched: &routes::Match, query: &str, body: &[u8]) -> Result<(Encoding, Vec<u8>)> {
    let mut fields = match matched.route.body {
        "" => Value::Null,
        "*" => json::parse(body)?,
        field => Map::from_iter([(field.into(), json::parse(body)?)]).into(),
    };
    let encoding = bind_query(query, matched.method, &mut fields)?;
    if fields.is_null() {
        // Room for the path's variables.
        return Ok((encoding, Vec::with_capacity(128)));
    }
    Ok((encoding, json::to_protobuf(&matched.method.descriptor()?.input(), &fields)?))
}

fn bind_query(query: &str, method: &Method, fields: &mut Value) -> Result<Encoding> {
    let mut encoding = Encoding::Json;
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        if SYSTEM_PARAMETERS.contains(&name.trim_start_matches('$')) {
            if name.ends_with("alt") && value.ends_with("enum-encoding=int") {
                encoding = Encoding::JsonIntEnums;
            }
            continue;
        }
        let (outer, inner) =
            name.split_once('.').map_or((&*name, None), |(outer, inner)| (outer, Some(inner)));
        let input = method.descriptor()?.input();
        let field = input.get_field_by_json_name(outer).or_else(|| input.get_field_by_name(outer)).ok_or_else(|| {
            Status::invalid(format!(
                "Invalid JSON payload received. Unknown name \"{name}\": Cannot bind query parameter. \
                 Field '{name}' could not be found in request message."
            ))
        })?;
        if !(fields.is_null() || fields.is_object()) || value.is_empty() {
            continue;
        }
        let slot = &mut fields[field.json_name()];
        *slot = match (inner, slot.take()) {
            // A mask may come as `updateMask.paths=a&updateMask.paths=b`.
            (None | Some("paths"), Value::String(earlier)) if field.name() == "update_mask" => {
                format!("{earlier},{value}").into()
            }
            (None | Some("paths"), _) => value.into(),
            (Some("seconds"), _) => format!("{value}s").into(),
            (Some(inner), earlier) => {
                let mut outer = earlier.as_object().cloned().unwrap_or_default();
                // A repeated field comes as a repeated parameter.
                match outer.get_mut(inner) {
                    Some(Value::Array(values)) => values.push(value.into()),
                    Some(first) => *first = vec![first.take(), value.into()].into(),
                    None => drop(outer.insert(inner.into(), value.into())),
                }
                outer.into()
            }
        };
    }
    Ok(encoding)
}

/// Its server is the address that the caller used, so that generated clients come back here.
pub fn openapi_document(caller: &Caller) -> Response {
    let document = include_str!("../../../openapi/dataproc.json");
    json_response(200, document.replacen("http://127.0.0.1:8470", &caller.origin(), 1))
}

pub fn no_route(verb: impl std::fmt::Display, path: &str) -> Status {
    let hint = if path.starts_with("/v1/v1/") {
        " The endpoint that the client was given should not end in /v1."
    } else {
        ""
    };
    Code::NotFound.with(format!("{NO_ROUTE} {verb} {path}.{hint}"))
}

pub fn is_no_route(error: &Status) -> bool {
    error.message.starts_with(NO_ROUTE)
}
