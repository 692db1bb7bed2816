//! List filters. One parser reads the syntax of AIP-160, of which each list allows a part;
//! a list describes its items with [`Field`]s, and a parsed filter is checked against them.

mod expr;
mod parse;

use std::borrow::Cow;

pub use expr::{Comparison, Expr, Operator};
pub use parse::parse;

use super::{Result, Status, StringMap, Time};

/// Each can take a megabyte once it is compiled.
const MAX_REGEXES: usize = 50;

/// How much of the syntax a list takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// Equalities and time comparisons joined by AND: clusters, jobs and operations.
    Conjunctions,
    /// Also OR, NOT, `!=` and `:`: the serverless resources.
    Full,
}

/// Something that a filter can ask about an item of type `R`.
pub struct Field<R: 'static> {
    /// In snake case; filters may use either spelling.
    pub name: &'static str,
    pub source: Source<R>,
    /// Whether the list keeps an index from this field's values to its items.
    pub indexed: bool,
}

pub enum Source<R: 'static> {
    Text(fn(&R) -> &str),
    Time(fn(&R) -> Time),
    /// One of `values`. An item has two: its state, and its group of states, such as ACTIVE.
    State {
        values: &'static [&'static str],
        of: fn(&R) -> [&'static str; 2],
    },
    /// A map, asked about as `NAME.KEY`.
    Labels(fn(&R) -> Cow<'_, StringMap>),
}

/// An equality that an index can look up: field, label key (or nothing) and value.
pub type Facet<'a> = [&'a str; 3];

impl<R> Field<R> {
    pub const fn new(name: &'static str, source: Source<R>) -> Self {
        Self { name, source, indexed: false }
    }

    pub const fn indexed(name: &'static str, source: Source<R>) -> Self {
        Self { name, source, indexed: true }
    }

    /// Every equality on this field that `item` satisfies.
    pub fn facets(&self, item: &R, mut visit: impl FnMut(Facet)) {
        match &self.source {
            Source::Text(text) => visit([self.name, "", text(item)]),
            Source::State { of, .. } => {
                of(item).iter().for_each(|state| visit([self.name, "", state]))
            }
            Source::Labels(labels) => {
                labels(item).iter().for_each(|(key, value)| visit([self.name, key, value]))
            }
            Source::Time(_) => {}
        }
    }
}

/// A filter that is known to make sense for items of type `R`.
pub struct Filter<R: 'static> {
    fields: &'static [Field<R>],
    conjuncts: Vec<Expr<Test<R>>>,
}

struct Test<R: 'static> {
    field: &'static Field<R>,
    key: String,
    operator: Operator,
    value: String,
    time: Time,
}

/// Parses `text`, and has `check` turn each comparison into a test.
pub fn conjuncts<T>(
    text: &str,
    check: &impl Fn(Comparison) -> Result<T, String>,
) -> Result<Vec<Expr<T>>> {
    let expression = parse(text).map_err(invalid)?;
    if expression.tests().filter(|it| it.is_regex()).count() > MAX_REGEXES {
        return Err(invalid(format!("it has more than {MAX_REGEXES} regular expressions.")));
    }
    let conjuncts = expression.into_conjuncts();
    conjuncts.into_iter().map(|it| it.try_map(check).map_err(invalid)).collect()
}

fn invalid(cause: String) -> Status {
    Status::invalid(format!("Invalid filter: {cause}"))
}

impl<R> Filter<R> {
    pub fn new(text: &str, fields: &'static [Field<R>], dialect: Dialect) -> Result<Self> {
        let conjuncts = conjuncts(text, &|comparison| Test::new(comparison, fields, dialect))?;
        if dialect == Dialect::Conjunctions && conjuncts.iter().any(|it| it.as_test().is_none()) {
            return Err(invalid("this list supports only the logical AND operator.".into()));
        }
        Ok(Self { fields, conjuncts })
    }

    pub fn everything(fields: &'static [Field<R>]) -> Self {
        Self { fields, conjuncts: Vec::new() }
    }

