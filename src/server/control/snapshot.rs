//! A project as one JSON document: its rows, then its uploaded content in base-64 pieces.
//! Content streams in both directions, through temporary files on the way in.

use std::collections::BTreeMap;
use std::io;
use std::io::{BufRead, BufReader, Seek, Write};
use std::sync::Arc;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use data_encoding::BASE64;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tempfile::{NamedTempFile, TempPath};
use tokio_util::io::StreamReader;

use super::Control;
use crate::api::{Result, Status, Time};
use crate::engine::{Engine, wall_clock};
use crate::server::body::json_response;
use crate::sim::platform::storage::{Blob, Content, ObjectRow};
use crate::sim::{ProjectRow, Row, World};

const FORMAT: u32 = 1;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Deserialize)]
struct Snapshot {
    format: u32,
    project: String,
    time: Time,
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

pub fn export(control: &Control) -> Response {
    let (engine, project) = (control.server.engine.clone(), control.project);
    let (world, prefix) = (engine.world(), ProjectRow::key_for(project));
    let mut rows: BTreeMap<_, Vec<_>> = BTreeMap::new();
    world
        .records_under(&prefix)
        .into_iter()
        .for_each(|record| rows.entry(record.table).or_default().extend(record.json));
    let tables: Vec<_> =
        rows.iter().map(|(table, rows)| format!("\"{table}\":[{}]", rows.join(",\n"))).collect();
    let time = json!(world.clock(project).read(wall_clock()));
    let head = format!(
        "{{\"format\":{FORMAT},\"project\":\"{project}\",\"time\":{time},\n\"rows\":{{{}}},\n\"blobs\":[",
        tables.join(",\n")
    );

    let blobs: BTreeMap<_, _> = world
        .objects
        .under(&prefix)
        .filter_map(blob_of)
        .map(|blob| (blob.id.clone(), blob.clone()))
        .collect();
    let pieces = stream::iter(blobs.into_values())
        .then(move |blob| pieces_of(engine.clone(), blob))
        .try_flatten();
    let listed = pieces
        .enumerate()
        .map(|(position, piece)| Ok([if position == 0 { "" } else { ",\n" }, &piece?].concat()));
    let parts =
        stream::iter([io::Result::Ok(head)]).chain(listed).chain(stream::iter([Ok("]}\n".into())]));
    json_response(200, "").map(|_| Body::from_stream(parts))
}

async fn pieces_of(
    engine: Engine,
    blob: Arc<Blob>,
) -> io::Result<impl futures_util::Stream<Item = io::Result<String>>> {
    let chunks = engine.blobs().read(&Content::Blob(blob.clone()), 0, blob.digest.size).await?;
    Ok(chunks.map_ok(move |chunk| json!([blob.id, BASE64.encode(&chunk)]).to_string()))
}

fn blob_of(object: &ObjectRow) -> Option<&Arc<Blob>> {
    match &object.content {
        Content::Blob(blob) => Some(blob),
        _ => None,
    }
}

pub async fn restore(control: &Control<'_>, body: Body) -> Result<()> {
    // Spooled first, so that a client that stalls holds no blocking thread.
    let mut spool = tokio::fs::File::from_std(tempfile::tempfile().map_err(invalid)?);
    let mut upload = StreamReader::new(body.into_data_stream().map_err(io::Error::other));
    tokio::io::copy(&mut upload, &mut spool).await.map_err(invalid)?;
    let mut spool = spool.into_std().await;
    spool.rewind().map_err(invalid)?;
    let read = tokio::task::spawn_blocking(|| -> io::Result<Snapshot> {
        let mut json = BufReader::new(spool);
        if json.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
            json.consume(BYTE_ORDER_MARK.len());
        }
        Ok(serde_json::from_reader(json)?)
    });
    let Snapshot { format, project, time, rows, blobs } =
        read.await.map_err(invalid)?.map_err(invalid)?;
    if format != FORMAT {
        return Err(invalid(format_args!(
            "it has format {format}, and this version of the emulator reads format {FORMAT}"
        )));
    }
    if project != control.project {
        return Err(invalid(format_args!(
            "it is of project '{project}', whose id is in every name, and restores only into that project"
        )));
    }
    if let Some(table) = rows.keys().find(|table| !World::TABLES.contains(&table.as_str())) {
        return Err(invalid(format_args!("it has the unknown table '{table}'")));
    }
    let mut world = World::default();
    for table in World::TABLES {
        rows.get(*table)
            .into_iter()
            .flatten()
            .try_for_each(|row| world.load(table, row.get()))
            .map_err(invalid)?;
    }

    // Blobs get new ids, since those in a snapshot are the sender's word.
    let mut pieces: BTreeMap<_, Vec<_>> = BTreeMap::new();
    blobs.into_iter().for_each(|piece| pieces.entry(piece.blob).or_default().push(piece.file));
    let (store, mut writers) = (control.server.engine.blobs(), BTreeMap::new());
    for blob in world.objects.under("").filter_map(blob_of) {
        if !writers.contains_key(&blob.id) {
            let files = stream::iter(pieces.remove(&*blob.id).unwrap_or_default());
            let mut writer = store.writer().map_err(invalid)?;
            writer
                .append(files.then(async |file| tokio::fs::read(file).await.map(Bytes::from)))
                .await
                .map_err(invalid)?;
            writers.insert(blob.id.clone(), writer);
        }
        if writers[&blob.id].digest() != blob.digest {
            return Err(invalid("the content of an object is missing or damaged"));
        }
    }
    let renamed: BTreeMap<_, _> =
        writers.into_iter().map(|(id, writer)| (id, writer.finish())).collect();
    let fresh: Vec<_> = renamed.values().map(|blob| blob.id.clone()).collect();
    let restored = control.write(move |txn| {
        txn.restore(&world, time)?;
        for object in world.objects.under("") {
            if let Some(blob) = blob_of(object) {
                txn.edit(object.key(), |row: &mut ObjectRow| {
                    row.content = Content::Blob(renamed[&blob.id].clone())
                });
            }
        }
        Ok(())
    });
    restored.await.inspect_err(|_| fresh.iter().for_each(|id| store.remove(id)))
}

fn invalid(cause: impl std::fmt::Display) -> Status {
    Status::invalid(format!("Cannot restore the snapshot: {cause}."))
}
