//! The event log of an application that left none of its own.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::event_log::SIMULATED;
use crate::api::Time;

/// Displays as the least that Spark's history server shows, which is many times its size.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outline {
    pub(super) id: Box<str>,
    pub(super) name: Arc<str>,
    pub(super) started: Time,
    pub(super) ended: Option<Time>,
    pub(super) is_real: bool,
}

/// Spark needs compact JSON with `Event` first.
impl fmt::Display for Outline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = if self.is_real { String::new() } else { format!(r#","{SIMULATED}":"true""#) };
        let (id, name, started) = (&self.id, json!(self.name), self.started.micros() / 1000);
        writeln!(
            f,
            r#"{{"Event":"SparkListenerLogStart","Spark Version":"3.5.3"}}
{{"Event":"SparkListenerEnvironmentUpdate","JVM Information":{{}},"Spark Properties":{{"spark.scheduler.mode":"FIFO"{mark}}},"Hadoop Properties":{{}},"System Properties":{{}},"Classpath Entries":{{}}}}
{{"Event":"SparkListenerApplicationStart","App Name":{name},"App ID":"{id}","Timestamp":{started},"User":"root"}}"#
        )?;
        let Some(ended) = self.ended.map(|time| time.micros() / 1000) else { return Ok(()) };
        writeln!(f, r#"{{"Event":"SparkListenerApplicationEnd","Timestamp":{ended}}}"#)
    }
}