    /// Narrows the filter by a request parameter.
    pub fn require(&mut self, field: &str, value: &str) {
        let field = self.fields.iter().find(|it| it.name == field).expect("a field of this list");
        let (key, value, time) = (String::new(), value.into(), Time::default());
        self.conjuncts.push(Expr::Test(Test {
            field,
            key,
            operator: Operator::Equal,
            value,
            time,
        }));
    }

    pub fn is_empty(&self) -> bool {
        self.conjuncts.is_empty()
    }

    pub fn matches(&self, item: &R) -> bool {
        self.conjuncts.iter().all(|conjunct| conjunct.holds(&|test| test.matches(item)))
    }

    /// The indexed equalities that every match satisfies.
    pub fn facets(&self) -> impl Iterator<Item = Facet<'_>> {
        self.conjuncts.iter().filter_map(|conjunct| match conjunct {
            Expr::Test(Test { field, key, operator: Operator::Equal, value, .. })
                if field.indexed && !value.contains('*') =>
            {
                Some([field.name, key, value])
            }
            _ => None,
        })
    }
}

impl<R> Test<R> {
    fn new(
        comparison: Comparison,
        fields: &'static [Field<R>],
        dialect: Dialect,
    ) -> Result<Self, String> {
        let Comparison { field: path, operator, value, position } = comparison.clone();
        let Some((field, key)) =
            fields.iter().find_map(|field| Some((field, key_in(field, &path)?)))
        else {
            let names: Vec<_> = fields.iter().map(spelling).collect();
            return Err(comparison.unknown_field(&names.join(", ")));
        };
        let mut time = Time::default();
        let allowed = match (&field.source, operator) {
            (Source::Time(_), _) => {
                time = value.parse().map_err(|_| {
                    format!("'{value}' at position {position} is not an RFC 3339 time.")
                })?;
                !matches!(operator, Operator::Has | Operator::Matches | Operator::NotMatches)
            }
            (Source::State { values, .. }, _) if value != "*" && !values.contains(&&*value) => {
                return Err(format!(
                    "'{value}' at position {position} is not one of {}.",
                    values.join(", ")
                ));
            }
            (_, Operator::Equal) => true,
            (_, Operator::NotEqual | Operator::Has) => dialect == Dialect::Full,
            _ => false,
        };
        if !allowed {
            return Err(comparison.unsupported_operator());
        }
        Ok(Self { field, key: key.into(), operator, value, time })
    }

    fn matches(&self, item: &R) -> bool {
        let equals = |actual: &str| match self.operator {
            Operator::Has if actual.contains(&self.value) => true,
            _ => wildcard_match(&self.value, actual),
        };
        let found = match &self.field.source {
            Source::Time(time) => return self.operator.accepts(time(item).cmp(&self.time)),
            Source::Text(text) => equals(text(item)),
            Source::State { of, .. } => {
                of(item).iter().any(|state| wildcard_match(&self.value, state))
            }
            Source::Labels(labels) => {
                labels(item).get(&self.key).is_some_and(|value| equals(value))
            }
        };
        found != (self.operator == Operator::NotEqual)
    }
}

/// If `path` names `field`, the label key in it, or nothing for a plain field.
fn key_in<'a, R>(field: &Field<R>, path: &'a str) -> Option<&'a str> {
    match field.source {
        Source::Labels(_) => path.strip_prefix(field.name)?.strip_prefix('.'),
        _ => field.name.replace('_', "").eq_ignore_ascii_case(&path.replace('_', "")).then_some(""),
    }
}

fn spelling<R>(field: &Field<R>) -> String {
    let suffix = if matches!(field.source, Source::Labels(_)) { ".KEY" } else { "" };
    format!("{}{suffix}", field.name)
}

/// Whether `text` is `pattern` with each `*` replaced by any run of characters.
pub fn wildcard_match(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    inside.is_some_and(|inside| {
        middle.split('*').try_fold(inside, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
    })
}
