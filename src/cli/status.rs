//! A project's status, for people.

use std::fmt::{Display, Formatter, Result};

use crate::api::names::last_segment;
use crate::server::ProjectStatus;

pub struct Report(pub ProjectStatus);

impl Display for Report {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        let ProjectStatus {
            project,
            time,
            frozen,
            work,
            more_work,
            failures,
            failed_calls,
            warnings,
        } = &self.0;
        let clock = if *frozen { "is frozen at" } else { "is running, and shows" };
        writeln!(out, "Project {project}. Its clock {clock} {time}.")?;

        writeln!(
            out,
            "\n{}",
            if work.is_empty() { "No work is in flight." } else { "In flight:" }
        )?;
        for piece in work {
            indent(out, 2, &format!("{} is {}", title(&piece.kind, &piece.name), piece.state))?;
            indent(out, 4, &piece.reason)?;
        }
        if *more_work > 0 {
            indent(out, 2, &format!("and {more_work} more"))?;
        }

        if !failures.is_empty() {
            writeln!(out, "\nLatest failures:")?;
        }
        for failure in failures {
            indent(
                out,
                2,
                &format!("{} failed at {}", title(&failure.kind, &failure.name), failure.time),
            )?;
            indent(out, 4, &failure.message)?;
            if let Some(output) = &failure.output {
                indent(out, 4, "Its driver's output ends:")?;
                indent(out, 6, output)?;
            }
        }

        for (heading, notes) in
            [("Latest failed calls", failed_calls), ("Latest warnings", warnings)]
        {
            if !notes.is_empty() {
                writeln!(out, "\n{heading}:")?;
            }
            for note in notes {
                indent(out, 2, &format!("{} at {} ({})", note.method, note.time, note.status))?;
                indent(out, 4, &note.message)?;
            }
        }
        Ok(())
    }
}

/// Such as `job etl-1 in us-central1`.
fn title(kind: &str, name: &str) -> String {
    format!("{kind} {} in {}", last_segment(name), name.split('/').nth(3).unwrap_or_default())
}

/// A driver's output can hold anything, and must not steer the terminal.
fn indent(out: &mut Formatter<'_>, depth: usize, text: &str) -> Result {
    text.lines().try_for_each(|line| {
        writeln!(
            out,
            "{:depth$}{}",
            "",
            line.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}")
        )
    })
}
