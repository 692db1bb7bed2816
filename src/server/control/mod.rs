//! The control API, under `/_emulator/v1/projects/PROJECT`.

pub mod rules;
mod snapshot;
pub mod status;

use axum::extract::Request;
use axum::response::Response;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::body::{ok, read_json};
use super::parts::query;
use super::requests::{LoggedCall, Reach};
use super::{Server, identity, rest};
use crate::api::filter::wildcard_match;
use crate::api::names::check_project;
use crate::api::{Result, Status, StringMap, Time, loose};
use crate::engine::{off_the_workers, off_the_workers_if, wall_clock};
use crate::sim::controls::{self, clock};
use crate::sim::dataproc::clusters::outages;
use crate::sim::dataproc::jobs::external;
use crate::sim::platform::quotas;
use crate::sim::platform::rules::check_method;
use crate::sim::platform::script::{Span, Subject};
use crate::sim::{Caller, Txn};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Freeze {
    time: Option<Time>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Advance {
    duration: String,
}

pub async fn answer(server: &Server, caller: Caller, request: Request) -> Result<Response> {
    let (parts, body) = request.into_parts();
    let (verb, path) = (parts.method.as_str(), parts.uri.path());
    let (project, control) = split(path).ok_or_else(|| rest::no_route(verb, path))?;
    check_project(project)?;
    if (verb, control) == ("GET", "/clientSetup") {
        return identity::client_setup(server, &caller, project).await;
    }

    let control = Control { server, caller, project, path: control };
    match (verb, control.path) {
        ("GET", "/snapshot") => snapshot::export(&control).await,
        ("PUT", "/snapshot") => snapshot::restore(&control, body).await.map(|()| ok(&json!({}))),
        _ => {
            let body = read_json(&parts.headers, body).await?;
            let reply = control.perform(verb, &query(&parts.uri), body).await?;
            // The request log can be tens of megabytes.
            Ok(off_the_workers_if(control.path == "/requests", move || ok(&reply)))
        }
    }
}

/// The project, and what follows it. A project id may itself hold a colon.
fn split(path: &str) -> Option<(&str, &str)> {
    let rest = path.strip_prefix("/_emulator/v1/projects/")?;
    Some(rest.split_at(rest.find('/').or_else(|| rest.rfind(':'))?))
}

pub struct Control<'a> {
    pub server: &'a Server,
    pub caller: Caller,
    pub project: &'a str,
    /// Such as `/clock:advance`.
    pub path: &'a str,
}

