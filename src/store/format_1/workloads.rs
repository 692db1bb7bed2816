//! Format 1 stored Google's whole `Job`. Format 2 stores the facts that it derives from.

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Conversion, items, take, text};
use crate::api::Time;
use crate::api::names::{last_segment, project_of};
use crate::api::v1::{job_status, yarn_application};
use crate::sim::platform::logs::Incarnation;
use crate::sim::platform::storage::split_uri;

/// The fields of `Job` that the emulator sets.
const DERIVED: [&str; 8] = [
    "reference",
    "status",
    "statusHistory",
    "yarnApplications",
    "driverControlFilesUri",
    "driverOutputResourceUri",
    "jobUuid",
    "done",
];

impl Conversion {
    pub(super) fn job(&mut self, mut row: Value) -> Result<(), String> {
        let name = text(&row, "/name")?.to_owned();
        let mut job = take(&mut row, "job").filter(Value::is_object).ok_or("it lacks /job")?;
        let statuses = items(&job["statusHistory"]).iter().chain([&job["status"]]);
        let statuses: Vec<_> = statuses.map(status).try_collect()?;
        row["attempts"] = self.attempts(&name, &job, &row["run"])?.into();
        row["host"] = self.host(&row, &job)?;
        row["statuses"] = statuses.into();
        row["uuid"] = job.get("jobUuid").cloned().unwrap_or(json!(Uuid::nil()));
        row["is_external"] = job["reference"].is_null().into();
        self.objects.note_cluster(text(&job, "/placement/clusterUuid")?, project_of(&name));
        job["placement"] =
            json!({"clusterLabels": job["placement"].get("clusterLabels").unwrap_or(&json!({}))});
        DERIVED.iter().for_each(|field| drop(take(&mut job, field)));
        row["spec"] = job;
        take(&mut row, "cluster");
        if let Some(run) = row.get_mut("run").filter(|run| run.is_object()) {
            run["requests"] = take(run, "claims").unwrap_or_default();
            take(run, "application");
            self.move_scripted_output(project_of(&name), run.get_mut("script"));
        }
        self.put_named("jobs", "name", &row)
    }

    /// The cluster may be gone, and then the job's URLs are all that is left of it.
    fn host(&self, row: &Value, job: &Value) -> Result<Value, String> {
        let uuid = text(job, "/placement/clusterUuid")?;
        let known = self.clusters.get(uuid).unwrap_or(&Value::Null);
        let mut cluster =
            json!({"name": row["cluster"], "uuid": uuid, "created": known["created"]});
        if known.is_null() {
            cluster["created"] = json!(Time::default());
        }
        let mut cluster = Incarnation::deserialize(cluster).map_err(|error| error.to_string())?;
        let mut master = known["master"].as_str().unwrap_or_default();
        if let Some(application) = job["yarnApplications"].get(0) {
            let url = TrackingUrl::of(application)?;
            // YARN's id is the millisecond of the cluster's creation, plus a number made from its UUID.
            let error_ms = url.yarn_id.saturating_sub_unsigned(cluster.yarn_id());
            cluster.created = Time::from_micros(
                cluster.created.micros().saturating_add(error_ms.saturating_mul(1000)),
            );
            master = url.master;
        }
        let bucket = split_uri(job["driverControlFilesUri"].as_str().unwrap_or_default())
            .unwrap_or_default()
            .0;
        Ok(json!({"cluster": cluster, "staging_bucket": bucket, "master": master}))
    }

    fn attempts(&mut self, name: &str, job: &Value, run: &Value) -> Result<Vec<Value>, String> {
        let project = project_of(name);
        let statuses = || items(&job["statusHistory"]).iter().chain([&job["status"]]);
        let submitted = statuses().next().map(|first| &first["stateStartTime"]);
        let count = 1 + statuses().filter(|it| it["state"] == "ATTEMPT_FAILURE").count();
        // Which attempt had which application was not stored. Only a live one has to be in the last.
        let mut applications: Vec<_> = items(&job["yarnApplications"]).iter().map(Some).collect();
        let live = applications.pop_if(|_| run["application"].is_object());
        applications.resize(count.max(applications.len()) - usize::from(live.is_some()), None);
        applications.extend(live);

        let mut attempts = Vec::new();
        for (position, application) in applications.iter().enumerate() {
            let is_live = run.is_object() && position + 1 == applications.len();
            let folder = job["driverControlFilesUri"].as_str().unwrap_or_default();
            let subfolder =
                if position == 0 { String::new() } else { format!("attempt-{}/", position + 1) };
            let mut attempt = json!({"output": self.objects.claim_output(project, &format!("{folder}{subfolder}driveroutput"), !is_live)});
            let mut id = format!("spark-{}", job["jobUuid"].as_str().unwrap_or_default());
            if let Some(application) = application {
                let url = TrackingUrl::of(application)?;
                let state = yarn_application::State::from_str_name(text(application, "/state")?)
                    .map(i32::from);
                let started = run["application"].get("started").filter(|_| is_live).or(submitted);
                attempt["application"] =
                    json!({"number": url.number, "started": started, "state": state});
                id = url.application.into();
            }
            let uri = self.outlines.remove(&id);
            attempt["event_log"] =
                json!(uri.and_then(|uri| self.objects.claim_event_log(project, &uri, name)));
            attempts.push(attempt);
        }
        Ok(attempts)
    }

    pub(super) fn batch(&mut self, mut row: Value) -> Result<(), String> {
        let name = text(&row, "/name")?.to_owned();
        let project = project_of(&name);
        let has_ended = matches!(text(&row, "/batch/state")?, "SUCCEEDED" | "FAILED" | "CANCELLED");
        row["output"] = self.objects.claim_output(
            project,
            text(&row, "/batch/runtimeInfo/outputUri")?,
            has_ended,
        );
        if let Some(log) = row.pointer_mut("/findings/event_log")
            && let Some(uri) = log.as_str()
        {
            let suffix = if has_ended { "" } else { ".inprogress" };
            *log = json!(self.objects.claim_event_log(project, &[uri, suffix].concat(), &name));
        }
        self.move_scripted_output(project, row.pointer_mut("/run/script"));
        self.put_named("batches", "name", &row)
    }
}

fn status(old: &Value) -> Result<Value, String> {
    let state = job_status::State::from_str_name(text(old, "/state")?).map(i32::from);
    let mut new = json!({"state": state, "since": old["stateStartTime"], "is_queued": old["substate"] == "QUEUED"});
    if let Some(details) = old.get("details") {
        new["details"] = details.clone();
    }
    Ok(new)
}

/// `http://MASTER.c.PROJECT.internal.:8088/proxy/application_YARNID_NUMBER/`
struct TrackingUrl<'a> {
    master: &'a str,
    application: &'a str,
    yarn_id: i64,
    number: u32,
}

impl<'a> TrackingUrl<'a> {
    fn of(application: &'a Value) -> Result<Self, String> {
        let url = text(application, "/trackingUrl")?;
        let parse = || {
            let master = url.strip_prefix("http://")?.split_once(".c.")?.0;
            let application = last_segment(url.trim_end_matches('/'));
            let (yarn_id, number) = application.strip_prefix("application_")?.split_once('_')?;
            Some(Self {
                master,
                application,
                yarn_id: yarn_id.parse().ok()?,
                number: number.parse().ok()?,
            })
        };
        parse().ok_or_else(|| format!("'{url}' is not a tracking URL"))
    }
}
