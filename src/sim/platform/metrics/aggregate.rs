//! Aligners and reducers. Both fold a set of values: those of one period, or those of one group.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use itertools::Itertools;

use super::{Labels, MINUTE, Points, Series};
use crate::api::common::metric_descriptor::ValueType;
use crate::api::monitoring::Aggregation;
use crate::api::{Result, Status, Time, from_proto_duration};

/// How many values a reducer that needs them all, such as a percentile, may hold for one series.
const MAX_HELD_VALUES: usize = 2_000_000;

/// What a list of series holds, which aggregation changes.
#[derive(Clone, Copy)]
pub struct Shape {
    pub value_type: ValueType,
    /// The length of each point's interval in microseconds, for a delta.
    pub period: Option<i64>,
}

impl Shape {
    /// Of a metric's own points.
    pub fn new(value_type: ValueType, is_delta: bool) -> Self {
        Self { value_type, period: is_delta.then_some(MINUTE) }
    }
}

#[derive(Clone, Copy)]
enum Fold {
    Sum,
    /// The sum for each of this many seconds.
    Rate(f64),
    Mean,
    Min,
    Max,
    Count,
    Deviation,
    Last,
    Percentile(f64),
}

impl Fold {
    /// `name` is an aligner or a reducer. `seconds` is the alignment period.
    fn named(name: &str, shape: Shape, seconds: f64) -> Result<Option<Self>> {
        use ValueType::{Bool, Distribution};
        let (is_delta, kind) = (shape.period.is_some(), name.split_once('_').map_or("", |it| it.1));
        Ok(Some(match (kind, shape.value_type) {
            ("NONE", _) => return Ok(None),
            ("COUNT", _) => Self::Count,
            ("NEXT_OLDER" | "INTERPOLATE", _) if !is_delta => Self::Last,
            ("COUNT_TRUE", Bool) => Self::Sum,
            ("FRACTION_TRUE", Bool) => Self::Mean,
            (_, Bool) => return Err(unsuitable(name)),
            ("SUM", _) => Self::Sum,
            ("DELTA", _) if is_delta => Self::Sum,
            ("RATE", value_type) if is_delta && value_type != Distribution => Self::Rate(seconds),
            ("MEAN", _) => Self::Mean,
            ("MIN", _) => Self::Min,
            ("MAX", _) => Self::Max,
            ("STDDEV", _) => Self::Deviation,
            _ => match kind.strip_prefix("PERCENTILE_").and_then(|it| it.parse::<f64>().ok()) {
                Some(percent) => Self::Percentile(percent / 100.0),
                None => return Err(unsuitable(name)),
            },
        }))
    }

    fn result(self, input: ValueType) -> ValueType {
        match (self, input) {
            (Self::Count, _) | (Self::Sum, ValueType::Bool) => ValueType::Int64,
            (Self::Sum | Self::Last, _) | (Self::Min | Self::Max, ValueType::Int64) => input,
            _ => ValueType::Double,
        }
    }

    /// The fold that can stand in for the values seen so far, given that their number is kept.
    fn running(self, input: ValueType) -> Option<Self> {
        match self {
            Self::Sum if input == ValueType::Distribution => None,
            Self::Sum | Self::Mean | Self::Count => Some(Self::Sum),
            Self::Min | Self::Max | Self::Last => Some(self),
            Self::Rate(_) | Self::Deviation | Self::Percentile(_) => None,
        }
    }

    fn apply(self, values: &mut Vec<f64>, input: ValueType) {
        let (count, sum) = (values.len() as f64, values.iter().sum::<f64>());
        let folded = match self {
            Self::Sum if input == ValueType::Distribution => return,
            Self::Sum => sum,
            Self::Rate(seconds) => sum / seconds,
            Self::Mean => sum / count,
            Self::Min => values.iter().copied().fold(f64::INFINITY, f64::min),
            Self::Max => values.iter().copied().fold(f64::NEG_INFINITY, f64::max),
            Self::Count => count,
            Self::Deviation => (squared_deviation(values) / count).sqrt(),
            Self::Last => values[values.len() - 1],
            Self::Percentile(share) => {
                values.sort_by(f64::total_cmp);
                values[((share * count).ceil() as usize).saturating_sub(1)]
            }
        };
        *values = vec![folded];
    }
}

