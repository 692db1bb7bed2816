//! JSON to protobuf, in one pass that the descriptors guide. It tolerates what Google tolerates, and
//! words what Google refuses as Google does, with the field's path.

use std::fmt;
use std::sync::LazyLock;

use data_encoding::{BASE64_NOPAD, Encoding};
use prost::encoding;
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};
use prost_types::{Any, Duration, FieldMask, Timestamp};
use serde_json::{Map, Value};

use super::{DURATION_SECONDS, TIMESTAMP_SECONDS};
use crate::api::rpc::BadRequest;
use crate::api::rpc::bad_request::FieldViolation;
use crate::api::{Result, Status, look_up, pack};

const MAX_REPORTED: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Client,
    /// A stored row. It can have what only gRPC lets in, such as an unknown enum number, and an `Any`.
    Store,
}

pub fn read(descriptor: &MessageDescriptor, value: &Value, origin: Origin) -> Result<Vec<u8>> {
    let mut pass = Pass { origin, violations: Vec::new() };
    let mut protobuf = Vec::with_capacity(512);
    match value {
        Value::Object(object) => {
            pass.message(&Path::Root, descriptor, object.iter(), &mut protobuf)
        }
        _ => pass.unknown_name(&Path::Root, "", "Root element must be a message."),
    }
    if pass.violations.is_empty() {
        return Ok(protobuf);
    }
    let lines: Vec<_> = pass.violations.iter().map(|it| it.description.as_str()).collect();
    let status = Status::invalid(lines.join("\n"));
    Err(Status { details: vec![pack(&BadRequest { field_violations: pass.violations })], ..status })
}

struct Pass {
    origin: Origin,
    violations: Vec<FieldViolation>,
}

/// Where a value is in the message.
enum Path<'a> {
    Root,
    Field(&'a Path<'a>, &'a str),
    Item(&'a Path<'a>, usize),
}

