use std::collections::BTreeMap;

use regex_lite::Regex;

use super::catalog::{METRICS, Metric};
use super::series;
use crate::api::common::metric_descriptor::{MetricKind, ValueType};
use crate::api::common::{
    self, Distribution, LabelDescriptor, MetricDescriptor, MonitoredResource,
};
use crate::api::filter::{self, Comparison, Expr, Operator};
use crate::api::monitoring::list_time_series_request::TimeSeriesView;
use crate::api::monitoring::typed_value::Value;
use crate::api::monitoring::{
    GetMetricDescriptorRequest, ListMetricDescriptorsRequest, ListTimeSeriesRequest, Point,
    TimeInterval, TimeSeries, TypedValue,
};
use crate::api::names::project_of;
use crate::api::paging::{Page, Pager};
use crate::api::{CachedMessage, Code, Result, Status, Time};
use crate::sim::View;
use crate::sim::platform::checks;
use crate::sim::platform::metrics::{
    Aggregator, Labels, Points, Series, Shape, label_path, squared_deviation,
};

/// A page ends early once it has this many points.
const MAX_PAGE_POINTS: usize = 50_000;

/// One comparison of a Monitoring filter.
struct Selector {
    comparison: Comparison,
    regex: Option<Regex>,
}

impl Selector {
    fn new(comparison: Comparison) -> Result<Self, String> {
        if comparison.field != "project" && label_path(&comparison.field).is_none() {
            return Err(comparison.unknown_field(
                "metric.type, metric.labels.KEY, resource.type, resource.labels.KEY, project",
            ));
        }
        Ok(Self { regex: comparison.regex()?, comparison })
    }

    fn is_about_type(&self) -> bool {
        matches!(&*self.comparison.field, "metric.type" | "resource.type")
    }

    fn passes(&self, metric: &Metric, labels: &Labels) -> bool {
        let Comparison { field, operator, value, .. } = &self.comparison;
        let value_of = |labels: &[(&str, String)], key: &str| {
            labels.iter().find(|it| it.0 == key).map(|it| it.1.clone())
        };
        let actual = match (&**field, label_path(field)) {
            ("metric.type", _) => Some(metric.type_name()),
            ("resource.type", _) => Some(metric.resource_type().into()),
            (_, Some(("metric", key))) => value_of(&labels.metric, key),
            (_, path) => value_of(&labels.resource, path.map_or("project_id", |it| it.1)),
        };
        actual.is_some_and(|actual| match &self.regex {
            Some(regex) => regex.is_match(&actual) == (*operator == Operator::Matches),
            None if *operator == Operator::Has => actual.contains(value),
            None => operator.accepts(actual.cmp(value)),
        })
    }
}

/// The metrics that the conditions on types leave.
fn candidates(filter: &[Expr<Selector>]) -> impl Iterator<Item = &'static Metric> {
    METRICS.iter().filter(|metric| {
        let mut on_types = filter.iter().filter(|it| it.tests().all(Selector::is_about_type));
        on_types.all(|it| it.holds(&|test| test.passes(metric, &Labels::default())))
    })
}

pub fn list_time_series(view: &View, request: ListTimeSeriesRequest) -> Result<Page<TimeSeries>> {
    let (project, filter) =
        (project_of(&request.name), filter::conjuncts(&request.filter, &Selector::new)?);
    let metric = match candidates(&filter).collect::<Vec<_>>()[..] {
        [metric] => metric,
        [] => {
            return Err(Code::NotFound
                .with(format!("Cannot find metric(s) that match {}.", request.filter)));
        }
        _ => {
            return Err(Status::invalid(
                "The provided filter matches more than one metric. Name one in metric.type.",
            ));
        }
    };
    if !request.order_by.is_empty() {
        return Err(Status::invalid("Field 'order_by' is unsupported and must be left blank."));
    }
    let interval = checks::required("interval", request.interval)?;
    let end = Time::from(checks::required("interval.end_time", interval.end_time)?);
    let start = interval.start_time.map_or(end, Time::from);
    if start > end {
        return Err(Status::invalid("The start time must be before the end time."));
    }
    let interval = start..=end.min(view.now());
    let aggregations = request.aggregation.iter().chain(&request.secondary_aggregation);
    let aggregator = Aggregator::new(aggregations, shape_of(metric), interval.clone(), end)?;
    let pager =
        Pager::new(request.page_size, 1000, &request.page_token, &[project, &request.filter])?;
    let sources = series::of(view, metric, view.now()).filter(|series| {
        series.overlaps(&interval)
            && filter.iter().all(|it| it.holds(&|test| test.passes(metric, &series.labels)))
    });
    let mut groups = next_groups(sources, &aggregator, pager.last_key()?, pager.size() + 1);

    let (mut page, mut points_in_page, mut token) = (Vec::new(), 0, String::new());
    for _ in 0..pager.size() {
        let Some((labels, sources)) =
            groups.pop_first().filter(|_| points_in_page < MAX_PAGE_POINTS)
        else {
            break;
        };
        token =
            if groups.is_empty() { String::new() } else { pager.token_after(position_of(&labels)) };
        let mut points = aggregator.points(sources)?;
        if !points.is_empty() {
            points.retain(|_, _| request.view() == TimeSeriesView::Full);
            points_in_page += points.len();
            page.push(time_series(metric, aggregator.result, labels, &points));
        }
    }
    Ok(Page::new("timeSeries", page.into_iter(), token))
}

