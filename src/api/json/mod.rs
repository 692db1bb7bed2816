//! The JSON dialect of Google's front end: protobuf's mapping, with Google's leniency and its wording
//! of errors.

mod read;
mod syntax;
mod write;

use std::ops::RangeInclusive;

use prost_reflect::MessageDescriptor;
pub use read::Origin;
use serde_json::{Value, json};
pub use syntax::parse;
pub use write::AsJson;

use super::{Encoding, Message, Result, Status, rpc};

/// The years 1 to 9999.
const TIMESTAMP_SECONDS: RangeInclusive<i64> = -62_135_596_800..=253_402_300_799;
/// 10,000 years either way.
const DURATION_SECONDS: RangeInclusive<i64> = -315_576_000_000..=315_576_000_000;

/// A client's message as protobuf.
pub fn to_protobuf(descriptor: &MessageDescriptor, value: &Value) -> Result<Vec<u8>> {
    read::read(descriptor, value, Origin::Client)
}

pub fn read<M: Message>(value: &Value, origin: Origin) -> Result<M> {
    M::decode(&*read::read(&M::descriptor(), value, origin)?)
        .map_err(|error| Status::invalid(error.to_string()))
}

/// Refuses the few values that protobuf can carry and JSON cannot.
pub fn check<M: Message>(message: &M) -> Result<()> {
    let protobuf = &message.encode_to_vec();
    let checked =
        AsJson { descriptor: &M::descriptor(), protobuf, has_enum_numbers: false }.check();
    checked.map_err(|error| Status::invalid(format!("Request contains an invalid value: {error}.")))
}

/// `protobuf` is an encoded `M` that has passed [`check`], or that the emulator has made.
pub(super) fn render<M: Message>(protobuf: &[u8], encoding: Encoding) -> Vec<u8> {
    let has_enum_numbers = encoding == Encoding::JsonIntEnums;
    let mut json = Vec::with_capacity(2 * protobuf.len() + 64);
    serde_json::to_writer(
        &mut json,
        &AsJson { descriptor: &M::descriptor(), protobuf, has_enum_numbers },
    )
    .expect("requests that JSON cannot express are refused");
    json
}

/// For a message that has been checked, or that the emulator has made.
pub fn to_value<M: Message>(message: &M) -> Value {
    json!(AsJson {
        descriptor: &M::descriptor(),
        protobuf: &message.encode_to_vec(),
        has_enum_numbers: false
    })
}

/// Google's error envelope.
pub fn error(status: &Status) -> Value {
    let mut error =
        json!({"code": status.code.http(), "message": status.message, "status": status.code});
    if !status.details.is_empty() {
        error["details"] = to_value(&rpc::Status::from(status.clone()))["details"].take();
    }
    json!({"error": error})
}
