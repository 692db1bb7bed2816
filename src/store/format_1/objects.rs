//! Sorts the objects of format 1 into those that now derive from a workload's row, other files of a
//! project, and uploads.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::record;
use crate::api::Time;
use crate::api::names::{last_segment, project_of};
use crate::sim::dataproc::spark::EventLog;
use crate::sim::platform::storage::split_uri;
use crate::sim::seeds::SHARED_PROJECT;
use crate::store::{Change, bucket_scope};

/// The size at which format 2 starts a new part of an output.
const FULL_PART: usize = 960 * 1024;

pub struct Objects {
    buckets: BTreeMap<String, OldBucket>,
    /// By URI.
    unclaimed: BTreeMap<String, OldObject>,
    /// Objects that stay rows, and the projects whose workloads are known to have written them.
    writers: BTreeMap<String, String>,
    projects_by_cluster: BTreeMap<String, String>,
    /// A project and a bucket.
    uses: BTreeSet<(String, String)>,
    /// A scope and a blob's id.
    blobs: BTreeSet<(String, String)>,
    /// What clients have patched onto output that a row has claimed.
    edits: Vec<Change>,
}

#[derive(Deserialize)]
struct OldBucket {
    key: String,
    created: Time,
    attributes: Map<String, Value>,
}

#[derive(Deserialize)]
struct OldObject {
    key: String,
    generation: i64,
    updated: Time,
    content: OldContent,
    #[serde(default)]
    patches: u32,
    #[serde(default)]
    is_seeded: bool,
    attributes: Option<Box<Value>>,
}

#[derive(Deserialize)]
enum OldContent {
    Text(String),
    Binary(String),
    EventLog(Outline),
    Blob(Box<Value>),
}

#[derive(Deserialize)]
struct Outline {
    id: String,
    name: String,
    started: Time,
    ended: Option<Time>,
    is_real: bool,
}

impl OldObject {
    fn is_untouched_by_clients(&self) -> bool {
        self.patches == 0 && self.attributes.is_none() && !self.is_seeded
    }

    fn text(&self) -> Option<&str> {
        if let OldContent::Text(text) = &self.content { Some(text) } else { None }
    }
}

impl Objects {
    pub fn read(buckets: Vec<String>, objects: Vec<String>) -> Result<Self, String> {
        let damaged =
            |error: serde_json::Error| format!("a bucket or an object is damaged: {error}");
        let buckets = buckets.iter().map(|json| {
            serde_json::from_str(json).map(|it: OldBucket| (last_segment(&it.key).to_owned(), it))
        });
        let uri = |object: &OldObject| {
            format!("gs://{}", object.key.splitn(4, '/').last().unwrap_or_default())
        };
        let objects =
            objects.into_iter().map(|json| serde_json::from_str(&json).map(|it| (uri(&it), it)));
        Ok(Self {
            buckets: buckets.try_collect().map_err(damaged)?,
            unclaimed: objects.try_collect().map_err(damaged)?,
            writers: BTreeMap::new(),
            projects_by_cluster: BTreeMap::new(),
            uses: BTreeSet::new(),
            blobs: BTreeSet::new(),
            edits: Vec::new(),
        })
    }

    pub fn note_cluster(&mut self, uuid: &str, project: &str) {
        if !self.projects_by_cluster.contains_key(uuid) {
            self.projects_by_cluster.insert(uuid.into(), project.into());
        }
    }

    pub fn note_use(&mut self, project: &str, bucket: &str) {
        if self.buckets.contains_key(bucket) {
            self.uses.insert((project.into(), bucket.into()));
        }
    }

    /// The output at `base`, for a workload's row. One that has ended goes there only if it would
    /// derive exactly as it is. Otherwise its parts stay rows, and the result is empty.
    pub fn claim_output(&mut self, project: &str, base: &str, has_ended: bool) -> Value {
        let uris = (0..).map(|number| format!("{base}.{number:09}"));
        let uris: Vec<_> = uris.take_while(|uri| self.unclaimed.contains_key(uri)).collect();
        let derives_exactly =
            match uris.iter().map(|uri| &self.unclaimed[uri]).collect::<Vec<_>>()[..] {
                [part, end] => {
                    part.text().is_some_and(|text| (1..=FULL_PART).contains(&text.len()))
                        && end.text() == Some("")
                        && part.updated == end.updated
                        && part.is_untouched_by_clients()
                        && end.is_untouched_by_clients()
                }
                _ => false,
            };
        let mut output =
            json!({"pieces": [], "generation": 0, "updated": Time::default(), "end": null});
        if has_ended && !derives_exactly {
            self.writers.extend(uris.into_iter().map(|uri| (uri, project.into())));
            return output;
        }
        let mut parts: Vec<_> = uris.iter().filter_map(|uri| self.claim(project, uri)).collect();
        if let Some((first, last)) = parts.first().zip(parts.last()) {
            output["generation"] = first.generation.into();
            output["updated"] = json!(last.updated);
            for ((uri, part), generation) in uris
                .iter()
                .zip(&parts)
                .zip((0..).map(|number| first.generation.saturating_add(number)))
            {
                if !part.is_untouched_by_clients() {
                    let edit = json!({"Patched": {"attributes": part.attributes, "patches": part.patches}});
                    let row = json!({"uri": uri, "generation": generation, "edit": edit});
                    self.edits.push(record(project, "file_edits", uri, &row));
                }
            }
        }
        output["end"] = json!(parts.pop_if(|_| has_ended).map(|end| end.generation));
        let pieces = parts.into_iter().filter_map(|part| match part.content {
            OldContent::Text(text) => Some(json!({"Text": text})),
            OldContent::Blob(blob) => Some(json!({"Sealed": blob})),
            _ => None,
        });
        output["pieces"] = pieces.collect();
        output
    }