impl Pass {
    fn message<'a>(
        &mut self,
        path: &Path,
        descriptor: &MessageDescriptor,
        entries: impl Iterator<Item = (&'a String, &'a Value)>,
        out: &mut Vec<u8>,
    ) {
        let mut oneofs = Vec::new();
        for (key, value) in entries {
            let field = descriptor
                .get_field_by_json_name(key)
                .or_else(|| descriptor.get_field_by_name(key));
            let Some(field) = field else {
                self.unknown_name(path, key, "Cannot find field.");
                continue;
            };
            // A null is an absent field, so it does not claim its oneof.
            if value.is_null() {
                continue;
            }
            match field.containing_oneof() {
                Some(oneof) if oneofs.contains(&oneof) => {
                    let cause = format!(
                        "oneof field '{}' is already set. Cannot set '{key}'",
                        oneof.name()
                    );
                    self.invalid_value(path, "oneof", &cause);
                }
                oneof => oneofs.extend(oneof),
            }
            self.field(path, key, &field, value, out);
        }
    }

    fn field(
        &mut self,
        parent: &Path,
        key: &str,
        field: &FieldDescriptor,
        value: &Value,
        out: &mut Vec<u8>,
    ) {
        let path = Path::Field(parent, field.name());
        match (value, field.kind()) {
            _ if field.is_list() => {
                let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                for (index, item) in items.iter().filter(|item| !item.is_null()).enumerate() {
                    self.value([parent, &Path::Item(&path, index)], field, item, out);
                }
            }
            (Value::Object(entries), Kind::Message(entry)) if entry.is_map_entry() => {
                let value_field = entry.map_entry_value_field();
                for (index, (key, item)) in entries.iter().filter(|it| !it.1.is_null()).enumerate()
                {
                    nested(field.number(), out, |out| {
                        encoding::string::encode(1, key, out);
                        self.value(
                            [parent, &Path::Field(&Path::Item(&path, index), "value")],
                            &value_field,
                            item,
                            out,
                        );
                    });
                }
            }
            (Value::Array(_), _) => {
                self.unknown_name(parent, key, "Proto field is not repeating, cannot start list.")
            }
            _ => self.value([parent, &path], field, value, out),
        }
    }

    /// One value of `field`. `parent` is the path of the message that has the field.
    fn value(
        &mut self,
        [parent, path]: [&Path; 2],
        field: &FieldDescriptor,
        value: &Value,
        out: &mut Vec<u8>,
    ) {
        match (&field.kind(), value) {
            (Kind::Message(message), Value::Object(object))
                if message.package_name() != "google.protobuf" =>
            {
                nested(field.number(), out, |out| self.message(path, message, object.iter(), out));
            }
            (Kind::Message(message), Value::Object(object))
                if self.origin == Origin::Store && message.name() == "Any" =>
            {
                encoding::message::encode(field.number(), &self.any(path, object), out);
            }
            (kind, Value::Object(_)) if kind.as_message().is_none() => {
                self.invalid_value(
                    parent,
                    path.field_name(),
                    "Starting an object on a scalar field",
                );
            }
            (kind, _) => {
                if self.scalar(field.number(), kind, value, out).is_none() {
                    self.invalid_value(path, &type_label(kind), &format!("{value}{}", hint(kind)));
                }
            }
        }
    }

    fn any(&mut self, path: &Path, object: &Map<String, Value>) -> Any {
        let type_url = object.get("@type").and_then(Value::as_str).unwrap_or_default();
        let name = type_url.rsplit('/').next().unwrap_or_default();
        let mut value = Vec::new();
        match look_up(|pool| pool.get_message_by_name(name)) {
            // Format 1 gave it a field `value`.
            Some(_) if name == "google.protobuf.Empty" => {}
            Some(descriptor) if descriptor.package_name() != "google.protobuf" => {
                self.message(
                    path,
                    &descriptor,
                    object.iter().filter(|it| it.0 != "@type"),
                    &mut value,
                );
            }
            _ => {
                self.invalid_value(path, "Any", &format!("Invalid type URL, unknown type: {name}"))
            }
        }
        Any { type_url: type_url.into(), value }
    }

    /// Encodes `value`, if it is a `kind` in some loose form. Query parameters are all text.
    fn scalar(&self, tag: u32, kind: &Kind, value: &Value, out: &mut Vec<u8>) -> Option<()> {
        let is_stored = self.origin == Origin::Store;
        let text = value.as_str();
        let number = || {
            value
                .as_f64()
                .or_else(|| text?.parse().ok())
                .filter(|it: &f64| is_stored || it.is_finite())
        };
        let int32 = || number().filter(|it| f64::from(*it as i32) == *it).map(|it| it as i32);
        match (kind, value) {
            (Kind::String, Value::String(text)) => encoding::string::encode(tag, text, out),
            (Kind::Bytes, Value::String(text)) => encoding::bytes::encode(tag, &base64(text)?, out),
            (Kind::Message(message), Value::String(text)) => {
                well_known(tag, message.name(), text, out)?
            }
            (Kind::Bool, _) => {
                encoding::bool::encode(
                    tag,
                    &value.as_bool().or_else(|| text?.to_lowercase().parse().ok())?,
                    out,
                );
            }
            (Kind::Int32, _) => encoding::int32::encode(tag, &int32()?, out),
            (Kind::Int64, _) => {
                encoding::int64::encode(tag, &value.as_i64().or_else(|| text?.parse().ok())?, out)
            }
            (Kind::Double, _) => encoding::double::encode(tag, &number()?, out),
            (Kind::Float, _) => encoding::float::encode(tag, &(number()? as f32), out),
            (Kind::Enum(values), _) => {
                let named = text.and_then(|text| values.get_value_by_name(&text.to_uppercase()));
                let numbered = || int32().filter(|it| is_stored || values.get_value(*it).is_some());
                encoding::int32::encode(tag, &named.map(|it| it.number()).or_else(numbered)?, out);
            }
            _ => return None,
        }
        Some(())
    }

    fn unknown_name(&mut self, path: &Path, name: &str, cause: &str) {
        self.report(path, |place| {
            format!("Invalid JSON payload received. Unknown name \"{name}\"{place}: {cause}")
        });
    }

    fn invalid_value(&mut self, path: &Path, label: &str, cause: &str) {
        self.report(path, |place| format!("Invalid value{place} ({label}), {cause}"));
    }

    fn report(&mut self, path: &Path, describe: impl FnOnce(&str) -> String) {
        if self.violations.len() < MAX_REPORTED {
            let field = path.to_string();
            let description =
                describe(&if field.is_empty() { String::new() } else { format!(" at '{field}'") });
            self.violations.push(FieldViolation { field, description, ..Default::default() });
        }
    }
}

