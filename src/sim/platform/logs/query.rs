//! The Logging query language. As on Google, text is compared without regard to case except by
//! regular expressions, and a comparison with a field that an entry lacks is false.

use std::borrow::Cow;
use std::sync::Arc;

use regex_lite::Regex;

use super::entry::Fields;
use super::journal::key_at;
use super::{Entry, Severity};
use crate::api::filter::{self, Comparison, Expr, Operator};
use crate::api::{Result, Time};
use crate::sim::{Row, World};

/// Fields of an entry that the emulator never sets.
const ABSENT: [&str; 7] = [
    "textpayload",
    "trace",
    "spanid",
    "tracesampled",
    "httprequest",
    "operation",
    "sourcelocation",
];
/// The resource labels that the journal has an index for, the most selective first.
const INDEXED: [&str; 4] = ["jobid", "batchid", "sessionid", "clustername"];

pub struct Query {
    conjuncts: Vec<Expr<Test>>,
}

enum Test {
    Timestamp(Operator, Time),
    Severity(Operator, Severity),
    Text(Field, Condition),
}

#[derive(PartialEq)]
enum Field {
    LogName,
    LogId,
    InsertId,
    ResourceType,
    ResourceLabel(String),
    Label(String),
    Json(String),
    Proto(String),
    /// What a bare word searches.
    Any,
    Absent,
}

enum Condition {
    /// The text is in lower case.
    Compare(Operator, String),
    Regex {
        regex: Regex,
        wanted: bool,
    },
}

/// Where an entry is: the key of its chunk, and its position there.
pub type Place = (Arc<str>, usize);

impl Entry<'_> {
    pub fn place(&self) -> Place {
        (self.chunk.key().clone(), self.position)
    }
}

impl Query {
    pub fn new(text: &str) -> Result<Self> {
        Ok(Self { conjuncts: filter::conjuncts(text, &Test::new)? })
    }

    /// The matching entries that come after `last` in the order asked for.
    pub fn run<'a>(
        &'a self,
        world: &'a World,
        newest_first: bool,
        last: Option<Place>,
    ) -> impl Iterator<Item = Entry<'a>> + use<'a> {
        let (mut first, mut end) = (Time::default(), Time::MAX);
        for test in self.required() {
            if let Test::Timestamp(operator, time) = test {
                use std::cmp::Ordering::{Greater, Less};
                first = if operator.accepts(Less) { first } else { first.max(*time) };
                end = if operator.accepts(Greater) { end } else { end.min(*time) };
            }
        }
        let mut first: Arc<str> = key_at(first).into();
        let mut end: Arc<str> = (key_at(end) + "~").into();
        match &last {
            Some((key, _)) if newest_first => end = end.min(key.clone()),
            Some((key, _)) => first = first.max(key.clone()),
            None => {}
        }
        let mut entries = world.chunks(first..=end, self.resource_id()).flat_map(|chunk| {
            (0..chunk.lines.len()).map(move |position| Entry { chunk, position })
        });
        let is_seen = move |entry: &Entry| {
            last.as_ref().is_some_and(|(key, position)| {
                key == entry.chunk.key()
                    && if newest_first {
                        entry.position >= *position
                    } else {
                        entry.position <= *position
                    }
            })
        };
        std::iter::from_fn(move || if newest_first { entries.next_back() } else { entries.next() })
            .skip_while(is_seen)
            .filter(|entry| self.conjuncts.iter().all(|it| it.holds(&|test| test.passes(*entry))))
    }

    fn required(&self) -> impl Iterator<Item = &Test> {
        self.conjuncts.iter().filter_map(Expr::as_test)
    }

    fn resource_id(&self) -> Option<&str> {
        INDEXED.iter().find_map(|label| {
            self.required().find_map(|test| match test {
                Test::Text(Field::ResourceLabel(key), Condition::Compare(Operator::Equal, id)) => {
                    (key == label).then_some(id.as_str())
                }
                _ => None,
            })
        })
    }
}

/// The same for `logName` and `log_name`.
fn folded(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| *c != '_').map(|c| c.to_ascii_lowercase())
}

