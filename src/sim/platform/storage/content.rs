//! An object's bytes.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use data_encoding::BASE64;
use md5::{Digest as _, Md5};
use serde::{Deserialize, Serialize};

use crate::sim::kernel::{Blob, Digest};

#[derive(Clone, Serialize, Deserialize)]
pub enum Content {
    Text(Text),
    /// Bytes that the simulation made, in base 64.
    Binary(Arc<str>),
    Blob(Arc<Blob>),
}

/// UTF-8 in pieces, so that many objects can show one long text without a copy each.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Text(Vec<Bytes>);

impl Text {
    /// `range` lies on character boundaries.
    pub(super) fn push(&mut self, text: &Arc<str>, range: Range<usize>) {
        self.0.push(Bytes::from_owner(Arc::<[u8]>::from(text.clone())).slice(range));
    }

    /// Its last `length` bytes, of which the first character may be cut.
    pub fn end(&self, length: usize) -> String {
        let mut skipped = self.len().saturating_sub(length);
        let kept = self.0.iter().map(|piece| {
            let start = skipped.min(piece.len());
            skipped -= start;
            String::from_utf8_lossy(&piece[start..])
        });
        kept.collect()
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().map(Bytes::len).sum()
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self(vec![text.into_bytes().into_boxed_slice().into()])
    }
}

impl From<Text> for String {
    fn from(text: Text) -> Self {
        Self::from_utf8(text.0.concat()).expect("the pieces are whole characters")
    }
}

impl Content {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into().into())
    }

    pub fn binary(bytes: &[u8]) -> Self {
        Self::Binary(BASE64.encode(bytes).into())
    }

    /// The bytes if they are in memory, or else the blob that holds them.
    pub fn inline(&self) -> Result<Vec<Bytes>, &Arc<Blob>> {
        match self {
            Self::Text(text) => Ok(text.0.clone()),
            Self::Binary(base64) => {
                Ok(vec![BASE64.decode(base64.as_bytes()).unwrap_or_default().into()])
            }
            Self::Blob(blob) => Err(blob),
        }
    }

    pub fn blob(&self) -> Option<&Arc<Blob>> {
        if let Self::Blob(blob) = self { Some(blob) } else { None }
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Text(text) => text.len() as u64,
            _ => self.digest().size,
        }
    }

    pub fn digest(&self) -> Digest {
        match self.inline() {
            Ok(pieces) => Digest {
                size: pieces.iter().map(|piece| piece.len() as u64).sum(),
                md5: pieces.iter().fold(Md5::new(), Md5::chain_update).finalize().into(),
                crc32c: pieces.iter().fold(0, |crc, piece| crc32c::crc32c_append(crc, piece)),
            },
            Err(blob) => blob.digest,
        }
    }
}
