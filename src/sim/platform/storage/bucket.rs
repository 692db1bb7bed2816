//! A bucket as its readers see it: its uploads, and the files of every project that writes to it.
//! An upload deletes the file of its name, so where there are both, the file is the newer.

use std::cmp::Reverse;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{BucketRow, FileIndex, Object, Uploads, no_such_object};
use crate::api::Result;
use crate::api::filter::wildcard_match;

#[derive(Clone)]
pub struct Bucket {
    pub row: BucketRow,
    pub uploads: Uploads,
    pub files: Vec<FileIndex>,
}

/// An item of a listing.
pub enum Listed {
    Object(Object),
    /// Stands for every object whose name starts with it.
    Prefix(String),
}

/// Where a listing goes on.
#[derive(Serialize, Deserialize)]
pub enum Resume {
    AfterObject(String),
    AfterPrefix(String),
}

/// The names that start with `prefix` and lie in `start..end`, folded at the first `delimiter`.
/// Any of these can be empty.
#[derive(Clone, Copy, Default)]
pub struct ListingQuery<'a> {
    pub prefix: &'a str,
    pub delimiter: &'a str,
    pub start: &'a str,
    pub end: &'a str,
}

impl Bucket {
    pub fn find(&self, name: &str) -> Option<Object> {
        let uri = self.row.uri_of(name);
        self.file_at(&uri).or_else(|| self.uploads.objects.find(&uri).cloned())
    }

    pub(super) fn file_at(&self, uri: &str) -> Option<Object> {
        self.files.iter().filter_map(|files| files.find(uri)).max_by_key(recency)
    }

    pub fn object(&self, name: &str) -> Result<Object> {
        self.find(name).ok_or_else(|| no_such_object(&self.row.name, name))
    }

    pub fn list<'a>(
        &'a self,
        query: ListingQuery<'a>,
        resume: Option<Resume>,
        is_wanted: impl Fn(&str) -> bool + 'a,
    ) -> impl Iterator<Item = Listed> + 'a {
        let ListingQuery { prefix, delimiter, start, end } = query;
        let seek =
            move |name: String| self.objects_from(prefix, name.as_str().max(start).max(prefix));
        let mut objects = resume.map_or(Some(String::new()), |it| it.next_name()).map(seek);
        std::iter::from_fn(move || {
            let is_past_end = |object: &Object| !end.is_empty() && object.name() >= end;
            let object = objects.as_mut()?.find(|it| is_past_end(it) || is_wanted(it.name()));
            let object = object.filter(|it| !is_past_end(it))?;
            let name = object.name();
            let Some(cut) = name[prefix.len()..].find(delimiter).filter(|_| !delimiter.is_empty())
            else {
                return Some(Listed::Object(object));
            };
            let folder = Listed::Prefix(name[..prefix.len() + cut + delimiter.len()].into());
            objects = folder.resume().next_name().map(seek);
            Some(folder)
        })
    }

    /// Up to `limit` of the objects directly in the directories that match `pattern`, newest first.
    /// A wildcard matches within one segment.
    pub fn newest_in(&self, pattern: &str, limit: usize) -> Vec<Object> {
        let mut objects = Vec::new();
        for directory in self.directories_matching(pattern).iter().map(|it| self.row.uri_of(it)) {
            let uploads = self
                .uploads
                .by_age
                .newest_in(&directory)
                .filter_map(|uri| self.uploads.objects.find(uri));
            objects
                .extend(uploads.filter(|it| self.file_at(&it.uri).is_none()).take(limit).cloned());
            for files in &self.files {
                objects.extend(files.newest_in(&directory).take(limit));
            }
        }
        objects.sort_by_key(|object| Reverse(object.generation));
        objects.truncate(limit);
        objects
    }

    fn directories_matching(&self, pattern: &str) -> Vec<String> {
        let mut directories = vec![String::new()];
        for segment in pattern.split('/').filter(|segment| !segment.is_empty()) {
            let children = |parent: &String| {
                let wanted = format!("{parent}{segment}/");
                if !segment.contains('*') {
                    return vec![wanted];
                }
                let query = ListingQuery { prefix: parent, delimiter: "/", ..Default::default() };
                let found = self.list(query, None, |_| true).filter_map(|listed| match listed {
                    Listed::Prefix(child) if wildcard_match(&wanted, &child) => Some(child),
                    _ => None,
                });
                found.collect()
            };
            directories = directories.iter().flat_map(children).collect();
        }
        directories
    }

    /// Of objects with one name, only the one that [`Self::find`] gives.
    fn objects_from<'a>(
        &'a self,
        prefix: &str,
        start: &str,
    ) -> impl Iterator<Item = Object> + use<'a> {
        let [prefix, start] = [prefix, start].map(|name| Arc::<str>::from(self.row.uri_of(name)));
        let within = prefix.clone();
        let uploads = self
            .uploads
            .objects
            .starting_at(&start)
            .take_while(move |it| it.uri.starts_with(&*within));
        let files = self.files.iter().map(|files| files.list(prefix.clone(), start.clone()));
        let files = files.kmerge_by(|a, b| (&a.uri, recency(b)) < (&b.uri, recency(a)));
        uploads
            .cloned()
            .merge_by(files, |upload, file| upload.uri < file.uri)
            .dedup_by(|a, b| a.uri == b.uri)
    }
}

fn recency(file: &Object) -> (i64, u64) {
    (file.generation, file.content.size())
}

impl Listed {
    pub fn resume(&self) -> Resume {
        match self {
            Self::Object(object) => Resume::AfterObject(object.name().into()),
            Self::Prefix(prefix) => Resume::AfterPrefix(prefix.clone()),
        }
    }
}

impl Resume {
    /// The least name that can follow, if any can.
    fn next_name(self) -> Option<String> {
        match self {
            Self::AfterObject(name) => Some(name + "\0"),
            Self::AfterPrefix(prefix) => {
                let mut name = prefix.trim_end_matches(char::MAX).to_owned();
                let last = name.pop()?;
                name.extend((last..=char::MAX).nth(1));
                Some(name)
            }
        }
    }
}
