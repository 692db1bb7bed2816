//! A time series, whose points are worked out when they are asked for.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::MINUTE;
use crate::api::{Result, Status, Time};

const MAX_POINTS: i64 = 100_000;

/// What tells a metric's series apart.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Labels {
    /// In the order of their keys.
    pub resource: Vec<(&'static str, String)>,
    pub metric: Vec<(&'static str, String)>,
}

/// Oldest first. A point has one value, or for a distribution all that were observed.
pub type Points = BTreeMap<Time, Vec<f64>>;

pub struct Series<'a> {
    pub labels: Labels,
    pub course: Course<'a>,
}

pub enum Course<'a> {
    /// A point every minute of `life`, and one at each time at which the resource went down.
    Gauge {
        life: RangeInclusive<Time>,
        ends: Vec<Time>,
        value_at: Box<dyn Fn(Time) -> Option<f64> + 'a>,
    },
    Events(Vec<(Time, f64)>),
}

impl Series<'_> {
    /// Whether it can have a point in `interval`.
    pub fn overlaps(&self, interval: &RangeInclusive<Time>) -> bool {
        match &self.course {
            Course::Gauge { life, .. } => {
                life.start().max(interval.start()) <= life.end().min(interval.end())
            }
            Course::Events(events) => events.iter().any(|(time, _)| interval.contains(time)),
        }
    }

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
                let minutes =
                    (start.next_whole_minute().micros()..=end.micros()).step_by(MINUTE as usize);
                let times = minutes.map(Time::from_micros).chain(ends.iter().copied()).chain([end]);
                let times = times.filter(|time| (start..=end).contains(time));
                points.extend(times.filter_map(|time| Some((time, vec![value_at(time)?]))));
            }
            Course::Events(events) => {
                for (time, value) in events.iter().filter(|(time, _)| interval.contains(time)) {
                    let point =
                        points.entry(time.next_whole_minute().min(*interval.end())).or_default();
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
