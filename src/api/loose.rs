//! Settings as people type them: `"3"` for 3, `JOB` for `job`, `unavailable` for `UNAVAILABLE`.

use heck::{ToKebabCase, ToShoutySnakeCase};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// For `deserialize_with`, on a number, a switch or one of a few names.
pub fn read<'de, D: Deserializer<'de>, T: DeserializeOwned>(input: D) -> Result<T, D::Error> {
    let given = Value::deserialize(input)?;
    T::deserialize(&given).or_else(|error| {
        let plain = given.as_str().and_then(|text| {
            let unquoted = text.to_lowercase().parse().ok().filter(|it: &Value| !it.is_null());
            let names = [text.to_kebab_case(), text.to_shouty_snake_case()].map(Value::from);
            unquoted.into_iter().chain(names).find_map(|form| T::deserialize(form).ok())
        });
        plain.ok_or_else(|| D::Error::custom(error))
    })
}

/// A parser's message, without Rust's words for numbers.
pub fn in_plain_words(message: &str) -> String {
    const COUNT: &str = "expected a whole number that is not negative";
    const WHOLE: &str = "expected a whole number";
    let plain = [
        ("expected u64", COUNT),
        ("expected u32", COUNT),
        ("expected i64", WHOLE),
        ("expected i32", WHOLE),
        ("invalid digit found in string", WHOLE),
        ("invalid float literal", "expected a number"),
    ];
    plain.iter().fold(message.into(), |message: String, (own, words)| message.replace(own, words))
}
