//! Charts, as SVG.

use maud::{Html, html};

use super::widgets;
use crate::api::Time;

/// A value that holds from each point to the next, and from the last one until `end`.
pub fn steps(title: &str, points: &[(Time, u64)], start: Time, end: Time) -> Html {
    let peak = points.iter().map(|(_, value)| *value).max().unwrap_or(0);
    let x = |time: Time| {
        600.0 * time.since(start).as_secs_f64() / end.since(start).as_secs_f64().max(1e-6)
    };
    let y = |value: u64| 98.0 - 90.0 * value as f64 / peak.max(1) as f64;
    let line: String =
        points.iter().map(|(time, value)| format!("H{:.1}V{:.1}", x(*time), y(*value))).collect();
    let (first, last) =
        (points.first().map_or(0.0, |it| x(it.0)), points.last().map_or(0, |it| it.1));
    html! {
        figure {
            figcaption { (title) " " strong { (last) } span.quiet { " · peak " (peak) } }
            svg.chart viewBox="0 0 600 100" preserveAspectRatio="none" role="img" aria-label=(title) {
                path d=(format!("M{first:.1},102{line}H602V102")) {}
            }
            div.axis.quiet { (widgets::time(start)) (widgets::time(end)) }
        }
    }
}

/// One bar, filled by parts of these sizes. Each part has a class and a description.
pub fn stacked(
    label: &str,
    capacity: u64,
    parts: impl Iterator<Item = (u64, &'static str, String)>,
) -> Html {
    let percent = |size: u64| format!("{:.2}%", 100.0 * size as f64 / capacity.max(1) as f64);
    let placed = parts.scan(0, |start, (size, class, title)| {
        *start += size;
        Some((*start - size, size, class, title))
    });
    html! {
        div.meter {
            svg.bar role="img" aria-label=(label) {
                @for (start, size, class, description) in placed {
                    rect.(class) x=(percent(start)) width=(percent(size)) height="100%" { title { (description) } }
                }
            }
            span { (label) }
        }
    }
}

pub type Scale = (u64, fn(u64) -> String);

/// A bar for each value, on a scale that the largest, or else `least_scale`, fills.
pub fn bars<'a>(
    title: &str,
    values: impl Iterator<Item = (&'a str, u64)>,
    (least_scale, show): Scale,
) -> Html {
    let values: Vec<_> = values.take(widgets::PAGE_SIZE).collect();
    let peak = values.iter().map(|(_, value)| *value).fold(least_scale, u64::max);
    html! {
        figure {
            figcaption { (title) }
            @for (name, value) in values {
                (stacked(&format!("{name}: {}", show(value)), peak, [(value, "executor", show(value))].into_iter()))
            }
        }
    }
}
