//! A snapshot is read and checked whole before anything is replaced.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, Write};
use std::sync::Arc;
use std::{fmt, io};

use axum::body::Body;
use bytes::Bytes;
use data_encoding::BASE64;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::value::RawValue;
use tempfile::{NamedTempFile, TempPath};
use tokio::runtime::Handle;
use tokio_util::io::StreamReader;

use super::FORMAT;
use crate::api::{Result, Status, Time};
use crate::engine::Snapshot;
use crate::server::control::Control;
use crate::sim::World;
use crate::sim::kernel::{Blob, BlobCounts, BlobFile, Record};
use crate::sim::platform::storage::Uploads;
use crate::store::format_1::OldRows;
use crate::store::{Blobs, OUTBOX_KIND};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Deserialize)]
struct Document {
    format: u32,
    project: String,
    time: Time,
    /// By their kind.
    rows: BTreeMap<String, Vec<Box<RawValue>>>,
    blobs: Vec<Piece>,
}

#[derive(Deserialize)]
#[serde(try_from = "(String, String)")]
struct Piece {
    blob: String,
    file: TempPath,
}

impl TryFrom<(String, String)> for Piece {
    type Error = io::Error;

    fn try_from((blob, base64): (String, String)) -> io::Result<Self> {
        let mut file = NamedTempFile::new()?;
        file.write_all(&BASE64.decode(base64.as_bytes()).map_err(io::Error::other)?)?;
        Ok(Self { blob, file: file.into_temp_path() })
    }
}

pub async fn restore(control: &Control<'_>, body: Body) -> Result<()> {
    let mut spool = tokio::fs::File::from_std(tempfile::tempfile().map_err(invalid)?);
    let mut upload = StreamReader::new(body.into_data_stream().map_err(io::Error::other));
    tokio::io::copy(&mut upload, &mut spool).await.map_err(invalid)?;
    let spool = spool.into_std().await;
    let (engine, project) = (control.server.engine.clone(), control.project.to_owned());
    let read = tokio::task::spawn_blocking(move || {
        parse(spool).map_err(invalid)?.load(&project, engine.blobs()).map_err(invalid)
    });
    let snapshot = read.await.map_err(|_| invalid("its rows do not fit together"))??;
    control.server.engine.restore(snapshot).await?;
    control.server.engine.exported(control.project).await;
    Ok(())
}

fn parse(mut file: File) -> io::Result<Document> {
    file.rewind()?;
    let mut json = BufReader::new(file);
    if json.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
        json.consume(BYTE_ORDER_MARK.len());
    }
    Ok(serde_json::from_reader(json)?)
}

impl Document {
    fn load(mut self, project: &str, store: &Blobs) -> Result<Snapshot, String> {
        if self.project != project {
            let own = self.project;
            return Err(format!(
                "it is of project '{own}', whose id is in every name, and restores only into that project"
            ));
        }
        match self.format {
            1 => self.convert_format_1()?,
            FORMAT => {}
            other => {
                return Err(format!(
                    "it has format {other}, and this version of the emulator reads formats up to {FORMAT}"
                ));
            }
        }
        let contents = Contents::new(self.blobs, store);
        let open = |blob: &Blob| contents.open(blob);
        let mut world = World::default();
        world.project.id = project.into();
        let mut buckets = BTreeMap::new();
        for kind in World::KINDS.iter().chain(Uploads::KINDS) {
            for row in self.rows.remove(*kind).unwrap_or_default() {
                let loaded = if Uploads::KINDS.contains(kind) {
                    Uploads::load(&mut buckets, kind, row.get(), &open)
                } else {
                    world.load(kind, row.get(), &open)
                };
                loaded.map_err(|cause| format!("a row of '{kind}' is damaged: {cause}"))?;
            }
        }
        if let Some(table) = self.rows.keys().next() {
            return Err(format!("it has the unknown table '{table}'"));
        }
        if let Some(row) =
            buckets.values().flat_map(|it| &it.row).find(|row| *row.project != *project)
        {
            return Err(format!("its bucket '{}' is of another project", row.name));
        }
        Ok(Snapshot {
            world: world.into(),
            buckets: buckets.into_values().collect(),
            time: self.time,
        })
    }

    fn convert_format_1(&mut self) -> Result<(), String> {
        let mut old = OldRows::default();
        for (table, rows) in std::mem::take(&mut self.rows) {
            rows.into_iter().for_each(|row| old.add(&table, Box::<str>::from(row).into()));
        }
        for (_, Record { kind, json, .. }) in old.convert()? {
            if ![BlobCounts::KIND, OUTBOX_KIND].contains(&kind) {
                let row = RawValue::from_string(json.unwrap_or_default())
                    .map_err(|error| error.to_string())?;
                self.rows.entry(kind.into()).or_default().push(row);
            }
        }
        Ok(())
    }
}

/// The snapshot's content. It goes into new blobs, since the ids in a snapshot are the sender's word.
struct Contents<'a> {
    store: &'a Blobs,
    pieces: BTreeMap<String, Vec<TempPath>>,
    copies: RefCell<BTreeMap<Arc<str>, Arc<Blob>>>,
}

impl<'a> Contents<'a> {
    fn new(all: Vec<Piece>, store: &'a Blobs) -> Self {
        let mut pieces: BTreeMap<_, Vec<_>> = BTreeMap::new();
        all.into_iter().for_each(|piece| pieces.entry(piece.blob).or_default().push(piece.file));
        Self { store, pieces, copies: RefCell::default() }
    }

    fn open(&self, blob: &Blob) -> Result<Arc<dyn BlobFile>, String> {
        let mut copies = self.copies.borrow_mut();
        if !copies.contains_key(blob.id()) {
            let files = self.pieces.get(&**blob.id()).into_iter().flatten();
            let chunks = stream::iter(files).map(|file| std::fs::read(file).map(Bytes::from));
            let copy = Handle::current()
                .block_on(self.store.write(chunks))
                .map_err(|error| error.to_string())?;
            copies.insert(blob.id().clone(), copy);
        }
        let copy = Some(&copies[blob.id()]).filter(|copy| copy.digest == blob.digest);
        copy.and_then(|copy| copy.file())
            .ok_or_else(|| "the content of an object is missing or damaged".into())
    }
}

fn invalid(cause: impl fmt::Display) -> Status {
    Status::invalid(format!("Cannot restore the snapshot: {cause}."))
}
