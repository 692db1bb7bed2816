//! Keeps web pages away. A page can send requests to loopback, and with DNS rebinding it can also
//! read the answers; the first shows in the browser's headers and the second in `Host`.

use std::net::IpAddr;

use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName};

use super::hosts;
use super::identity::principal;
use super::parts::header;
use crate::api::{Code, Result};
use crate::sim::Caller;

/// No one can register a name under these.
const SAFE_SUFFIXES: [&str; 4] = [".localhost", ".local", ".internal", ".svc"];
static SEC_FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");

pub fn host(head: &Parts) -> &str {
    let authority = head.uri.authority().map(|authority| authority.as_str());
    authority.or_else(|| header(&head.headers, HOST)).unwrap_or("localhost")
}

pub fn admit(head: &Parts, allowed_hosts: &[String]) -> Result<Caller> {
    let headers = &head.headers;
    let host = host(head);
    let name = hosts::plain_name(host);
    if !is_allowed(&name, allowed_hosts) {
        return Err(Code::PermissionDenied.with(format!(
            "The emulator does not answer to the host name '{host}'. If that name is yours, pass it as --allowed-host."
        )));
    }
    let is_foreign = header(headers, ORIGIN)
        .is_some_and(|origin| origin.split_once("://").is_none_or(|(_, own)| own != host))
        || header(headers, &SEC_FETCH_SITE)
            .is_some_and(|site| !matches!(site, "same-origin" | "none"));
    if is_foreign {
        return Err(
            Code::PermissionDenied.with("The emulator refuses requests from pages of other sites.")
        );
    }
    hosts::check_service(&name)?;
    Ok(Caller {
        host: host.into(),
        principal: principal(bearer_token(headers)),
        is_internal: false,
    })
}

pub fn bearer_token(headers: &HeaderMap) -> &str {
    header(headers, AUTHORIZATION)
        .and_then(|value| value.split_once(' '))
        .map_or("", |(_, token)| token.trim())
}

/// From HTTP's Basic scheme, which browsers and clients of a proxy use.
pub fn password(headers: &HeaderMap, name: HeaderName) -> Option<String> {
    let encoded = header(headers, name)?.strip_prefix("Basic ")?;
    let pair = String::from_utf8(data_encoding::BASE64.decode(encoded.as_bytes()).ok()?).ok()?;
    Some(pair.split_once(':')?.1.into())
}

fn is_allowed(name: &str, allowed_hosts: &[String]) -> bool {
    if name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() {
        return true;
    }
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        && (!name.contains('.')
            || hosts::is_googles(name)
            || SAFE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
            || allowed_hosts
                .iter()
                .any(|allowed| allowed == "*" || allowed.eq_ignore_ascii_case(name)))
}
