//! The emulator's Spark history server: the pages, and the matching part of Spark's `/api/v1`.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use chrono::DateTime;
use futures_util::TryStreamExt;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::api::{Code, Result, Status, StringMap};
use crate::engine::off_the_workers_if;
use crate::server::body::{LARGE_BODY, ok};
use crate::server::{Server, console};
use crate::sim::dataproc::spark::{Application, Progress, Reader};
use crate::sim::platform::storage::{Content, Object};

/// What was read from uploaded logs, by blob. A blob never changes.
#[derive(Default)]
pub struct Summaries(Mutex<HashMap<Arc<str>, Arc<Application>>>);

async fn read(server: &Server, content: &Content) -> io::Result<Arc<Application>> {
    let id = content.blob().map(|blob| blob.id());
    if let Some(known) = id.and_then(|id| server.summaries.0.lock().get(id).cloned()) {
        return Ok(known);
    }
    let (mut reader, mut chunks) =
        (Reader::default(), server.engine.blobs().read_all(content).await?);
    while let Some(chunk) = chunks.try_next().await? {
        off_the_workers_if(chunk.len() > LARGE_BODY, || reader.feed(&chunk));
    }
    let application = Arc::new(reader.finish());
    if let Some(id) = id {
        let mut known = server.summaries.0.lock();
        known.retain(|id, _| server.engine.blobs().is_held(id));
        known.insert(id.clone(), application.clone());
    }
    Ok(application)
}

/// `owner` is the cluster or batch whose gateway this is.
pub async fn answer(
    server: &Server,
    owner: &str,
    logs: Vec<Object>,
    path: &[&str],
    query: &StringMap,
) -> Result<Response> {
    let mut found = Vec::new();
    for log in &logs {
        let application =
            read(server, &log.content).await.map_err(|error| unreadable(log, &error))?;
        found.extend((!application.id.is_empty()).then_some((log, application)));
    }
    let one = |id: &str| {
        found
            .iter()
            .find(|(_, it)| it.id == id)
            .ok_or_else(|| Code::NotFound.with(format!("unknown app: {id}")))
    };
    let name = query.get("name").map_or(String::new(), |name| name.trim().to_lowercase());
    let status = query.get("status").map(|it| it.eq_ignore_ascii_case("completed"));
    let listed = found.iter().map(|(_, it)| &**it).filter(|it| {
        it.name.to_lowercase().contains(&name)
            && status.is_none_or(|completed| completed == it.ended.is_some())
    });
    let listed =
        listed.take(query.get("limit").and_then(|it| it.parse().ok()).unwrap_or(usize::MAX));
    Ok(match path {
        [] => console::history::applications(owner, listed, &name, server.runner.is_some()),
        ["history", id, ..] => console::history::application(owner, &one(id)?.1),
        ["api", "v1", "applications"] => ok(&listed.map(summary).collect()),
        ["api", "v1", "applications", id] => ok(&summary(&one(id)?.1)),
        ["api", "v1", "applications", id, "jobs"] => ok(&jobs(&one(id)?.1)),
        ["api", "v1", "applications", id, "stages"] => ok(&stages(&one(id)?.1)),
        ["api", "v1", "applications", id, which @ ("executors" | "allexecutors")] => {
            ok(&executors(&one(id)?.1, *which == "allexecutors"))
        }
        ["api", "v1", "applications", id, "logs"] => {
            let log = one(id)?.0;
            let bytes = server.engine.blobs().read_all(&log.content).await;
            let headers = [
                (CONTENT_TYPE, "application/octet-stream"),
                (CONTENT_DISPOSITION, "attachment; filename=eventlog"),
            ];
            (headers, Body::from_stream(bytes.map_err(|error| unreadable(log, &error))?))
                .into_response()
        }
        _ => {
            return Err(Code::NotFound.with(
                "The emulator serves applications and their jobs, stages, executors and logs.",
            ));
        }
    })
}

fn unreadable(log: &Object, error: &io::Error) -> Status {
    Code::Unknown.with(format!("Cannot read {}: {error}.", log.uri))
}

fn stamp(millis: i64) -> String {
    DateTime::from_timestamp_millis(millis).unwrap_or_default().format("%FT%T%.3fGMT").to_string()
}

fn summary(it: &Application) -> Value {
    let end = it.ended.unwrap_or(-1);
    let attempt = json!({
        "startTime": stamp(it.started),
        "endTime": stamp(end),
        "startTimeEpoch": it.started,
        "endTimeEpoch": end,
        "duration": it.ended.map_or(0, |end| end.saturating_sub(it.started)),
        "sparkUser": it.user,
        "completed": it.ended.is_some(),
        "appSparkVersion": it.spark_version,
    });
    json!({"id": it.id, "name": it.name, "attempts": [attempt], "simulated": it.is_simulated, "caveat": it.caveat()})
}

fn jobs(application: &Application) -> Value {
    let jobs = application.jobs.iter().rev().map(|(id, job)| {
        let status = match job.progress {
            Progress::Complete => "SUCCEEDED",
            Progress::Failed => "FAILED",
            _ => "RUNNING",
        };
        let name = job.stages.iter().max().and_then(|last| application.stages.get(last)).map(|stage| &stage.name);
        json!({"jobId": id, "name": name, "status": status, "stageIds": job.stages, "submissionTime": stamp(job.started), "completionTime": job.ended.map(stamp)})
    });
    jobs.collect()
}

fn stages(application: &Application) -> Value {
    let stages = application.stages.iter().rev().map(|(id, stage)| {
        let totals = stage.totals;
        json!({
            "stageId": id,
            "name": stage.name,
            "status": stage.progress,
            "numCompleteTasks": totals.tasks,
            "executorRunTime": totals.run_ms,
            "jvmGcTime": totals.gc_ms,
            "inputBytes": totals.input_bytes,
            "inputRecords": totals.input_records,
            "outputBytes": totals.output_bytes,
            "outputRecords": totals.output_records,
            "shuffleReadBytes": totals.shuffle_read_bytes,
            "shuffleWriteBytes": totals.shuffle_write_bytes,
            "shuffleWriteRecords": totals.shuffle_write_records,
            "shuffleWriteTime": totals.shuffle_write_ns,
            "memoryBytesSpilled": totals.memory_spill_bytes,
            "diskBytesSpilled": totals.disk_spill_bytes,
        })
    });
    stages.collect()
}

fn executors(application: &Application, with_removed: bool) -> Value {
    let executors =
        application.executors.iter().filter(|(_, it)| with_removed || !it.is_removed).map(
            |(id, it)| {
                json!({
                    "id": id,
                    "isActive": !it.is_removed,
                    "totalCores": it.cores,
                    "totalTasks": it.totals.tasks,
                    "totalDuration": it.totals.run_ms,
                    "totalGCTime": it.totals.gc_ms,
                    "totalInputBytes": it.totals.input_bytes,
                    "totalShuffleRead": it.totals.shuffle_read_bytes,
                    "totalShuffleWrite": it.totals.shuffle_write_bytes,
                })
            },
        );
    executors.collect()
}