pub fn squared_deviation(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter().map(|value| (value - mean).powi(2)).sum()
}

fn unsuitable(name: &str) -> Status {
    Status::invalid(format!(
        "The emulator cannot apply {name} to a metric of this kind and value type."
    ))
}

/// A request's aggregations. It works out one resulting series at a time, from one of its sources
/// at a time, so that memory does not grow with their number.
pub struct Aggregator {
    stages: Vec<Stage>,
    interval: RangeInclusive<Time>,
    /// Periods are counted back from here.
    end: Time,
    source: Shape,
    pub result: Shape,
}

struct Stage {
    input: Shape,
    /// With its period in microseconds.
    aligner: Option<(Fold, i64)>,
    /// With the type of the aligned values.
    reducer: Option<(Fold, ValueType)>,
    /// The labels that the reducer keeps: `resource` or `metric`, and a key.
    group_by: Vec<(String, String)>,
}

impl Aggregator {
    pub fn new<'a>(
        aggregations: impl Iterator<Item = &'a Aggregation>,
        source: Shape,
        interval: RangeInclusive<Time>,
        end: Time,
    ) -> Result<Self> {
        let mut result = source;
        let stages = aggregations.map(|it| Stage::new(it, &mut result)).collect::<Result<_>>()?;
        Ok(Self { stages, interval, end, source, result })
    }

    /// The labels of the series that a source goes into.
    pub fn labels(&self, source: &Series) -> Labels {
        labels_after(&self.stages, source)
    }

    /// `sources` all have the same [`Self::labels`].
    pub fn points(&self, sources: Vec<Series>) -> Result<Points> {
        self.points_after(&self.stages, sources)
    }

    fn points_after(&self, stages: &[Stage], sources: Vec<Series>) -> Result<Points> {
        let Some((stage, earlier)) = stages.split_last() else {
            let is_distribution = self.source.value_type == ValueType::Distribution;
            return sources
                .iter()
                .map(|it| it.points(&self.interval, is_distribution))
                .flatten_ok()
                .collect();
        };
        let Some((fold, input)) = stage.reducer else {
            return Ok(stage.align(self.points_after(earlier, sources)?, self.end));
        };
        let mut members: BTreeMap<_, Vec<_>> = BTreeMap::new();
        sources
            .into_iter()
            .for_each(|it| members.entry(labels_after(earlier, &it)).or_default().push(it));
        let aligned = members
            .into_values()
            .map(|it| Ok(stage.align(self.points_after(earlier, it)?, self.end)));
        reduce(fold, input, aligned)
    }
}

fn labels_after(stages: &[Stage], source: &Series) -> Labels {
    let mut labels = source.labels.clone();
    for stage in stages.iter().filter(|stage| stage.reducer.is_some()) {
        let is_kept = |group, key| {
            key == "project_id" || stage.group_by.iter().any(|it| it.0 == group && it.1 == key)
        };
        labels.resource.retain(|(key, _)| is_kept("resource", *key));
        labels.metric.retain(|(key, _)| is_kept("metric", *key));
    }
    labels
}

