//! Turns the checked-in descriptors and routes into Rust, so that building needs no `protoc`.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use prost::Message;
use prost_reflect::{DescriptorPool, MessageDescriptor};
use prost_types::FileDescriptorSet;
use serde::Deserialize;

/// In the notation of `google.api.http`.
#[derive(Deserialize)]
struct Route {
    method: String,
    verb: String,
    path: String,
    body: String,
}

enum Piece<'a> {
    Literal(&'a str),
    Variable { field: &'a str, pattern: &'a str },
}

fn main() -> Result<(), Box<dyn Error>> {
    for input in [
        "openapi/descriptors.binpb",
        "openapi/telemetry.binpb",
        "openapi/routes.json",
        "migrations",
    ] {
        println!("cargo::rerun-if-changed={input}");
    }
    let mut descriptors = FileDescriptorSet::decode(&*fs::read("openapi/descriptors.binpb")?)?;
    descriptors.merge(&*fs::read("openapi/telemetry.binpb")?)?;
    let pool = DescriptorPool::from_file_descriptor_set(descriptors.clone())?;
    let routes: Vec<Route> = serde_json::from_slice(&fs::read("openapi/routes.json")?)?;

    let out = PathBuf::from(env::var("OUT_DIR")?);
    let entries: String = routes.iter().map(|route| route.table_entry(&pool)).collect();
    fs::write(out.join("routes.rs"), format!("&[\n{entries}]"))?;
    // Where a method has several routes, the first one counts.
    let impls: BTreeMap<_, _> =
        routes.iter().rev().filter_map(|it| it.request_impl(&pool)).collect();
    fs::write(out.join("requests.rs"), impls.into_values().collect::<String>())?;
    prost_build::Config::new()
        .btree_map(["."])
        .enable_type_names()
        .type_name_domain(["."], "type.googleapis.com")
        .include_file("types.rs")
        .compile_fds(descriptors)?;
    Ok(())
}

impl Route {
    /// Absent for a method that the descriptors leave out.
    fn input(&self, pool: &DescriptorPool) -> Option<MessageDescriptor> {
        let (service, name) = self.method.rsplit_once('.')?;
        Some(pool.get_service_by_name(service)?.methods().find(|it| it.name() == name)?.input())
    }

    fn table_entry(&self, pool: &DescriptorPool) -> String {
        let (mut path, mut variables) = (String::new(), String::new());
        for piece in pieces(&self.path) {
            match piece {
                Piece::Literal(text) => path += text,
                Piece::Variable { field, pattern } => {
                    let first = path.matches('/').count();
                    let segments = first..first + pattern.split('/').count();
                    let numbers = field_numbers(self.input(pool), field);
                    variables += &format!(
                        "Variable {{ name: {field:?}, numbers: &{numbers:?}, segments: {segments:?} }},"
                    );
                    path += pattern;
                }
            }
        }
        let Self { method, verb, body, .. } = self;
        format!(
            "Route {{ method: {method:?}, verb: {verb:?}, path: {path:?}, body: {body:?}, variables: &[{variables}] }},\n"
        )
    }

    /// The request's type, and its `Request`: the resource is the path with the variables filled in.
    fn request_impl(&self, pool: &DescriptorPool) -> Option<(String, String)> {
        let request = self.input(pool)?.full_name().replace('.', "::");
        let path = self.path["/v1/".len()..].split(':').next().filter(|it| it.contains('{'))?;
        let expression = |piece| match piece {
            Piece::Literal(text) => format!("{text:?},"),
            Piece::Variable { field, .. } => match field.split_once('.') {
                None => format!("self.{field}.as_str(),"),
                Some((outer, inner)) => {
                    format!("self.{outer}.as_ref().map_or(\"\", |it| &it.{inner}),")
                }
            },
        };
        let parts: String = pieces(path).map(expression).collect();
        let code = format!(
            "impl Request for super::generated::{request} {{ fn resource(&self) -> String {{ [{parts}].concat() }} }}\n"
        );
        Some((request, code))
    }
}

/// Splitting on braces leaves literals at even positions and variables at odd ones.
fn pieces(path: &str) -> impl Iterator<Item = Piece<'_>> {
    path.split(['{', '}']).enumerate().map(|(position, piece)| {
        let (field, pattern) = piece.split_once('=').unwrap_or((piece, "*"));
        if position % 2 == 0 { Piece::Literal(piece) } else { Piece::Variable { field, pattern } }
    })
}

fn field_numbers(message: Option<MessageDescriptor>, path: &str) -> Vec<u32> {
    let numbers = path.split('.').scan(message, |message, name| {
        let field = message.take()?.get_field_by_name(name)?;
        *message = field.kind().as_message().cloned();
        Some(field.number())
    });
    numbers.collect()
}
