//! A parsed filter.

use std::cmp::Ordering;

use regex_lite::Regex;

use crate::api::regex;

#[derive(Clone, Debug, PartialEq)]
pub enum Expr<T = Comparison> {
    All(Vec<Self>),
    Any(Vec<Self>),
    Not(Box<Self>),
    Test(T),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    /// Empty for a bare word.
    pub field: String,
    pub operator: Operator,
    pub value: String,
    /// Where the comparison starts, in characters from 1.
    pub position: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Has,
    Matches,
    NotMatches,
}

impl<T> Expr<T> {
    pub fn holds(&self, test: &impl Fn(&T) -> bool) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.holds(test)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(test)),
            Self::Not(part) => !part.holds(test),
            Self::Test(leaf) => test(leaf),
        }
    }

    pub fn as_test(&self) -> Option<&T> {
        if let Self::Test(test) = self { Some(test) } else { None }
    }

    pub fn tests(&self) -> Box<dyn Iterator<Item = &T> + '_> {
        match self {
            Self::All(parts) | Self::Any(parts) => Box::new(parts.iter().flat_map(Self::tests)),
            Self::Not(part) => part.tests(),
            Self::Test(test) => Box::new(std::iter::once(test)),
        }
    }

    pub fn into_conjuncts(self) -> Vec<Self> {
        match self {
            Self::All(parts) => parts.into_iter().flat_map(Self::into_conjuncts).collect(),
            other => vec![other],
        }
    }

    pub fn try_map<U, E>(self, convert: &impl Fn(T) -> Result<U, E>) -> Result<Expr<U>, E> {
        let each = |parts: Vec<Self>| {
            parts.into_iter().map(|it| it.try_map(convert)).collect::<Result<_, _>>()
        };
        Ok(match self {
            Self::All(parts) => Expr::All(each(parts)?),
            Self::Any(parts) => Expr::Any(each(parts)?),
            Self::Not(part) => Expr::Not(Box::new(part.try_map(convert)?)),
            Self::Test(leaf) => Expr::Test(convert(leaf)?),
        })
    }
}

impl Comparison {
    /// The regular expression, if the operator takes one.
    pub fn regex(&self) -> Result<Option<Regex>, String> {
        let refusal = |error| {
            format!("the regular expression at position {} is invalid: {error}.", self.position)
        };
        self.is_regex().then(|| regex::compile(&self.value).map_err(refusal)).transpose()
    }

    pub(super) fn is_regex(&self) -> bool {
        matches!(self.operator, Operator::Matches | Operator::NotMatches)
    }

    pub fn unknown_field(&self, known: &str) -> String {
        match self {
            Self { field, value, position, .. } if field.is_empty() => {
                format!("expected an operator such as '=' after '{value}' at position {position}.")
            }
            Self { field, position, .. } => {
                format!("unknown field '{field}' at position {position}; the fields are {known}.")
            }
        }
    }

    pub fn unsupported_operator(&self) -> String {
        format!("'{}' at position {} does not support that operator.", self.field, self.position)
    }

    /// The same field, compared with something else.
    pub(super) fn with(&self, operator: Operator, value: String) -> Expr {
        Expr::Test(Self { operator, value, ..self.clone() })
    }
}

impl Operator {
    pub fn accepts(self, ordering: Ordering) -> bool {
        match self {
            Self::Equal | Self::Has | Self::Matches => ordering.is_eq(),
            Self::NotEqual | Self::NotMatches => ordering.is_ne(),
            Self::Less => ordering.is_lt(),
            Self::LessOrEqual => ordering.is_le(),
            Self::Greater => ordering.is_gt(),
            Self::GreaterOrEqual => ordering.is_ge(),
        }
    }
}