/// The sources of the first `count` resulting series that come after `last`.
fn next_groups<'a>(
    sources: impl Iterator<Item = Series<'a>>,
    aggregator: &Aggregator,
    last: Option<Vec<String>>,
    count: usize,
) -> BTreeMap<Labels, Vec<Series<'a>>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for source in sources {
        let labels = aggregator.labels(&source);
        if last.as_ref().is_none_or(|last| position_of(&labels) > *last) {
            groups.entry(labels).or_default().push(source);
        }
        if groups.len() > count {
            groups.pop_last();
        }
    }
    groups
}

/// Sorts as the labels do, since all series of a reply have the same keys.
fn position_of(labels: &Labels) -> Vec<String> {
    labels.resource.iter().chain(&labels.metric).map(|(_, value)| value.clone()).collect()
}

fn time_series(
    metric: &Metric,
    shape: Shape,
    labels: Labels,
    points: &Points,
) -> CachedMessage<TimeSeries> {
    let map = |labels: Vec<(&str, String)>| {
        labels.into_iter().map(|(key, value)| (key.into(), value)).collect()
    };
    CachedMessage::from(TimeSeries {
        metric: Some(common::Metric { r#type: metric.type_name(), labels: map(labels.metric) }),
        resource: Some(MonitoredResource {
            r#type: metric.resource_type().into(),
            labels: map(labels.resource),
        }),
        metric_kind: kind(shape).into(),
        value_type: shape.value_type.into(),
        points: points.iter().rev().map(|(time, values)| point(shape, *time, values)).collect(),
        ..Default::default()
    })
}

fn shape_of(metric: &Metric) -> Shape {
    Shape::new(metric.value_type, metric.is_delta())
}

fn kind(shape: Shape) -> MetricKind {
    if shape.period.is_some() { MetricKind::Delta } else { MetricKind::Gauge }
}

fn point(shape: Shape, end: Time, values: &[f64]) -> Point {
    let value = match shape.value_type {
        ValueType::Bool => Value::BoolValue(values[0] > 0.0),
        ValueType::Int64 => Value::Int64Value(values[0] as i64),
        ValueType::Distribution => Value::DistributionValue(Distribution {
            count: values.len() as i64,
            mean: values.iter().sum::<f64>() / values.len() as f64,
            sum_of_squared_deviation: squared_deviation(values),
            ..Default::default()
        }),
        _ => Value::DoubleValue(values[0]),
    };
    let start = Time::from_micros(end.micros() - shape.period.unwrap_or(0));
    Point {
        interval: Some(TimeInterval { start_time: start.stamp(), end_time: end.stamp() }),
        value: Some(TypedValue { value: Some(value) }),
    }
}

fn describe(project: &str, metric: &Metric) -> CachedMessage<MetricDescriptor> {
    let label = |key: &str| LabelDescriptor { key: key.into(), ..Default::default() };
    CachedMessage::from(MetricDescriptor {
        name: format!("projects/{project}/metricDescriptors/{}", metric.type_name()),
        r#type: metric.type_name(),
        labels: metric.label.into_iter().map(label).collect(),
        metric_kind: kind(shape_of(metric)).into(),
        value_type: metric.value_type.into(),
        unit: metric.unit.into(),
        display_name: metric.name.into(),
        monitored_resource_types: vec![metric.resource_type().into()],
        ..Default::default()
    })
}

pub fn list_metric_descriptors(
    _: &View,
    request: ListMetricDescriptorsRequest,
) -> Result<Page<MetricDescriptor>> {
    let on_types = |comparison| match Selector::new(comparison)? {
        selector if selector.is_about_type() => Ok(selector),
        Selector { comparison, .. } => Err(comparison.unknown_field("metric.type, resource.type")),
    };
    let (project, filter) =
        (project_of(&request.name), filter::conjuncts(&request.filter, &on_types)?);
    let pager = Pager::new(request.page_size, 1000, &request.page_token, &[&request.filter])?;
    let after: Option<usize> = pager.last_key()?;
    let rest = candidates(&filter).enumerate().filter(|(position, _)| Some(*position) > after);
    let (page, token) = pager.take(rest, |(position, _)| *position);
    Ok(Page::new(
        "metricDescriptors",
        page.iter().map(|(_, metric)| describe(project, metric)),
        token,
    ))
}

pub fn get_metric_descriptor(
    _: &View,
    request: GetMetricDescriptorRequest,
) -> Result<CachedMessage<MetricDescriptor>> {
    let wanted = request.name.splitn(4, '/').nth(3).unwrap_or_default();
    let metric = METRICS.iter().find(|metric| metric.type_name() == wanted);
    let metric = metric.ok_or_else(|| {
        Code::NotFound.with(format!("Could not find descriptor for metric '{wanted}'."))
    })?;
    Ok(describe(project_of(&request.name), metric))
}
