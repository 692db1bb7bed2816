//! `/metrics`: the gauges of Cloud Monitoring as they stand now, and the server's own counters.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use heck::ToSnakeCase;

use super::methods::Method;
use crate::engine::wall_clock;
use crate::sim::World;
use crate::sim::dataproc::monitoring::catalog::METRICS;
use crate::sim::dataproc::monitoring::samples::SampleRow;
use crate::sim::dataproc::monitoring::series::cluster_labels;
use crate::sim::platform::retention;

#[derive(Default)]
pub struct CallCounters {
    calls: AtomicU64,
    errors: AtomicU64,
    nanos: AtomicU64,
}

impl CallCounters {
    pub fn add(&self, took: Duration, failed: bool) {
        self.calls.fetch_add(1, Relaxed);
        self.errors.fetch_add(failed.into(), Relaxed);
        self.nanos.fetch_add(took.as_nanos() as u64, Relaxed);
    }
}

pub fn scrape(worlds: &[Arc<World>]) -> Response {
    let mut text = String::new();
    let samples = worlds.iter().flat_map(|world| {
        let now = world.project.clock.read(wall_clock());
        let clusters = world.clusters.all().filter(|row| row.is_up() && !row.is_virtual());
        clusters.map(move |row| SampleRow::of(world, row, now))
    });
    let samples: Vec<_> = samples.collect();
    for metric in METRICS {
        let rows = samples.iter().flat_map(|sample| {
            metric.read(sample, sample.time).into_iter().map(move |(label, value)| {
                let labels = cluster_labels(metric, &sample.cluster, label);
                (labels.resource.into_iter().chain(labels.metric).collect(), value)
            })
        });
        let name = metric.name.replace("ResourceManager", "").to_snake_case();
        family(&mut text, &format!("dataproc_{name}"), "gauge", rows);
    }
    let mut methods: Vec<_> =
        Method::all().filter(|it| it.counters.calls.load(Relaxed) > 0).collect();
    methods.sort_by_key(|method| method.name);
    let mut by_method = |name, read: fn(&CallCounters) -> f64| {
        let rows = methods.iter().map(|it| (vec![("method", it.name.into())], read(&it.counters)));
        family(&mut text, name, "counter", rows);
    };
    by_method("dataproc_emulator_requests_total", |it| it.calls.load(Relaxed) as f64);
    by_method("dataproc_emulator_request_errors_total", |it| it.errors.load(Relaxed) as f64);
    by_method("dataproc_emulator_request_seconds_total", |it| it.nanos.load(Relaxed) as f64 / 1e9);
    let dropped = worlds.iter().flat_map(|world| {
        [retention::LOG_ENTRIES, retention::METRIC_SAMPLES].map(|kind| {
            let labels = vec![("project_id", world.project.id.to_string()), ("kind", kind.into())];
            (labels, retention::dropped(world, kind) as f64)
        })
    });
    family(&mut text, "dataproc_emulator_dropped_total", "counter", dropped);
    ([(CONTENT_TYPE, "text/plain; version=0.0.4")], text).into_response()
}

fn family(
    text: &mut String,
    name: &str,
    kind: &str,
    rows: impl Iterator<Item = (Vec<(&'static str, String)>, f64)>,
) {
    for (position, (labels, value)) in rows.enumerate() {
        if position == 0 {
            _ = writeln!(text, "# TYPE {name} {kind}");
        }
        let labels: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={value:?}")).collect();
        _ = writeln!(text, "{name}{{{}}} {value}", labels.join(","));
    }
}
