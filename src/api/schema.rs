//! The interface data: descriptors, REST routes and what derives from them.

use std::ops::Range;
use std::sync::LazyLock;

use heck::ToSnakeCase;
use prost_reflect::{DescriptorPool, MessageDescriptor};
use prost_types::{Any, FieldMask};

pub const DESCRIPTORS: &[u8] = include_bytes!("../../openapi/descriptors.binpb");

/// Cloud Logging and Cloud Monitoring, on top of [`DESCRIPTORS`].
pub const TELEMETRY: &[u8] = include_bytes!("../../openapi/telemetry.binpb");

pub const ROUTES: &[Route] = include!(concat!(env!("OUT_DIR"), "/routes.rs"));

/// One HTTP binding of a method.
#[derive(Debug)]
pub struct Route {
    /// The full name, such as `google.longrunning.Operations.GetOperation`.
    pub method: &'static str,
    pub verb: &'static str,
    /// With a `*` for each id.
    pub path: &'static str,
    pub variables: &'static [Variable],
    /// The request field that the body fills: `*` for the whole request, empty for none.
    pub body: &'static str,
}

/// A request field that a path fills.
#[derive(Debug)]
pub struct Variable {
    pub name: &'static str,
    /// Of the field and those that enclose it, the outermost first.
    pub numbers: &'static [u32],
    pub segments: Range<usize>,
}

pub fn pool() -> &'static DescriptorPool {
    static POOL: LazyLock<DescriptorPool> =
        LazyLock::new(|| DescriptorPool::decode(DESCRIPTORS).expect("the descriptors are valid"));
    &POOL
}

/// Searches Dataproc's descriptors and then the others, which are decoded only now.
pub fn look_up<T>(find: impl Fn(&DescriptorPool) -> Option<T>) -> Option<T> {
    static WHOLE: LazyLock<DescriptorPool> = LazyLock::new(|| {
        let mut whole = pool().clone();
        whole.decode_file_descriptor_set(TELEMETRY).expect("the descriptors are valid");
        whole
    });
    find(pool()).or_else(|| find(&WHOLE))
}

/// A generated message.
pub trait Message: prost::Name + Default + Clone + 'static {
    fn descriptor() -> MessageDescriptor {
        look_up(|pool| pool.get_message_by_name(&Self::full_name()))
            .expect("generated from these descriptors")
    }
}

impl<M: prost::Name + Default + Clone + 'static> Message for M {}

pub trait Request: Message {
    /// The resource or collection that the request addresses, such as `projects/p/regions/r/jobs`.
    fn resource(&self) -> String;
}

include!(concat!(env!("OUT_DIR"), "/requests.rs"));

pub fn pack<M: Message>(message: &M) -> Any {
    Any { type_url: M::type_url(), value: message.encode_to_vec() }
}

/// A mask's paths in snake case. Google accepts both spellings, and clients differ.
pub fn mask_paths(mask: Option<&FieldMask>) -> Vec<String> {
    let snake_case =
        |path: &String| path.split('.').map(str::to_snake_case).collect::<Vec<_>>().join(".");
    mask.iter()
        .flat_map(|mask| &mask.paths)
        .filter(|path| !path.is_empty())
        .map(snake_case)
        .collect()
}
