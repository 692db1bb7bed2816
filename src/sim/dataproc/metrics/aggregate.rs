//! Aligners and reducers. Both fold a set of values: those of one period, or those of one group.

use std::collections::BTreeMap;

use super::MINUTE;
use super::catalog::Metric;
use super::series::{Labels, Points};
use crate::api::common::metric_descriptor::ValueType;
use crate::api::monitoring::Aggregation;
use crate::api::{Result, Status, StringMap, Time, from_proto_duration};

/// What a list of series holds, which aggregation changes.
#[derive(Clone, Copy)]
pub struct Shape {
    pub value_type: ValueType,
    /// The length of each point's interval in microseconds, for a delta.
    pub period: Option<i64>,
}

impl Shape {
    pub fn of(metric: &Metric) -> Self {
        Self { value_type: metric.value_type, period: metric.is_delta().then_some(MINUTE) }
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

/// Periods are counted back from `end`.
pub fn apply(
    aggregation: &Aggregation,
    end: Time,
    shape: &mut Shape,
    series: &mut BTreeMap<Labels, Points>,
) -> Result<()> {
    let period = aggregation.alignment_period.map(from_proto_duration).unwrap_or_default();
    let (seconds, micros) = (period.as_secs_f64(), period.as_micros() as i64);
    let aligner = Fold::named(aggregation.per_series_aligner().as_str_name(), *shape, seconds)?;
    if let Some(fold) = aligner {
        if seconds < 60.0 {
            return Err(Status::invalid(
                "Field 'aggregation.alignment_period' must be at least 60 seconds.",
            ));
        }
        for points in series.values_mut() {
            if shape.period.is_none() && matches!(fold, Fold::Sum | Fold::Count) {
                // A gauge's point between minutes stands for its minute, which must not count twice.
                let between: Vec<_> = points
                    .keys()
                    .map(|time| time.micros())
                    .filter(|time| time % MINUTE != 0)
                    .collect();
                between
                    .iter()
                    .for_each(|time| drop(points.remove(&Time::from_micros(time - time % MINUTE))));
            }
            for (time, values) in std::mem::take(points) {
                let period_end = end.micros() - (end.micros() - time.micros()) / micros * micros;
                points.entry(Time::from_micros(period_end)).or_default().extend(values);
            }
            points.values_mut().for_each(|values| fold.apply(values, shape.value_type));
        }
        shape.period =
            shape.period.filter(|_| matches!(fold, Fold::Sum | Fold::Count)).and(Some(micros));
        shape.value_type = fold.result(shape.value_type);
    }
    let Some(fold) =
        Fold::named(aggregation.cross_series_reducer().as_str_name(), *shape, seconds)?
    else {
        return Ok(());
    };
    if aligner.is_none() {
        return Err(Status::invalid("A cross-series reducer needs a per-series aligner."));
    }
    let kept: Vec<_> = aggregation
        .group_by_fields
        .iter()
        .map(|field| group_field(field))
        .collect::<Result<_>>()?;
    for (mut labels, points) in std::mem::take(series) {
        let keep = |group, labels: &mut StringMap| {
            labels.retain(|key, _| key == "project_id" || kept.contains(&(group, key)))
        };
        keep("resource", &mut labels.resource);
        keep("metric", &mut labels.metric);
        let group = series.entry(labels).or_default();
        points.into_iter().for_each(|(time, values)| group.entry(time).or_default().extend(values));
    }
    series
        .values_mut()
        .flat_map(Points::values_mut)
        .for_each(|values| fold.apply(values, shape.value_type));
    shape.value_type = fold.result(shape.value_type);
    Ok(())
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
