//! The time series of a metric, and their points.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::rc::Rc;

use super::catalog::{Metric, Reading};
use super::samples::SampleRow;
use super::{MINUTE, minute_of};
use crate::api::names::Location;
use crate::api::v1::batch::State;
use crate::api::{Result, Status, StringMap, Time};
use crate::sim::dataproc::jobs::JobRow;
use crate::sim::dataproc::serverless::batches::BatchRow;
use crate::sim::{ProjectRow, World};

const MAX_POINTS: i64 = 100_000;

/// What tells a metric's series apart.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Labels {
    pub resource: StringMap,
    pub metric: StringMap,
}

/// Oldest first. A point has one value, or for a distribution all that were observed.
pub type Points = BTreeMap<Time, Vec<f64>>;

pub struct Series<'a> {
    pub labels: Labels,
    course: Course<'a>,
}

enum Course<'a> {
    /// A point every minute of `life`, and one at each time at which the resource went down.
    Gauge {
        life: RangeInclusive<Time>,
        ends: Vec<Time>,
        value_at: Box<dyn Fn(Time) -> Option<f64> + 'a>,
    },
    Events(Vec<(Time, f64)>),
}

impl Series<'_> {
    /// A gauge also has a point at the end of the interval, so that a test need not wait a minute.
    pub fn points(&self, interval: &RangeInclusive<Time>, is_distribution: bool) -> Result<Points> {
        let mut points = Points::new();
        match &self.course {
            Course::Gauge { life, ends, value_at } => {
                let (start, end) =
                    (*interval.start().max(life.start()), *interval.end().min(life.end()));
                if end.micros() - start.micros() > MAX_POINTS * MINUTE {
                    return Err(Status::invalid(format!(
                        "A series would have more than {MAX_POINTS} points. Ask for a shorter interval."
                    )));
                }
                let minutes = (minute_of(start).micros()..=end.micros()).step_by(MINUTE as usize);
                let times = minutes.map(Time::from_micros).chain(ends.iter().copied()).chain([end]);
                let times = times.filter(|time| (start..=end).contains(time));
                points.extend(times.filter_map(|time| Some((time, vec![value_at(time)?]))));
            }
            Course::Events(events) => {
                for (time, value) in events.iter().filter(|(time, _)| interval.contains(time)) {
                    let point = points.entry(minute_of(*time).min(*interval.end())).or_default();
                    match point.first_mut().filter(|_| !is_distribution) {
                        Some(sum) => *sum += value,
                        None => point.push(*value),
                    }
                }
            }
        }
        Ok(points)
    }
}

pub fn of<'a>(
    world: &'a World,
    project: &str,
    metric: &'static Metric,
    now: Time,
) -> Vec<Series<'a>> {
    let prefix = ProjectRow::key_for(project);
    let jobs = world.jobs.under(&prefix).filter(|job| !job.is_external());
    let batches = world.batches.under(&prefix);
    match metric.reading {
        Reading::Cluster(_) => {
            let mut clusters: BTreeMap<_, Vec<_>> = BTreeMap::new();
            world
                .samples
                .under(&prefix)
                .for_each(|it| clusters.entry(it.cluster.uuid).or_default().push(it));
            clusters
                .into_values()
                .flat_map(|samples| of_cluster(metric, samples.into(), now))
                .collect()
        }
        Reading::JobEvent(read) => {
            let mut groups: BTreeMap<_, (&JobRow, Vec<_>)> = BTreeMap::new();
            for (job, event) in jobs.filter_map(|job| Some((job, read(job)?))) {
                groups
                    .entry((job.cluster_uuid(), job.program().kind))
                    .or_insert((job, Vec::new()))
                    .1
                    .push(event);
            }
            let series = groups.into_iter().map(|((uuid, kind), (job, events))| {
                let own = [("cluster_name", job.cluster.id()), ("cluster_uuid", uuid)];
                let labels = labels(metric, job.name.location(), &own, &format!("{kind}_JOB"));
                Series { labels, course: Course::Events(events) }
            });
            series.collect()
        }
        Reading::JobState => jobs.flat_map(|job| of_job(metric, job, now)).collect(),
        Reading::BatchExecutors | Reading::Spark(_) => {
            batches.flat_map(|batch| of_batch(metric, batch, now)).collect()
        }
    }
}