impl Path<'_> {
    /// A map's value goes by the name of the map.
    fn field_name(&self) -> &str {
        match self {
            Self::Root => "",
            Self::Field(parent @ Self::Item(..), "value") => parent.field_name(),
            Self::Field(_, name) => name,
            Self::Item(list, _) => list.field_name(),
        }
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::Field(Self::Root, name) => f.write_str(name),
            Self::Field(parent, name) => write!(f, "{parent}.{name}"),
            Self::Item(list, index) => write!(f, "{list}[{index}]"),
        }
    }
}

/// Encodes what `fill` writes as a message in the field `tag`.
fn nested(tag: u32, out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    fill(out);
    let content = out.split_off(start);
    encoding::bytes::encode(tag, &content, out);
}

fn well_known(tag: u32, name: &str, text: &str, out: &mut Vec<u8>) -> Option<()> {
    match name {
        "Duration" => {
            // gcloud appends an `s` to the timeout of `node-groups resize`, so its documented
            // `--graceful-decommission-timeout="100s"` arrives as "100ss".
            let text = text.strip_suffix('s').filter(|text| text.ends_with('s')).unwrap_or(text);
            let span = text
                .parse::<Duration>()
                .ok()
                .filter(|it| DURATION_SECONDS.contains(&it.seconds))?;
            encoding::message::encode(tag, &span, out);
        }
        "Timestamp" => {
            let time = text
                .parse::<Timestamp>()
                .ok()
                .filter(|it| TIMESTAMP_SECONDS.contains(&it.seconds))?;
            encoding::message::encode(tag, &time, out);
        }
        "FieldMask" => {
            let paths = text.split(',').map(str::trim).filter(|path| !path.is_empty());
            encoding::message::encode(
                tag,
                &FieldMask { paths: paths.map(Into::into).collect() },
                out,
            );
        }
        _ => return None,
    }
    Some(())
}

/// In either alphabet, with or without padding.
fn base64(text: &str) -> Option<Vec<u8>> {
    static LENIENT: LazyLock<Encoding> = LazyLock::new(|| {
        let mut rules = BASE64_NOPAD.specification();
        rules.check_trailing_bits = false;
        rules.translate.from.push_str("-_");
        rules.translate.to.push_str("+/");
        rules.encoding().expect("the rules are consistent")
    });
    LENIENT.decode(text.trim_end_matches('=').as_bytes()).ok()
}

fn type_label(kind: &Kind) -> String {
    match kind {
        Kind::Message(message) => format!("type.googleapis.com/{}", message.full_name()),
        Kind::Enum(values) => format!("type.googleapis.com/{}", values.full_name()),
        scalar => format!("TYPE_{scalar:?}").to_uppercase(),
    }
}

fn hint(kind: &Kind) -> &'static str {
    match kind.as_message().map(MessageDescriptor::name) {
        Some("Duration") => ": a duration is a number of seconds followed by 's', such as \"300s\"",
        Some("Timestamp") => ": a time is in RFC 3339 form, such as \"2030-01-01T00:00:00Z\"",
        _ => "",
    }
}