impl Control<'_> {
    pub async fn perform(&self, verb: &str, query: &StringMap, body: Value) -> Result<Value> {
        let (engine, project) = (&self.server.engine, self.project);
        match (verb, self.path) {
            ("GET", "/clock") => {
                let clock = engine.world(project).await?.project.clock;
                Ok(clock_json(clock.read(wall_clock()), clock.is_frozen()))
            }
            ("POST", "/clock:freeze") => {
                let Freeze { time } = parse(body)?;
                self.change_clock(move |txn| clock::freeze(txn, time)).await
            }
            ("POST", "/clock:resume") => self.change_clock(clock::resume).await,
            ("POST", "/clock:advance") => {
                let Advance { duration } = parse(body)?;
                let Ok(Span::For(duration)) = duration.parse() else {
                    return Err(Status::invalid(format!(
                        "'{duration}' is not a duration such as 90s, 30m or 2h."
                    )));
                };
                self.change_clock(move |txn| clock::advance(txn, duration)).await
            }
            ("POST", ":reset") => {
                engine.reset(project).await?;
                self.server.requests.clear(project);
                engine.exported(project).await;
                Ok(json!({}))
            }
            ("GET", "/rules") => Ok(rules::list(&*engine.world(project).await?)),
            ("POST", "/rules") => rules::add(self, body).await,
            ("DELETE", path) if path.starts_with("/rules") => {
                rules::remove(self, path.strip_prefix("/rules/")).await
            }
            ("GET", "/quotas") => {
                Ok(json!(quotas::of(&*engine.world(project).await?).unwrap_or_default()))
            }
            ("PUT", "/quotas") => {
                let new = parse(body)?;
                let set = move |txn: &mut Txn| {
                    quotas::set(txn, new);
                    Ok(json!(new))
                };
                self.write(set).await
            }
            ("GET", "/status") => Ok(json!(status::of(self).await?)),
            ("GET", "/requests") => off_the_workers(|| self.requests(query)),
            ("DELETE", "/requests") => {
                self.server.requests.clear(project);
                Ok(json!({}))
            }
            _ => self.on_resource(verb, body).await,
        }
    }

    /// `[/regions/REGION]/COLLECTION/ID:VERB`
    async fn on_resource(&self, verb: &str, body: Value) -> Result<Value> {
        let no_route = || {
            rest::no_route(verb, &format!("/_emulator/v1/projects/{}{}", self.project, self.path))
        };
        let (name, action) =
            self.path.rsplit_once(':').filter(|_| verb == "POST").ok_or_else(no_route)?;
        let (region, collection, id) = match name.split('/').collect::<Vec<_>>()[1..] {
            ["regions" | "locations", region, collection, id] => {
                (Some(region.to_owned()), collection, id.to_owned())
            }
            [collection, id] => (None, collection, id.to_owned()),
            _ => return Err(no_route()),
        };
        let subject = match collection {
            "clusters" => Subject::Cluster,
            "jobs" => Subject::Job,
            "batches" => Subject::Batch,
            "sessions" => Subject::Session,
            _ => return Err(no_route()),
        };
        match (subject, action) {
            (_, "finish") => {
                let finish = parse(body)?;
                self.write(move |txn| {
                    controls::finish(txn, subject, region.as_deref(), &id, finish)
                })
                .await
                .map(|()| json!({}))
            }
            (Subject::Cluster, "loseNode" | "preemptNode") => {
                let (outage, is_preemption) = (parse(body)?, action == "preemptNode");
                let take_down = move |txn: &mut Txn| {
                    let name =
                        controls::locate(&txn.clusters, &txn.project.id, region.as_deref(), &id)?;
                    Ok(json!({"node": outages::take_down(txn, &name, outage, is_preemption)?}))
                };
                self.write(take_down).await
            }
            (Subject::Cluster, "startApplication") => {
                let order = parse(body)?;
                let start = move |txn: &mut Txn| {
                    let name =
                        controls::locate(&txn.clusters, &txn.project.id, region.as_deref(), &id)?;
                    let (id, output) = external::start(txn, &name, order)?;
                    Ok(json!({"applicationId": id, "output": output.unwrap_or_default()}))
                };
                self.write(start).await
            }
            _ => Err(no_route()),
        }
    }

    fn requests(&self, query: &StringMap) -> Result<Value> {
        let method = query.get("method").map_or("*", String::as_str);
        let reach = match query.get("all").map_or("false".into(), |all| all.to_lowercase()).as_str()
        {
            "true" | "1" => Reach::All,
            "false" | "0" => check_method("method", method).map(|()| Reach::Methods)?,
            other => {
                return Err(Status::invalid(format!(
                    "Parameter 'all' is '{other}', and not true or false."
                )));
            }
        };
        // Every call takes the log's lock, so the work on these comes after it is released.
        let calls = self.server.requests.newest(self.project, reach, 0, usize::MAX, |_| true);
        let wanted = calls.iter().rev().filter(|call| wildcard_match(method, call.name()));
        let mut log = json!({"requests": wanted.map(LoggedCall::to_json).collect::<Vec<_>>()});
        if let dropped @ 1.. = self.server.requests.dropped(self.project, reach) {
            log["dropped"] = dropped.into();
        }
        Ok(log)
    }

    async fn change_clock(
        &self,
        work: impl FnOnce(&mut Txn) -> Result<()> + Send + 'static,
    ) -> Result<Value> {
        self.write(|txn| work(txn).map(|()| clock_json(txn.now(), txn.project.clock.is_frozen())))
            .await
    }

    async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Txn) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let outcome = self.server.engine.write(self.project, self.caller.clone(), work).await;
        self.server.engine.exported(self.project).await;
        outcome
    }
}

fn parse<T: DeserializeOwned>(body: Value) -> Result<T> {
    serde_path_to_error::deserialize(body).map_err(|error| {
        Status::invalid(loose::in_plain_words(&format!("Invalid request: {error}.")))
    })
}

fn clock_json(time: Time, frozen: bool) -> Value {
    json!({"time": time, "frozen": frozen})
}