fn reduce(
    fold: Fold,
    input: ValueType,
    members: impl Iterator<Item = Result<Points>>,
) -> Result<Points> {
    let mut gathered: BTreeMap<Time, (usize, Vec<f64>)> = BTreeMap::new();
    let mut held = 0;
    for point in members.flatten_ok() {
        let (time, values) = point?;
        let (count, so_far) = gathered.entry(time).or_default();
        *count += values.len();
        so_far.extend(&values);
        match fold.running(input) {
            Some(running) => running.apply(so_far, input),
            None => held += values.len(),
        }
        if held > MAX_HELD_VALUES {
            return Err(Status::invalid(format!(
                "The reducer would hold more than {MAX_HELD_VALUES} values. Ask for a shorter interval or a longer alignment period."
            )));
        }
    }
    let finish = |(time, (count, mut values)): (_, (usize, Vec<f64>))| {
        match fold {
            Fold::Count => values[0] = count as f64,
            Fold::Mean => values[0] /= count as f64,
            _ => fold.apply(&mut values, input),
        }
        (time, values)
    };
    Ok(gathered.into_iter().map(finish).collect())
}

impl Stage {
    /// Changes `shape` to that of the stage's result.
    fn new(aggregation: &Aggregation, shape: &mut Shape) -> Result<Self> {
        let input = *shape;
        let period = aggregation.alignment_period.map(from_proto_duration).unwrap_or_default();
        let (seconds, micros) = (period.as_secs_f64(), period.as_micros() as i64);
        let aligner = Fold::named(aggregation.per_series_aligner().as_str_name(), input, seconds)?;
        if let Some(fold) = aligner {
            if seconds < 60.0 {
                return Err(Status::invalid(
                    "Field 'aggregation.alignment_period' must be at least 60 seconds.",
                ));
            }
            shape.period =
                shape.period.filter(|_| matches!(fold, Fold::Sum | Fold::Count)).and(Some(micros));
            shape.value_type = fold.result(shape.value_type);
        }
        let reducer =
            Fold::named(aggregation.cross_series_reducer().as_str_name(), *shape, seconds)?;
        let reducer = reducer.map(|fold| (fold, shape.value_type));
        let mut group_by = Vec::new();
        if let Some((fold, aligned)) = reducer {
            if aligner.is_none() {
                return Err(Status::invalid("A cross-series reducer needs a per-series aligner."));
            }
            for field in &aggregation.group_by_fields {
                group_by.push(group_field(field).map(|(group, key)| (group.into(), key.into()))?);
            }
            shape.value_type = fold.result(aligned);
        }
        Ok(Self { input, aligner: aligner.map(|fold| (fold, micros)), reducer, group_by })
    }

    fn align(&self, mut points: Points, end: Time) -> Points {
        let Some((fold, period)) = self.aligner else { return points };
        if self.input.period.is_none() && matches!(fold, Fold::Sum | Fold::Count) {
            // A gauge's point between minutes stands for its minute, which must not count twice.
            let between: Vec<_> =
                points.keys().map(|time| time.micros()).filter(|time| time % MINUTE != 0).collect();
            between
                .iter()
                .for_each(|time| drop(points.remove(&Time::from_micros(time - time % MINUTE))));
        }
        let mut aligned = Points::new();
        for (time, values) in points {
            let period_end = end.micros() - (end.micros() - time.micros()) / period * period;
            aligned.entry(Time::from_micros(period_end)).or_default().extend(values);
        }
        aligned.values_mut().for_each(|values| fold.apply(values, self.input.value_type));
        aligned
    }
}

/// The group and the key in `resource.labels.KEY`, `metric.label.KEY` or `resource.KEY`.
pub fn label_path(path: &str) -> Option<(&str, &str)> {
    let (group, key) =
        path.split_once('.').filter(|(group, _)| matches!(*group, "resource" | "metric"))?;
    Some((
        group,
        key.strip_prefix("labels.").or(key.strip_prefix("label.")).unwrap_or(key).trim_matches('"'),
    ))
}

fn group_field(field: &str) -> Result<(&str, &str)> {
    label_path(field).ok_or_else(|| {
        Status::invalid(format!(
            "Cannot group by '{field}'; use resource.labels.KEY or metric.labels.KEY."
        ))
    })
}
