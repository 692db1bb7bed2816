//! The emulator's mapping between protobuf and JSON, against `prost-reflect`'s.

use dataproc_emulator::api::json::{self, AsJson, Origin};
use dataproc_emulator::api::longrunning::Operation;
use dataproc_emulator::api::{Message, look_up, v1};
use dataproc_emulator::server::methods::Method;
use proptest::prelude::*;
use prost::Message as _;
use prost_reflect::{DynamicMessage, Kind, MapKey, MessageDescriptor, SerializeOptions, Value};
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

const TEXTS: [&str; 4] = ["", "plain", "\"é\\\n\u{0}", "7"];

fn random_message(descriptor: MessageDescriptor, depth: u32, rng: &mut Pcg64Mcg) -> DynamicMessage {
    let nanos = *[0, 1, 250_000_000, 999_999_000].choose(rng).unwrap();
    let special = match descriptor.full_name() {
        "google.protobuf.Timestamp" => {
            prost_types::Timestamp { seconds: rng.random_range(-1 << 35..1 << 37), nanos }
                .encode_to_vec()
        }
        "google.protobuf.Duration" => {
            prost_types::Duration { seconds: rng.random_range(0..1 << 30), nanos }.encode_to_vec()
        }
        "google.protobuf.FieldMask" => {
            prost_types::FieldMask { paths: vec!["a_b.c".into(), "d".into()] }.encode_to_vec()
        }
        "google.protobuf.Any" => {
            let name = ["Job", "WorkflowMetadata", "Batch"].choose(rng).unwrap();
            let name = format!("google.cloud.dataproc.v1.{name}");
            let packed = random_message(
                look_up(|pool| pool.get_message_by_name(&name)).unwrap(),
                depth + 1,
                rng,
            );
            prost_types::Any {
                type_url: format!("type.googleapis.com/{name}"),
                value: packed.encode_to_vec(),
            }
            .encode_to_vec()
        }
        // It is always one of its kinds, and JSON has no number for NaN.
        "google.protobuf.Value" => {
            prost_types::Value::from(*TEXTS.choose(rng).unwrap()).encode_to_vec()
        }
        _ => return random_fields(descriptor, depth, rng),
    };
    DynamicMessage::decode(descriptor, &*special).unwrap()
}

fn random_fields(descriptor: MessageDescriptor, depth: u32, rng: &mut Pcg64Mcg) -> DynamicMessage {
    let mut message = DynamicMessage::new(descriptor.clone());
    for field in descriptor.fields() {
        if !rng.random_ratio(2, 2 + depth) {
            continue;
        }
        let count = rng.random_range(0..3);
        let mut random = |kind| random_value(kind, depth + 1, rng);
        let value = match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                let keys = TEXTS[..count].iter().map(|key| MapKey::String(key.to_string()));
                Value::Map(
                    keys.map(|key| (key, random(entry.map_entry_value_field().kind()))).collect(),
                )
            }
            kind if field.is_list() => {
                Value::List((0..count).map(|_| random(kind.clone())).collect())
            }
            kind => random(kind),
        };
        message.set_field(&field, value);
    }
    message
}

fn random_value(kind: Kind, depth: u32, rng: &mut Pcg64Mcg) -> Value {
    let float = *[0.0, 0.1, -3.0, 1e30, f64::NEG_INFINITY].choose(rng).unwrap();
    match kind {
        Kind::Message(descriptor) => Value::Message(random_message(descriptor, depth, rng)),
        Kind::Enum(values) => Value::EnumNumber(
            values.values().map(|it| it.number()).chain([-77]).choose(rng).unwrap(),
        ),
        Kind::String => Value::String(TEXTS.choose(rng).unwrap().to_string()),
        Kind::Bytes => Value::Bytes(rng.random::<[u8; 4]>().to_vec().into()),
        Kind::Bool => Value::Bool(rng.random()),
        Kind::Int32 => Value::I32(rng.random::<i32>() >> rng.random_range(0..32)),
        Kind::Int64 => Value::I64(rng.random::<i64>() >> rng.random_range(0..64)),
        Kind::Double => Value::F64(float),
        Kind::Float => Value::F32(float as f32),
        other => panic!("the JSON mapping does not know {other:?}"),
    }
}

/// Packed messages are compared as JSON, since their maps come in no fixed order.
fn survives_being_stored<M: Message>(rng: &mut Pcg64Mcg) {
    let stored =
        json::to_value(&random_message(M::descriptor(), 0, rng).transcode_to::<M>().unwrap());
    assert_eq!(json::to_value(&json::read::<M>(&stored, Origin::Store).unwrap()), stored);
}

proptest! {
    #![proptest_config(super::config(12))]

    #[test]
    fn every_request_and_reply_is_written_as_the_library_writes_it(seed: u64, has_enum_numbers: bool) {
        let mut methods: Vec<_> = Method::all().filter_map(|method| method.descriptor().ok()).collect();
        methods.sort_by_key(|method| method.full_name());
        let rng = &mut Pcg64Mcg::seed_from_u64(seed);
        for descriptor in methods.iter().flat_map(|method| [method.input(), method.output()]) {
            let message = random_message(descriptor.clone(), 0, rng);
            let options = SerializeOptions::new().use_enum_numbers(has_enum_numbers);
            let expected = message.serialize_with_options(serde_json::value::Serializer, &options).unwrap();
            let own = AsJson { descriptor: &descriptor, protobuf: &message.encode_to_vec(), has_enum_numbers };
            prop_assert_eq!(serde_json::json!(own), expected);
        }
    }

    #[test]
    fn what_is_stored_is_read_back(seed: u64) {
        let rng = &mut Pcg64Mcg::seed_from_u64(seed);
        survives_being_stored::<Operation>(rng);
        survives_being_stored::<v1::AutoscalingPolicy>(rng);
        survives_being_stored::<v1::Batch>(rng);
        survives_being_stored::<v1::Cluster>(rng);
        survives_being_stored::<v1::Job>(rng);
        survives_being_stored::<v1::Session>(rng);
        survives_being_stored::<v1::WorkflowTemplate>(rng);
        survives_being_stored::<dataproc_emulator::api::iam::Policy>(rng);
    }
}
