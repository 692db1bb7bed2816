//! Files of YAML or JSON, with errors that say where the mistake is.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use prost_reflect::DynamicMessage;
use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer};
use serde_saphyr::{Error, Spanned, UserMessageFormatter};

use crate::api::{CachedMessage, Message, loose};

pub struct File<'a> {
    path: &'a Path,
    pub bytes: Vec<u8>,
}

impl<'a> File<'a> {
    /// `-` stands for stdin.
    pub fn read(path: &'a Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let read = match path.to_str() {
            Some("-") => std::io::stdin().read_to_end(&mut bytes),
            _ => std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
        };
        read.with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { path, bytes })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        // One anchor for many clusters is normal. The limits on nodes and bytes still stop a YAML bomb.
        let budget =
            serde_saphyr::budget! { enforce_alias_anchor_ratio: false, max_merge_keys: 50_000 };
        let options = serde_saphyr::options! { budget: budget };
        let mut track = serde_path_to_error::Track::new();
        let parsed = serde_saphyr::with_deserializer_from_reader_with_options(
            &*self.bytes,
            options,
            |yaml| T::deserialize(serde_path_to_error::Deserializer::new(yaml, &mut track)),
        );
        parsed.map_err(|error| {
            let (error, path) = (error.without_snippet(), self.path.display());
            let message =
                loose::in_plain_words(&error.render_with_formatter(&UserMessageFormatter));
            let start = error.location().map_or(1, |location| location.line() as usize);
            match unknown_field_line(&message, &String::from_utf8_lossy(&self.bytes), start) {
                Some((field, line)) => anyhow!("{path}, line {line}: unknown field '{field}'"),
                None => anyhow!("{path}: {}{message}{}", field_of(track), advice(error)),
            }
        })
    }

    pub fn origin<T>(&self, item: &Spanned<T>) -> String {
        format!("{}, line {}", self.path.display(), item.referenced.line())
    }
}

/// Such as `rules[0].times: `, or nothing for a mistake outside every field.
fn field_of(track: serde_path_to_error::Track) -> String {
    // `value` is the field of the `Spanned` that holds an entry, and `?` is a key that did not parse.
    let path = format!(".{}", track.path()).replacen(".value", "", 1).replace(".?", "");
    match path.trim_start_matches('.') {
        "" => String::new(),
        field => format!("{field}: "),
    }
}

fn advice(error: &Error) -> &'static str {
    match error {
        Error::IOError { .. } => "; save the file as UTF-8",
        Error::UnknownAnchor { .. } => "; put quotes around a value that starts with '*'",
        Error::Unexpected { expected: "string scalar", .. } => {
            "; put quotes around a value that starts with '{' or '['"
        }
        _ => "",
    }
}

/// Inside one of Google's bodies, the library reports the line where the enclosing map starts.
fn unknown_field_line<'a>(message: &'a str, text: &str, start: usize) -> Option<(&'a str, usize)> {
    let field = message.strip_prefix("unrecognized field name '")?.split('\'').next()?;
    let has_key = |line: &str| {
        line.split(field).skip(1).any(|rest| rest.trim_start_matches(['"', '\'']).starts_with(':'))
    };
    Some((field, start + text.lines().skip(start.saturating_sub(1)).position(has_key)?))
}

/// For a key whose entries are all commented out.
pub fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    input: D,
) -> Result<T, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

/// A message of the API. The parser is asked for each field's type, so `imageVersion: 2.3` is text
/// and a mistake keeps its line.
pub fn message<'de, M: Message, D: Deserializer<'de>>(
    yaml: D,
) -> Result<CachedMessage<M>, D::Error> {
    let message = DynamicMessage::deserialize(M::descriptor(), yaml)?;
    message.transcode_to::<M>().map(Into::into).map_err(serde::de::Error::custom)
}
