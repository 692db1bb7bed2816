//! The event log that an application leaves in Cloud Storage.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::application::SIMULATED;
use crate::api::Time;
use crate::sim::Txn;
use crate::sim::kernel::Blob;
use crate::sim::platform::storage::{self, Content, Object};

/// Leaves room for an application's id within the limit on an object's name.
const MAX_DIRECTORY: usize = 950;

/// How an application is told to write its event log.
pub struct EventLogSettings {
    directory: Arc<str>,
    name: Option<Arc<str>>,
    /// With the default stream type, Cloud Storage sees nothing until the log is closed.
    is_flushed: bool,
}

/// The application's id, and its name unless a property gives one, come from the row that has this.
#[derive(Clone, Serialize, Deserialize)]
pub struct EventLog {
    directory: Arc<str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    name: Option<Arc<str>>,
    started: Time,
    ended: Option<Time>,
    pub generation: i64,
    is_real: bool,
    /// Spark's own log. An application that was simulated or killed has an outline in its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorded: Option<Arc<Blob>>,
}

impl EventLogSettings {
    /// `None` if it writes none, or writes it outside Cloud Storage.
    pub fn read<'a>(
        property: impl Fn(&str) -> Option<&'a str>,
        default_directory: impl FnOnce() -> Arc<str>,
    ) -> Option<Self> {
        let own = property("spark.eventLog.dir").filter(|it| !it.contains('*'));
        let directory = own.map_or_else(default_directory, |it| it.trim_end_matches('/').into());
        let (bucket, path) = storage::split_uri(&directory)?;
        let is_kept = property("spark.eventLog.enabled") != Some("false")
            && storage::check_bucket_name(bucket).is_ok()
            && path.len() <= MAX_DIRECTORY
            && !path.contains(['\r', '\n']);
        is_kept.then(|| Self {
            directory,
            name: property("spark.app.name").map(|name| clipped_name(name).into()),
            is_flushed: property("spark.history.fs.gs.outputstream.type")
                .is_some_and(|it| it != "BASIC"),
        })
    }

    /// The log of an application that starts now, if Cloud Storage sees it yet.
    pub fn open(self, txn: &mut Txn, is_real: bool) -> Option<EventLog> {
        // From now on, a read of the bucket brings this project up to date.
        storage::use_bucket(txn, storage::split_uri(&self.directory).unwrap_or_default().0);
        self.is_flushed.then(|| self.write(txn, txn.now(), is_real))
    }

    /// The log of an application that ends now.
    pub fn close(
        self,
        txn: &mut Txn,
        started: Time,
        is_real: bool,
        recorded: Option<Arc<Blob>>,
    ) -> EventLog {
        EventLog { ended: Some(txn.now()), recorded, ..self.write(txn, started, is_real) }
    }

    fn write(self, txn: &mut Txn, started: Time, is_real: bool) -> EventLog {
        let Self { directory, name, .. } = self;
        storage::use_bucket(txn, storage::split_uri(&directory).unwrap_or_default().0);
        let generation = storage::new_generation(txn);
        EventLog { directory, name, started, ended: None, generation, is_real, recorded: None }
    }
}

/// An application's name is repeated for each of its attempts, so it cannot be of any length.
pub fn clipped_name(name: &str) -> &str {
    &name[..name.floor_char_boundary(4096)]
}

impl EventLog {
    pub fn uri(&self, id: &str) -> String {
        [&*self.directory, "/", id, if self.ended.is_some() { "" } else { ".inprogress" }].concat()
    }

    pub fn object(&self, id: &str, default_name: &str) -> Object {
        let outline =
            || Content::text(self.outline(id, self.name.as_deref().unwrap_or(default_name)));
        let content = self.recorded.clone().map_or_else(outline, Content::Blob);
        Object::new(self.uri(id), self.generation, self.ended.unwrap_or(self.started), content)
    }

    /// The least that Spark's history server shows. It needs compact JSON with `Event` first.
    fn outline(&self, id: &str, name: &str) -> String {
        let mark = if self.is_real { String::new() } else { format!(r#","{SIMULATED}":"true""#) };
        let name = json!(name);
        let started = self.started.micros() / 1000;
        let mut events = format!(
            r#"{{"Event":"SparkListenerLogStart","Spark Version":"3.5.3"}}
{{"Event":"SparkListenerEnvironmentUpdate","JVM Information":{{}},"Spark Properties":{{"spark.scheduler.mode":"FIFO"{mark}}},"Hadoop Properties":{{}},"System Properties":{{}},"Classpath Entries":{{}}}}
{{"Event":"SparkListenerApplicationStart","App Name":{name},"App ID":"{id}","Timestamp":{started},"User":"root"}}"#
        );
        if let Some(ended) = self.ended.map(|time| time.micros() / 1000) {
            events +=
                &format!("\n{{\"Event\":\"SparkListenerApplicationEnd\",\"Timestamp\":{ended}}}");
        }
        events + "\n"
    }
}
