//! Hashes, and the ids that are made from them.

use std::hash::{BuildHasher, Hash};

use md5::{Digest, Md5};

/// The same in every run and release, for values that Google derives from a project or a name.
pub fn stable_hash(text: &str) -> u64 {
    u128::from_be_bytes(Md5::digest(text).into()) as u64
}

/// Twelve digits, as Google's project numbers have.
pub fn project_number(project: &str) -> u64 {
    100_000_000_000 + stable_hash(project) % 900_000_000_000
}

/// Quick, and may change between releases, so it is only for what is never stored.
pub fn index_hash(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

/// Sorts beside the other hashes of its `scope`, so that a change to one scope touches few tree nodes.
pub fn index_hash_within(scope: impl Hash, value: impl Hash) -> u64 {
    (index_hash(&scope) << 32) | (index_hash((scope, value)) >> 32)
}
