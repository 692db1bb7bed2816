//! For `#[serde(with)]`: one of Google's enums, stored as its number.

use std::fmt::Display;

use serde::{Deserialize, Deserializer, Serializer, de};

pub fn serialize<E: Copy + Into<i32>, S: Serializer>(value: &E, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_i32((*value).into())
}

pub fn deserialize<'de, E: TryFrom<i32, Error: Display>, D: Deserializer<'de>>(
    input: D,
) -> Result<E, D::Error> {
    i32::deserialize(input)?.try_into().map_err(de::Error::custom)
}
