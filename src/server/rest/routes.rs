//! Matches paths against the route table. Every Dataproc path alternates collections and ids, so
//! blanking the ids gives a key to look up; axum's router cannot match `{name}:verb`.

use std::ops::Range;
use std::sync::LazyLock;

use foldhash::{HashMap, HashMapExt};
use memchr::{memchr_iter, memrchr2};
use percent_encoding::percent_decode_str;
use prost::encoding::{WireType, encode_key, encode_varint};

use crate::api::{ROUTES, Result, Route, Status};
use crate::server::methods::Method;

static TABLE: LazyLock<HashMap<String, (&Route, &Method)>> = LazyLock::new(|| {
    let mut table = HashMap::with_capacity(2 * ROUTES.len());
    for route in ROUTES {
        let entry = (route, Method::named(route.method).expect("methods come from routes"));
        table.insert(split(route.verb, route.path).0, entry);
        // Google takes `regions/` here too, and Airflow sends it.
        if route.path.contains("/batches") {
            let alias = route.path.replace("/locations/", "/regions/");
            table.insert(split(route.verb, &alias).0, entry);
        }
    }
    table
});

/// The key of a path, and its segments without the custom verb.
fn split<'a>(verb: &str, path: &'a str) -> (String, Segments<'a>) {
    let path = path.trim_end_matches('/');
    let colon = memrchr2(b':', b'/', path.as_bytes()).filter(|at| path.as_bytes()[*at] == b':');
    let (path, custom_verb) = path.split_at(colon.unwrap_or(path.len()));
    // A metric's type, which has slashes, is the last id of a Monitoring path.
    let most_slashes = if path.starts_with("/v3/") { 5 } else { usize::MAX };
    let mut ends = Vec::with_capacity(12);
    ends.extend(memchr_iter(b'/', path.as_bytes()).take(most_slashes));
    ends.push(path.len());
    let segments = Segments { path, ends };

    let mut key = String::with_capacity(96);
    key += verb;
    key.push(' ');
    key += custom_verb.strip_prefix(':').unwrap_or_default();
    for position in 0..segments.ends.len() {
        // After the empty segment and the version, ids are at the odd positions.
        let is_id = position > 1 && position % 2 == 1;
        key.push('/');
        key += if is_id { "*" } else { segments.text(position..position + 1) };
    }
    (key, segments)
}

struct Segments<'a> {
    path: &'a str,
    ends: Vec<usize>,
}

impl<'a> Segments<'a> {
    /// With the slashes between them.
    fn text(&self, positions: Range<usize>) -> &'a str {
        let start = positions.start.checked_sub(1).map_or(0, |before| self.ends[before] + 1);
        &self.path[start..self.ends[positions.end - 1]]
    }
}

pub struct Match<'a> {
    pub route: &'static Route,
    pub method: &'static Method,
    segments: Segments<'a>,
}

pub fn find<'a>(verb: &str, path: &'a str) -> Option<Match<'a>> {
    let (key, segments) = split(verb, path);
    TABLE.get(&key).map(|&(route, method)| Match { route, method, segments })
}

impl Match<'_> {
    /// Appends the path's variables to an encoded request.
    pub fn append_variables(&self, message: &mut Vec<u8>) -> Result<()> {
        for variable in self.route.variables {
            let raw = self.segments.text(variable.segments.clone());
            let value = percent_decode_str(raw).decode_utf8().map_err(|_| {
                Status::invalid(format!("The path's '{}' is not UTF-8.", variable.name))
            })?;
            append_field(message, variable.numbers, value.as_bytes());
        }
        Ok(())
    }
}

fn append_field(message: &mut Vec<u8>, numbers: &[u32], value: &[u8]) {
    let [number, inner @ ..] = numbers else { return };
    let mut nested = Vec::new();
    append_field(&mut nested, inner, value);
    let value = if inner.is_empty() { value } else { &nested };
    encode_key(*number, WireType::LengthDelimited, message);
    encode_varint(value.len() as u64, message);
    message.extend_from_slice(value);
}