fn labels(metric: &Metric, location: Location, own: &[(&str, &str)], value: &str) -> Labels {
    let region =
        if metric.resource_type() == "cloud_dataproc_batch" { "location" } else { "region" };
    let shared = [("project_id", location.project), (region, location.region)];
    Labels {
        resource: shared
            .iter()
            .chain(own)
            .map(|(key, value)| ((*key).into(), (*value).into()))
            .collect(),
        metric: metric.label.map(|key| (key.into(), value.into())).into_iter().collect(),
    }
}

pub fn cluster_labels(metric: &Metric, sample: &SampleRow, value: &str) -> Labels {
    let (name, uuid) = (&sample.cluster.name, sample.cluster.uuid.to_string());
    labels(metric, name.location(), &[("cluster_name", name.id()), ("cluster_uuid", &uuid)], value)
}

/// `samples` is oldest first, and not empty.
fn of_cluster<'a>(
    metric: &'static Metric,
    samples: Rc<[&'a SampleRow]>,
    now: Time,
) -> Vec<Series<'a>> {
    let (first, last) = (samples[0], samples[samples.len() - 1]);
    let values: BTreeSet<_> =
        [first, last].iter().flat_map(|it| metric.read(it, now)).map(|it| it.0).collect();
    let series = values.into_iter().map(|label| {
        let ends = samples.iter().filter(|it| it.is_last).map(|it| it.time).collect();
        let samples = samples.clone();
        let value_at = Box::new(move |time| {
            let sample = samples[..samples.partition_point(|it| it.time <= time)].last()?;
            let values =
                (!sample.is_last || sample.time == time).then(|| metric.read(sample, time))?;
            values.into_iter().find(|(own, _)| *own == label).map(|(_, value)| value)
        });
        let life = first.time..=if last.is_last { last.time } else { now };
        Series {
            labels: cluster_labels(metric, last, label),
            course: Course::Gauge { life, ends, value_at },
        }
    });
    series.collect()
}

fn constant<'a>(labels: Labels, life: RangeInclusive<Time>, value: f64) -> Series<'a> {
    Series {
        labels,
        course: Course::Gauge { life, ends: Vec::new(), value_at: Box::new(move |_| Some(value)) },
    }
}

/// One series for each stay in a state. The last state of a job that has ended has a single point.
fn of_job<'a>(metric: &Metric, row: &JobRow, now: Time) -> Vec<Series<'a>> {
    let statuses = || row.job.status_history.iter().chain(&row.job.status);
    let starts = || statuses().map(|it| it.state_start_time.map(Time::from).unwrap_or_default());
    let ends = starts().skip(1).chain([row.ended().unwrap_or(now)]);
    let own = [("job_id", row.name.id()), ("job_uuid", &row.job.job_uuid)];
    let stays = statuses().zip(starts().zip(ends)).map(|(status, (start, end))| {
        constant(
            labels(metric, row.name.location(), &own, status.state().as_str_name()),
            start..=end,
            1.0,
        )
    });
    stays.collect()
}

fn of_batch<'a>(metric: &Metric, row: &BatchRow, now: Time) -> Vec<Series<'a>> {
    let Some(start) = row.entered(State::Running) else { return Vec::new() };
    let end = row.batch.state_time.filter(|_| row.is_finished()).map_or(now, Time::from);
    let series = |label: &str, life, value: u64| {
        constant(
            labels(metric, row.name.location(), &[("batch_id", row.name.id())], label),
            life,
            value as f64,
        )
    };
    match (&metric.reading, &row.findings.application) {
        (Reading::Spark(read), Some(application)) if row.collects(metric.name) => application
            .executors
            .iter()
            .map(|(id, it)| series(id, end..=end, read(&it.totals)))
            .collect(),
        (Reading::Spark(_), _) => Vec::new(),
        _ => vec![series("running", start..=end, row.executors())],
    }
}
