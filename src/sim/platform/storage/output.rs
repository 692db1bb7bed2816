//! Driver output. It is kept in its workload's row, and shows in Cloud Storage in the layout that
//! gcloud and Google's samples read: numbered parts of which the last one grows, then an empty one
//! that ends the stream.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Content, Object, Text, TextId, new_generation};
use crate::api::Time;
use crate::sim::kernel::Blob;
use crate::sim::{Txn, World};

/// gcloud skips what a part holds beyond 1 MiB.
const FULL_PART: usize = 960 * 1024;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Output {
    pieces: Vec<Piece>,
    /// Of the first part. A part keeps its generation as it grows, so a reader is not cut off.
    generation: i64,
    updated: Time,
    /// The generation of the empty part, once the stream has ended.
    end: Option<i64>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Piece {
    Text(Arc<str>),
    Scripted(TextId),
    /// A full part that has left memory. These come before all other pieces.
    Sealed(Arc<Blob>),
}

/// What a program prints.
#[derive(Clone, Copy)]
pub enum Printed<'a> {
    Text(&'a str),
    Scripted(&'a TextId),
}

impl<'a> Printed<'a> {
    pub fn read(self, world: &World) -> Arc<str> {
        match self {
            Self::Text(text) => text.into(),
            Self::Scripted(id) => id.read(world),
        }
    }
}

impl Output {
    /// `base` is a `driverOutputResourceUri`.
    pub fn part_uri(base: &str, number: usize) -> String {
        format!("{base}.{number:09}")
    }

    /// What the URIs of all parts start with.
    pub fn stem(base: &str) -> String {
        [base, ".0"].concat()
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty() && self.end.is_none()
    }

    pub fn shrink_to_fit(&mut self) {
        self.pieces.shrink_to_fit();
    }

    /// Adds whole lines.
    pub fn print(&mut self, txn: &mut Txn, printed: Printed) {
        self.touch(txn);
        self.pieces.reserve_exact(usize::from(self.pieces.is_empty()));
        match printed {
            Printed::Scripted(id) => self.pieces.push(Piece::Scripted(id.clone())),
            Printed::Text(text) => {
                let newline = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
                match self.pieces.last_mut() {
                    Some(Piece::Text(last)) => *last = [last, text, newline].concat().into(),
                    _ => self.pieces.push(Piece::Text([text, newline].concat().into())),
                }
            }
        }
    }

    pub fn close(&mut self, txn: &mut Txn) {
        self.touch(txn);
        self.end = Some(new_generation(txn));
    }

    fn touch(&mut self, txn: &mut Txn) {
        if self.is_empty() {
            self.generation = new_generation(txn);
        }
        self.updated = txn.now();
    }

    /// The text of the first part that is still in memory, if that part is full.
    pub fn full_part(&self) -> Option<&str> {
        match self.pieces.get(self.blobs().count())? {
            Piece::Text(text) if text.len() > FULL_PART => {
                Some(&text[..text.floor_char_boundary(FULL_PART)])
            }
            _ => None,
        }
    }

    /// Replaces [`Self::full_part`] with a blob that was made of it.
    pub fn seal(&mut self, part: Arc<Blob>) {
        let position = self.blobs().count();
        let length =
            self.full_part().map(str::len).filter(|length| *length as u64 == part.digest.size);
        if let (Some(length), Some(Piece::Text(text))) = (length, self.pieces.get_mut(position)) {
            *text = text[length..].into();
            self.pieces.insert(position, Piece::Sealed(part));
        }
    }

    pub fn blobs(&self) -> impl Iterator<Item = &Arc<Blob>> {
        self.pieces
            .iter()
            .filter_map(|piece| if let Piece::Sealed(blob) = piece { Some(blob) } else { None })
    }

    pub fn check(&self, world: &World) -> Result<(), String> {
        self.pieces.iter().try_for_each(|piece| {
            if let Piece::Scripted(id) = piece { id.check(world) } else { Ok(()) }
        })
    }

    pub fn objects(&self, world: &World, base: &str) -> Vec<Object> {
        let generations = (0..).map(|number| self.generation.saturating_add(number));
        let parts = self.parts(world).into_iter().zip(generations);
        let end = self.end.map(|generation| (Content::Text(Text::default()), generation));
        let numbered = parts.chain(end).enumerate();
        let object = |(number, (content, generation))| {
            Object::new(Self::part_uri(base, number), generation, self.updated, content)
        };
        numbered.map(object).collect()
    }

    /// The last lines, within `length` bytes.
    pub fn last_lines(&self, world: &World, length: usize) -> String {
        let Some(Content::Text(part)) = self.parts(world).pop() else { return String::new() };
        let end = part.end(length);
        let cut_line = end.trim_end().find('\n').filter(|_| part.len() > length);
        cut_line.map_or(&*end, |position| &end[position + 1..]).into()
    }

    fn parts(&self, world: &World) -> Vec<Content> {
        let mut parts = Vec::new();
        let mut open = Text::default();
        for piece in &self.pieces {
            let text = match piece {
                Piece::Text(text) => text.clone(),
                Piece::Scripted(id) => id.read(world),
                Piece::Sealed(blob) => {
                    parts
                        .extend((open.len() > 0).then(|| Content::Text(std::mem::take(&mut open))));
                    parts.push(Content::Blob(blob.clone()));
                    continue;
                }
            };
            let mut start = 0;
            while start < text.len() {
                let end = text.floor_char_boundary(start + FULL_PART - open.len());
                open.push(&text, start..end);
                if end < text.len() {
                    parts.push(Content::Text(std::mem::take(&mut open)));
                }
                start = end;
            }
        }
        parts.extend((open.len() > 0).then_some(Content::Text(open)));
        parts
    }
}