    /// The URIs of the outlines that workloads left as event logs, by application id.
    pub fn outlines(&self) -> BTreeMap<String, String> {
        let outlines = self.unclaimed.iter().filter_map(|(uri, object)| match &object.content {
            OldContent::EventLog(Outline { id, ended, .. }) if object.is_untouched_by_clients() => {
                let suffix = if ended.is_some() { "" } else { ".inprogress" };
                (last_segment(uri).strip_suffix(suffix) == Some(id))
                    .then(|| (id.clone(), uri.clone()))
            }
            _ => None,
        });
        outlines.collect()
    }

    /// The event log at `uri`, for a workload's row.
    pub fn claim_event_log(
        &mut self,
        project: &str,
        uri: &str,
        default_name: &str,
    ) -> Option<Value> {
        let directory = uri.rsplit_once('/')?.0;
        let object = self.unclaimed.get(uri)?;
        let log = match &object.content {
            OldContent::EventLog(outline) => {
                event_log(directory, outline, default_name, object.generation)
            }
            OldContent::Blob(blob) => json!({
                "directory": directory, "started": object.updated, "ended": object.updated,
                "generation": object.generation, "is_real": true, "recorded": blob,
            }),
            _ => return None,
        };
        self.claim(project, uri).map(|_| log)
    }

    fn claim(&mut self, project: &str, uri: &str) -> Option<OldObject> {
        let object = self.unclaimed.remove(uri)?;
        self.note_use(project, split_uri(uri)?.0);
        self.note_blob(project, &object);
        Some(object)
    }

    fn note_blob(&mut self, scope: &str, object: &OldObject) {
        if let OldContent::Blob(blob) = &object.content {
            self.blobs.insert((scope.into(), blob["id"].as_str().unwrap_or_default().into()));
        }
    }

    /// The project whose workload wrote an object, unless a client or the config did.
    fn writer_of(&self, uri: &str, object: &OldObject) -> Option<String> {
        let is_simulated =
            !matches!(object.content, OldContent::Blob(_)) && object.is_untouched_by_clients();
        let by_cluster = uri.split('/').find_map(|segment| self.projects_by_cluster.get(segment));
        let guess = by_cluster.map_or(project_of(&object.key), String::as_str);
        // In a bucket that the project is not known to use, it may be a client's copy.
        let is_at_home = guess == project_of(&object.key)
            || self.uses.contains(&(guess.into(), split_uri(uri)?.0.into()));
        self.writers
            .get(uri)
            .cloned()
            .or_else(|| (is_simulated && is_at_home).then(|| guess.into()))
    }

    /// Adds the records of the buckets, and of the objects that no workload has claimed.
    pub fn finish(mut self, records: &mut Vec<Change>) -> Result<(), String> {
        records.append(&mut self.edits);
        let mut last_generations = BTreeMap::new();
        for (uri, object) in std::mem::take(&mut self.unclaimed) {
            let bucket = split_uri(&uri).unwrap_or_default().0;
            let row = object_row(&uri, &object)?;
            if let Some(project) = self.writer_of(&uri, &object) {
                self.note_use(&project, bucket);
                self.note_blob(&project, &object);
                records.push(record(&project, "files", &uri, &json!({"Object": row})));
            } else {
                let last: &mut i64 = last_generations.entry(bucket.to_owned()).or_default();
                *last = object.generation.max(*last);
                self.note_blob(&bucket_scope(bucket), &object);
                records.push(record(&bucket_scope(bucket), "objects", &uri, &row));
            }
        }
        for (name, OldBucket { key, created, attributes }) in &self.buckets {
            let project = project_of(key);
            let is_presumed = attributes.is_empty() && project != SHARED_PROJECT;
            self.uses.extend(is_presumed.then(|| (project.into(), name.clone())));
            let row = json!({
                "name": name, "project": project, "created": created, "attributes": attributes,
                "is_presumed": is_presumed, "last_generation": last_generations.get(name).unwrap_or(&0),
            });
            records.push(record(&bucket_scope(name), "buckets", "", &row));
        }
        for (project, bucket) in &self.uses {
            let row = json!({"bucket": bucket, "since": self.buckets[bucket].created});
            records.push(record(project, "bucket_uses", bucket, &row));
        }
        records
            .extend(self.blobs.iter().map(|(scope, id)| record(scope, "blobs", id, &Value::Null)));
        Ok(())
    }
}

fn event_log(directory: &str, outline: &Outline, default_name: &str, generation: i64) -> Value {
    let Outline { name, started, ended, is_real, .. } = outline;
    let name = Some(name).filter(|name| *name != default_name);
    json!({"directory": directory, "name": name, "started": started, "ended": ended, "generation": generation, "is_real": is_real})
}

fn object_row(uri: &str, object: &OldObject) -> Result<Value, String> {
    let content = match &object.content {
        OldContent::Text(text) => json!({"Text": text}),
        OldContent::Binary(base64) => json!({"Binary": base64}),
        OldContent::Blob(blob) => json!({"Blob": blob}),
        OldContent::EventLog(outline) => {
            let log = EventLog::deserialize(event_log("", outline, "", 0))
                .map_err(|error| error.to_string())?;
            json!(log.object(&outline.id, "").content)
        }
    };
    let OldObject { generation, updated, patches, is_seeded, attributes, .. } = object;
    Ok(json!({
        "uri": uri, "generation": generation, "updated": updated, "content": content,
        "patches": patches, "is_seeded": is_seeded, "attributes": attributes,
    }))
}
