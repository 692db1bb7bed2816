//! Driver output, in the layout that gcloud and Google's samples read: numbered parts of which the
//! last one grows, then an empty one that ends the stream. A full part is sealed into a blob.

use std::borrow::Cow;
use std::sync::Arc;

use super::program::Program;
use super::storage::{self, Content, ObjectRow};
use crate::sim::{Txn, World};

/// gcloud skips what a part holds beyond 1 MiB, so a full part and one more piece stay below that.
const FULL_PART: u64 = 960 * 1024;
const PIECE: usize = 32 * 1024;

/// `base` is a `driverOutputResourceUri`.
pub struct Output<'a> {
    pub base: &'a str,
}

impl Output<'_> {
    /// Drops what an earlier workload with the same id left, whose end marker would cut readers off.
    pub fn clear(&self, txn: &mut Txn) {
        self.truncate(txn, 0);
    }

    pub fn truncate(&self, txn: &mut Txn, parts: usize) {
        for number in parts.. {
            let Some(object) = txn.object_at(&self.part(number)).cloned() else { break };
            storage::delete_object(txn, &object);
        }
    }

    /// Reports what the emulator decided, and returns the text. Unless the program really runs,
    /// the first report says that it does not.
    pub fn report(&self, txn: &mut Txn, program: &Program, is_real: bool, line: &str) -> String {
        let mut text = ["[dataproc-emulator] ", line, "\n"].concat();
        if !is_real && txn.object_at(&self.part(0)).is_none() {
            text = format!(
                "[dataproc-emulator] Simulated: the code of this {program} was not run.\n{text}"
            );
        }
        self.print(txn, &text);
        text
    }

    /// Adds whole lines.
    pub fn print(&self, txn: &mut Txn, text: &str) {
        let whole: Cow<str> = if text.is_empty() || text.ends_with('\n') {
            text.into()
        } else {
            [text, "\n"].concat().into()
        };
        let mut rest = &*whole;
        while !rest.is_empty() {
            let (piece, more) = rest.split_at(rest.floor_char_boundary(PIECE));
            storage::append_text(txn, &self.part(self.open_part(txn)), piece);
            rest = more;
        }
    }

    pub fn close(&self, txn: &mut Txn) {
        let end = self.count_parts(txn, |_| true);
        storage::write_content(txn, &self.part(end), Content::Text(Default::default()));
    }

    pub fn part(&self, number: usize) -> String {
        format!("{}.{number:09}", self.base)
    }

    /// The number of the first part that is not full.
    pub fn open_part(&self, world: &World) -> usize {
        self.count_parts(world, |part| part.content.size() >= FULL_PART)
    }

    /// How many parts, from the first, pass `test`. Doubling the stride keeps long output cheap.
    fn count_parts(&self, world: &World, test: fn(&ObjectRow) -> bool) -> usize {
        let (mut count, mut stride) = (0, 1);
        while stride > 0 {
            if world.object_at(&self.part(count + stride - 1)).is_some_and(test) {
                (count, stride) = (count + stride, stride * 2);
            } else {
                stride /= 2;
            }
        }
        count
    }

    /// The latest full part, if it is still in memory.
    pub fn full_part(&self, world: &World) -> Option<(String, Arc<str>)> {
        let uri = self.part(self.open_part(world).checked_sub(1)?);
        let Content::Text(text) = &world.object_at(&uri)?.content else { return None };
        Some((uri, text.clone()))
    }

    /// Moves a part's text out of memory, unless the part has changed since `content` was made of it.
    pub fn seal(txn: &mut Txn, uri: &str, content: Content) -> bool {
        let unchanged =
            txn.object_at(uri).filter(|part| part.content.size() == content.size()).cloned();
        unchanged
            .map(|mut part| {
                part.content = content;
                txn.put(part)
            })
            .is_some()
    }

    /// Google's text for a driver that exited badly. `console_url` and `wait_command` are the
    /// two lines that differ between jobs and batches.
    pub fn failure_text(&self, exit: &Exit, console_url: &str, wait_command: &str) -> String {
        const GENERIC: &str = "Google Cloud Dataproc Agent reports job failure. If logs are available, they can be found at:";
        let head = match exit {
            Exit::OutOfMemory => format!(
                "Driver received SIGTERM/SIGKILL signal and exited with 137 code, which potentially \
                 signifies a memory pressure.\n{OOM_DIAGNOSTIC}.\n{GENERIC}"
            ),
            Exit::Failed { message: Some(message), .. } => {
                format!("Job failed with message [{message}]. Additional details can be found at:")
            }
            _ => GENERIC.into(),
        };
        let folder = self.base.trim_start_matches("gs://").trim_end_matches(|c| c != '/');
        let browser = "https://console.cloud.google.com/storage/browser";
        format!("{head}\n{console_url}\n{wait_command}\n{browser}/{folder}\n{}.*", self.base)
    }
}

const OOM_DIAGNOSTIC: &str = "Container exited with a non-zero exit code 137";

/// How a driver process ended.
pub enum Exit {
    Succeeded,
    Failed { code: i32, message: Option<String> },
    OutOfMemory,
}

impl Exit {
    /// The last line of the output.
    pub fn summary(&self) -> String {
        match self {
            Self::Succeeded => "Driver exited with code 0.".into(),
            Self::Failed { code, message: None } => format!("Driver exited with code {code}."),
            Self::Failed { code, message: Some(message) } => {
                format!("Driver exited with code {code}: {message}")
            }
            Self::OutOfMemory => format!("Driver ran out of memory. {OOM_DIAGNOSTIC}."),
        }
    }
}
