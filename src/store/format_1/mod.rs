//! Converts the rows of format 1, from a database or a snapshot, into the records of format 2.
//!
//! Format 1 had one world for all projects. A bucket was a row of the first project to name it, and
//! a workload's output and event log were objects in it like any other.

mod objects;
mod workloads;

use std::collections::BTreeMap;

use objects::Objects;
use serde_json::{Value, json};

use super::{Change, OUTBOX_KIND, OUTBOX_SCOPE};
use crate::api::names::{last_segment, project_of};
use crate::sim::kernel::Record;

/// The tables whose rows stay as they are, with the field that has their key.
const UNCHANGED: [(&str, &str); 7] = [
    ("activities", "name"),
    ("autoscalers", "name"),
    ("iam_policies", "key"),
    ("operations", "name"),
    ("policies", "name"),
    ("session_templates", "name"),
    ("templates", "name"),
];
/// The tables whose keys lose this many segments at their start, and that change no further.
const SHORTENED: [(&str, usize); 4] =
    [("log_chunks", 3), ("quotas", 2), ("samples", 3), ("timeline", 3)];

#[derive(Default)]
pub struct OldRows(BTreeMap<String, Vec<String>>);

struct Conversion {
    records: Vec<Change>,
    objects: Objects,
    /// Each project's last time.
    reached: BTreeMap<String, Value>,
    /// The clusters that exist, by UUID.
    clusters: BTreeMap<String, Value>,
    /// The URIs of simulated event logs, by application id.
    outlines: BTreeMap<String, String>,
    texts: usize,
}

impl OldRows {
    pub fn add(&mut self, table: &str, json: String) {
        self.0.entry(table.into()).or_default().push(json);
    }

    pub fn convert(mut self) -> Result<Vec<Change>, String> {
        let objects = Objects::read(self.take("buckets"), self.take("objects"))?;
        let mut it = Conversion {
            records: Vec::new(),
            outlines: objects.outlines(),
            objects,
            reached: BTreeMap::new(),
            clusters: BTreeMap::new(),
            texts: 0,
        };
        self.each("projects", |row| it.project(row))?;
        self.each("clusters", |row| it.cluster(row))?;
        self.each("jobs", |row| it.job(row))?;
        self.each("batches", |row| it.batch(row))?;
        self.each("sessions", |row| it.session(row))?;
        self.each("workflows", |row| it.workflow(row))?;
        self.each("processes", |row| it.process(row))?;
        self.each("receipts", |row| it.request_id(row))?;
        self.each("rules", |row| it.rule(row))?;
        self.each("exports", |row| it.export(row))?;
        for (table, key) in UNCHANGED {
            self.each(table, |row| it.put_named(table, key, &row))?;
        }
        for (table, segments) in SHORTENED {
            self.each(table, |row| it.shortened(table, segments, row))?;
        }
        if let Some(table) = self.0.keys().next() {
            return Err(format!("it has the unknown table '{table}'"));
        }
        it.objects.finish(&mut it.records)?;
        Ok(it.records)
    }

    fn take(&mut self, table: &str) -> Vec<String> {
        self.0.remove(table).unwrap_or_default()
    }

    fn each(
        &mut self,
        table: &str,
        mut convert: impl FnMut(Value) -> Result<(), String>,
    ) -> Result<(), String> {
        self.take(table).into_iter().try_for_each(|json| {
            let row =
                serde_json::from_str(&json).map(Value::Object).map_err(|error| error.to_string());
            row.and_then(&mut convert)
                .map_err(|cause| format!("a row of '{table}' is damaged: {cause}"))
        })
    }
}

impl Conversion {
    fn project(&mut self, row: Value) -> Result<(), String> {
        let id = project_of(text(&row, "/key")?);
        let new = json!({
            "id": id, "clock": row["clock"], "reached": row["reached"], "entropy": row["seed"],
            "serial": row["serial"], "seeded": row["seeded"],
        });
        self.put(id, "projects", id, &new);
        for (kind, field) in
            [("log_entries", "dropped_entries"), ("metric_samples", "dropped_samples")]
        {
            if let Some(count @ 1..) = row["tally"][field].as_u64() {
                self.put(id, "dropped", kind, &json!({"kind": kind, "count": count}));
            }
        }
        self.reached.insert(id.into(), row["reached"].clone());
        Ok(())
    }