impl Test {
    fn new(comparison: Comparison) -> Result<Self, String> {
        let path: String = folded(&comparison.field).collect();
        let Comparison { operator, value, position, .. } = &comparison;
        let is_ordering =
            !matches!(operator, Operator::Matches | Operator::NotMatches | Operator::Has);
        let field = match path.split_once('.').unwrap_or((&path, "")) {
            ("timestamp" | "receivetimestamp" | "severity", "") if !is_ordering => {
                return Err(comparison.unsupported_operator());
            }
            ("timestamp" | "receivetimestamp", "") => {
                let time = value.parse().or_else(|_| format!("{value}T00:00:00Z").parse());
                let refusal = |_| format!("'{value}' at position {position} is not an RFC 3339 time.");
                return Ok(Self::Timestamp(*operator, time.map_err(refusal)?));
            }
            ("severity", "") => {
                let number = || value.parse::<i32>().ok()?.try_into().ok();
                let severity = Severity::from_str_name(&value.to_uppercase()).or_else(number);
                let refusal = || format!("'{value}' at position {position} is not a severity such as WARNING.");
                return Ok(Self::Severity(*operator, severity.ok_or_else(refusal)?));
            }
            ("", "") => Field::Any,
            ("logname", "") => Field::LogName,
            ("logid", "") => Field::LogId,
            ("insertid", "") => Field::InsertId,
            ("resource", "type") => Field::ResourceType,
            ("resource", rest) if rest.starts_with("labels.") => {
                Field::ResourceLabel(rest["labels.".len()..].into())
            }
            ("labels", key) => Field::Label(key.into()),
            ("jsonpayload", key) => Field::Json(key.into()),
            ("protopayload", key) => Field::Proto(key.into()),
            (name, _) if ABSENT.contains(&name) => Field::Absent,
            _ => return Err(comparison.unknown_field("logName, resource.type, resource.labels.KEY, severity, timestamp, labels.KEY, jsonPayload.KEY, protoPayload.KEY")),
        };
        let condition = match comparison.regex()? {
            Some(regex) => Condition::Regex { regex, wanted: *operator == Operator::Matches },
            None if field == Field::LogId => {
                Condition::Compare(*operator, value.to_lowercase().replace("%2f", "/"))
            }
            None => Condition::Compare(*operator, value.to_lowercase()),
        };
        Ok(Self::Text(field, condition))
    }

    fn passes(&self, entry: Entry) -> bool {
        let (field, condition) = match self {
            Self::Timestamp(operator, time) => return operator.accepts(entry.chunk.time.cmp(time)),
            Self::Severity(operator, level) => {
                return operator.accepts(entry.line().severity.cmp(level));
            }
            Self::Text(field, condition) => (field, condition),
        };
        // A key stands for every field under it.
        let among = |fields: Fields, key: &str| {
            let is_named = |name| {
                let mut name = folded(name);
                key.is_empty()
                    || key.chars().all(|c| name.next() == Some(c))
                        && matches!(name.next(), None | Some('.'))
            };
            fields.iter().any(|(name, text)| is_named(name) && condition.holds(text))
        };
        match field {
            Field::LogName => condition.holds(&entry.line().log.name(entry.project())),
            Field::LogId => condition.holds(entry.line().log.id()),
            Field::InsertId => condition.holds(&entry.insert_id()),
            Field::ResourceType => condition.holds(entry.resource_type()),
            Field::ResourceLabel(key) => among(entry.resource_labels(), key),
            Field::Label(key) => among(entry.labels(), key),
            Field::Json(key) => among(entry.json_payload(), key),
            Field::Proto(key) => among(entry.proto_payload(), key),
            Field::Any => {
                let groups = [
                    Entry::json_payload,
                    Entry::proto_payload,
                    Entry::resource_labels,
                    Entry::labels,
                ];
                condition.holds(entry.line().log.id())
                    || groups.iter().any(|group| among(group(entry), ""))
            }
            Field::Absent => false,
        }
    }
}

impl Condition {
    fn holds(&self, text: &str) -> bool {
        let lower = || {
            if text.chars().any(char::is_uppercase) {
                text.to_lowercase().into()
            } else {
                Cow::Borrowed(text)
            }
        };
        match self {
            Self::Regex { regex, wanted } => regex.is_match(text) == *wanted,
            Self::Compare(Operator::Has, part) => part == "*" || lower().contains(part),
            Self::Compare(operator, value) => operator.accepts((*lower()).cmp(value)),
        }
    }
}
