use std::fs::File;
use std::io;
use std::io::{BufWriter, Seek, Write};
use std::sync::Arc;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use data_encoding::BASE64;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde_json::json;
use tokio_util::io::ReaderStream;

use super::FORMAT;
use crate::api::{Result, Status};
use crate::engine::{Engine, Snapshot, off_the_workers};
use crate::server::body::json_response;
use crate::server::control::Control;
use crate::sim::World;
use crate::sim::kernel::{Blob, BlobCounts, Record};
use crate::sim::platform::storage::{Content, Uploads};

pub async fn export(control: &Control<'_>) -> Result<Response> {
    let engine = control.server.engine.clone();
    let snapshot = engine.snapshot(control.project).await?;
    let head = off_the_workers(|| write_head(&snapshot)).map_err(|error| {
        Status::precondition(format!("Cannot write the snapshot to a temporary file: {error}."))
    })?;
    // Holding a blob keeps its file, whatever is overwritten while this streams.
    let counts = snapshot.buckets.iter().map(|it| &it.blobs).chain([&snapshot.world.index.blobs]);
    let blobs: Vec<_> =
        counts.flat_map(BlobCounts::all).unique_by(|blob| blob.id()).cloned().collect();
    let pieces =
        stream::iter(blobs).then(move |blob| pieces_of(engine.clone(), blob)).try_flatten();
    let listed = pieces.enumerate().map(|(position, piece)| {
        Ok([if position == 0 { "" } else { ",\n" }, &piece?].concat().into())
    });
    let head = ReaderStream::with_capacity(tokio::fs::File::from_std(head), 256 * 1024);
    let parts = head.chain(listed).chain(stream::iter([Ok(Bytes::from("]}\n"))]));
    Ok(json_response(200, "").map(|_| Body::from_stream(parts)))
}

/// Everything up to the first piece of content.
fn write_head(Snapshot { world, buckets, time }: &Snapshot) -> io::Result<File> {
    let mut out = BufWriter::new(tempfile::tempfile()?);
    write!(
        out,
        "{{\"format\":{FORMAT},\"project\":{},\"time\":{},\n\"rows\":",
        json!(world.project.id),
        json!(time)
    )?;
    let (no_world, no_uploads) = (World::default(), Uploads::default());
    let of_buckets = |kind| {
        buckets
            .iter()
            .flat_map(|it| it.changes_since(&no_uploads))
            .filter(move |it| it.kind == kind)
    };
    write_tables(
        &mut out,
        world.changes_since(&no_world).chain(Uploads::KINDS.iter().copied().flat_map(of_buckets)),
    )?;
    write!(out, ",\n\"blobs\":[")?;
    let mut file = out.into_inner()?;
    file.rewind().map(|()| file)
}

/// An object with a list of rows for each kind.
fn write_tables(out: &mut impl Write, records: impl Iterator<Item = Record>) -> io::Result<()> {
    let tables =
        records.filter(|record| record.kind != BlobCounts::KIND).chunk_by(|record| record.kind);
    let tables = tables.into_iter().format_with(",\n", |(kind, rows), write| {
        write(&format_args!("\"{kind}\":[{}]", rows.filter_map(|record| record.json).format(",\n")))
    });
    write!(out, "{{{tables}}}")
}

async fn pieces_of(
    engine: Engine,
    blob: Arc<Blob>,
) -> io::Result<impl Stream<Item = io::Result<String>>> {
    let chunks = engine.blobs().read_all(&Content::Blob(blob.clone())).await?;
    Ok(chunks.map_ok(move |chunk| json!([blob.id(), BASE64.encode(&chunk)]).to_string()))
}