    fn cluster(&mut self, mut row: Value) -> Result<(), String> {
        let project = project_of(text(&row, "/name")?).to_owned();
        let changes = row["changes"].as_array_mut().into_iter().flatten();
        changes.for_each(|change| {
            self.move_scripted_output(&project, change.pointer_mut("/action/Create"))
        });
        let uuid = text(&row, "/cluster/clusterUuid")?;
        self.objects.note_cluster(uuid, &project);
        for field in
            ["config/configBucket", "config/tempBucket", "virtualClusterConfig/stagingBucket"]
        {
            self.objects
                .note_use(&project, text(&row, &format!("/cluster/{field}")).unwrap_or_default());
        }
        let master = row.pointer("/cluster/config/masterConfig/instanceNames/0");
        self.clusters.insert(uuid.into(), json!({"created": row["created"], "master": master}));
        self.put_named("clusters", "name", &row)
    }

    fn session(&mut self, mut row: Value) -> Result<(), String> {
        let project = project_of(text(&row, "/name")?).to_owned();
        self.move_scripted_output(&project, row.get_mut("script"));
        self.put_named("sessions", "name", &row)
    }

    fn workflow(&mut self, mut row: Value) -> Result<(), String> {
        let name = text(&row, "/operation")?.to_owned();
        let parameters = take(&mut row["metadata"], "parameters").unwrap_or(json!({}));
        let plan =
            json!({"workflow": name, "steps": take(&mut row, "plans"), "parameters": parameters});
        self.put_named("workflow_plans", "workflow", &plan)?;
        for (position, state) in
            items(&take(&mut row, "steps").unwrap_or_default()).iter().enumerate()
        {
            let key = format!("{}/{position}", last_segment(&name));
            self.put(
                project_of(&name),
                "workflow_steps",
                &key,
                &json!({"key": key, "state": state}),
            );
        }
        self.put_named("workflows", "operation", &row)
    }

    fn rule(&mut self, mut row: Value) -> Result<(), String> {
        let count = take(&mut row, "fired");
        self.shortened("rule_firings", 3, json!({"key": row["key"], "count": count}))?;
        self.shortened("rules", 3, row)
    }

    fn process(&mut self, mut row: Value) -> Result<(), String> {
        row["writes_event_log"] =
            take(&mut row, "event_log").is_some_and(|uri| uri.is_string()).into();
        self.put_named("processes", "key", &row)
    }

    /// Format 1 did not note when an id was used, so each gets a whole lifetime from here.
    fn request_id(&mut self, mut row: Value) -> Result<(), String> {
        row["made"] =
            self.reached.get(project_of(text(&row, "/key")?)).cloned().unwrap_or_default();
        self.shortened("request_ids", 3, row)
    }

    fn export(&mut self, row: Value) -> Result<(), String> {
        let key = self.records.len().to_string();
        self.put(
            OUTBOX_SCOPE,
            OUTBOX_KIND,
            &key,
            &json!({"project": project_of(text(&row, "/key")?), "uri": row["uri"]}),
        );
        Ok(())
    }

    fn shortened(
        &mut self,
        kind: &'static str,
        segments: usize,
        mut row: Value,
    ) -> Result<(), String> {
        let old = text(&row, "/key")?.to_owned();
        let key = old.splitn(segments + 1, '/').last().unwrap_or_default();
        row["key"] = key.into();
        // This is all that is left of a deleted cluster.
        if let Ok(uuid) = text(&row, "/source/cluster/uuid") {
            self.objects.note_cluster(uuid, project_of(&old));
        }
        self.put(project_of(&old), kind, key, &row);
        Ok(())
    }

    /// A script had its output in it, and now refers to a row of `texts`.
    fn move_scripted_output(&mut self, project: &str, script: Option<&mut Value>) {
        let Some(Value::String(output)) = script.and_then(|script| script.get_mut("output")) else {
            return;
        };
        self.texts += 1;
        let id = format!("format-1/{}", self.texts);
        let mut text = std::mem::replace(output, id.clone());
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        self.put(project, "texts", &id, &json!({"id": id, "text": text}));
    }

    /// For a row whose key, in `field`, is a resource's name.
    fn put_named(&mut self, kind: &'static str, field: &str, row: &Value) -> Result<(), String> {
        let name = text(row, &format!("/{field}"))?;
        self.put(project_of(name), kind, name, row);
        Ok(())
    }

    fn put(&mut self, scope: &str, kind: &'static str, key: &str, row: &Value) {
        self.records.push(record(scope, kind, key, row));
    }
}

fn record(scope: &str, kind: &'static str, key: &str, row: &Value) -> Change {
    (scope.into(), Record::new(kind, &key.into(), Some(row)))
}

fn text<'a>(row: &'a Value, pointer: &str) -> Result<&'a str, String> {
    row.pointer(pointer).and_then(Value::as_str).ok_or_else(|| format!("it lacks {pointer}"))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn take(row: &mut Value, field: &str) -> Option<Value> {
    row.as_object_mut()?.remove(field)
}
