use std::cmp::Reverse;
use std::sync::Arc;

use imbl::OrdSet;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Content, split_uri};
use crate::api::Time;
use crate::sim::Row;
use crate::sim::kernel::index_hash;

/// The JSON API's writable fields, such as `contentType` and `metadata`.
pub type Attributes = Map<String, Value>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Object {
    /// `gs://BUCKET/NAME`
    pub uri: Arc<str>,
    pub generation: i64,
    pub updated: Time,
    pub content: Content,
    /// How often its attributes have changed since it was written.
    #[serde(default)]
    pub patches: u32,
    /// Whether the config put it here, so that it goes when the config no longer has it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_seeded: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attributes: Option<Arc<Attributes>>,
}

impl Object {
    pub fn new(uri: impl Into<Arc<str>>, generation: i64, updated: Time, content: Content) -> Self {
        Self {
            uri: uri.into(),
            generation,
            updated,
            content,
            patches: 0,
            is_seeded: false,
            attributes: None,
        }
    }

    pub fn bucket(&self) -> &str {
        split_uri(&self.uri).unwrap_or_default().0
    }

    pub fn name(&self) -> &str {
        split_uri(&self.uri).unwrap_or_default().1
    }

    pub fn metageneration(&self) -> i64 {
        i64::from(self.patches) + 1
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.as_ref()?.get(name)?.as_str()
    }

    pub fn content_type(&self) -> &str {
        self.attribute("contentType").unwrap_or(match self.content {
            Content::Text(_) => "text/plain; charset=utf-8",
            _ => "application/octet-stream",
        })
    }
}

impl Row for Object {
    fn key(&self) -> &Arc<str> {
        &self.uri
    }
}

/// Objects by their directory and generation, which is how history servers find the newest.
#[derive(Clone, Default)]
pub(super) struct ByAge(OrdSet<(u64, Reverse<i64>, Arc<str>)>);

impl ByAge {
    pub fn insert(&mut self, uri: &Arc<str>, generation: i64) {
        self.0.extend(Self::place(uri, generation));
    }

    pub fn remove(&mut self, uri: &Arc<str>, generation: i64) {
        Self::place(uri, generation).inspect(|place| drop(self.0.remove(place)));
    }

    /// The URIs directly in `directory`, which ends in a slash.
    pub fn newest_in<'a>(
        &'a self,
        directory: &str,
    ) -> impl Iterator<Item = &'a Arc<str>> + use<'a> {
        let wanted = index_hash(directory);
        let places = self.0.range((wanted, Reverse(i64::MAX), Arc::default())..);
        places.take_while(move |(directory, ..)| *directory == wanted).map(|(.., uri)| uri)
    }

    /// Driver output is left out: there is much of it, and no history server reads it.
    fn place(uri: &Arc<str>, generation: i64) -> Option<(u64, Reverse<i64>, Arc<str>)> {
        let is_listed = !uri.contains("/google-cloud-dataproc-metainfo/") && !uri.ends_with('/');
        is_listed.then(|| {
            (index_hash(uri.trim_end_matches(|c| c != '/')), Reverse(generation), uri.clone())
        })
    }
}
