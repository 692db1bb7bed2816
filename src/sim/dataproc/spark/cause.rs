//! Finds why a program failed in what it printed.

use std::sync::LazyLock;

use regex_lite::Regex;

/// Of each exception in a cause.
const MAX_BYTES: usize = 1000;

/// Takes a program's output a line at a time, and keeps the last exception in it.
#[derive(Default)]
pub struct CauseFinder {
    found: Option<Exception>,
    place: Place,
    last_words: String,
}

struct Exception {
    text: String,
    /// The last of Java's "Caused by".
    root: Option<String>,
    /// What a logger reports is often the echo of a failure, or was survived.
    is_logged: bool,
}

/// What the line before was part of.
#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Elsewhere,
    LogEntry,
    /// Python's frames, which the exception follows.
    Traceback,
    Message,
    /// Java's frames, of the exception that was found.
    StackTrace,
}

impl CauseFinder {
    /// `output` is whole lines.
    pub fn feed(&mut self, output: &str) {
        for line in output.strip_suffix('\n').unwrap_or(output).split('\n') {
            self.place = self.take(clipped(line.trim_end()));
        }
    }

    pub fn cause(&self) -> Option<String> {
        let Exception { text, root, .. } = self.found.as_ref()?;
        Some(match root {
            Some(root) if !text.contains(root) => format!("{text}\nCaused by: {root}"),
            _ => text.clone(),
        })
    }

    /// For a program that ends with a plain sentence about what went wrong.
    pub fn cause_or_last_words(&self) -> Option<String> {
        self.cause().or_else(|| Some(self.last_words.clone()).filter(|it| !it.is_empty()))
    }

    fn take(&mut self, line: &str) -> Place {
        let is_indented = line.starts_with([' ', '\t']);
        if is_log_entry(line) {
            return if self.place == Place::Traceback { self.place } else { Place::LogEntry };
        }
        if line.ends_with("Traceback (most recent call last):") {
            return Place::Traceback;
        }
        match (self.place, &mut self.found) {
            (Place::Traceback, _) if is_indented || line.is_empty() => return Place::Traceback,
            (Place::Traceback, _) => return self.begin(line, false),
            (Place::Message | Place::StackTrace, _) if is_frame(line) => return Place::StackTrace,
            (Place::Message | Place::StackTrace, Some(found))
                if let Some(root) = line.strip_prefix("Caused by: ") =>
            {
                found.root = Some(root.into());
                return Place::StackTrace;
            }
            // Py4J's own exception says only that there was one in Java.
            (Place::Message, Some(found))
                if found.text.starts_with("py4j.protocol.Py4JJavaError") =>
            {
                return self.begin(line.trim_start_matches(": "), false);
            }
            (Place::Message, Some(found))
                if !line.is_empty() && !is_announced(line) && !starts_with_exception(line) =>
            {
                let room = MAX_BYTES.saturating_sub(found.text.len() + 1);
                if room > 0 {
                    found.text.extend(["\n", &line[..line.floor_char_boundary(room)]]);
                }
                return Place::Message;
            }
            _ => {}
        }
        if is_announced(line) {
            self.begin(without_thread(line), false)
        } else if starts_with_exception(line) {
            self.begin(line, self.place == Place::LogEntry)
        } else {
            if !line.is_empty() && !is_indented {
                line.clone_into(&mut self.last_words);
            }
            Place::Elsewhere
        }
    }

    /// Running out of memory causes other exceptions, so it stands.
    fn begin(&mut self, text: &str, is_logged: bool) -> Place {
        let stands = |earlier: &Exception| {
            earlier.text.contains("OutOfMemoryError") || is_logged && !earlier.is_logged
        };
        if self.found.as_ref().is_some_and(stands) {
            return Place::Elsewhere;
        }
        self.found = Some(Exception { text: text.into(), root: None, is_logged });
        Place::Message
    }
}

fn clipped(line: &str) -> &str {
    &line[..line.floor_char_boundary(MAX_BYTES)]
}

/// One of Log4j's, or the JSON in which PySpark 4 repeats an exception.
fn is_log_entry(line: &str) -> bool {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^(\d\d/\d\d/\d\d \d\d:\d\d:\d\d [A-Z]|\{"ts": )"#)
            .expect("the pattern is valid")
    });
    line.starts_with(|c: char| c.is_ascii_digit() || c == '{') && START.is_match(line)
}

fn is_frame(line: &str) -> bool {
    line.starts_with('\t')
        && ["at ", "... ", "Suppressed: "].iter().any(|it| line.trim_start().starts_with(it))
}

/// An exception that ended a thread, or an error of Spark SQL such as `[PARSE_SYNTAX_ERROR] …`.
fn is_announced(line: &str) -> bool {
    let error_class = line.strip_prefix('[').and_then(|rest| rest.split_once("] "));
    without_thread(line) != line
        || error_class.is_some_and(|(class, _)| {
            class.contains('_')
                && class.bytes().all(|it| matches!(it, b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'.'))
        })
}

fn without_thread(line: &str) -> &str {
    let named = line.strip_prefix("Exception in thread \"").and_then(|rest| rest.split_once("\" "));
    named.map_or(line, |(_, exception)| exception)
}

fn starts_with_exception(line: &str) -> bool {
    let name = line.split(':').next().unwrap_or_default();
    (name.ends_with("Error") || name.ends_with("Exception"))
        && name.chars().all(|c| c.is_alphanumeric() || "._$".contains(c))
}
