//! The bridge through which `dataproc-spark-connect` reaches a session: TCP as hex in a WebSocket.

use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::extract::{FromRequestParts, Request};
use axum::http::HeaderValue;
use axum::http::header::AUTHORIZATION;
use axum::response::Response;
use data_encoding::HEXLOWER_PERMISSIVE as HEX;
use futures_util::{SinkExt, StreamExt, TryStreamExt};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::{client, server};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncWriteExt, DuplexStream};
use tokio::net::TcpStream;
use tokio_util::io::ReaderStream;

use super::Server;
use crate::api::names::SessionName;
use crate::api::{Code, Result, Status};
use crate::engine::Engine;
use crate::sim::Caller;
use crate::sim::dataproc::serverless::sessions;
use crate::sim::dataproc::spark::processes::Workload;

const BUFFER: usize = 64 * 1024;

/// The path is the same for every session, so the host names it.
pub async fn answer(server: &Server, caller: Caller, request: Request) -> Result<Response> {
    let engine = server.engine.clone();
    let found = engine.loaded_worlds().iter().find_map(|world| {
        world.processes.all().find_map(|row| {
            let Workload::Session(name) = &row.owner else { return None };
            let is_addressed =
                caller.host.starts_with(&world.sessions.find(name.key())?.connect_host());
            Some((name.clone(), row.port.filter(|_| is_addressed)?))
        })
    });
    let (name, port) = found
        .ok_or_else(|| Code::NotFound.with("No Spark Connect server runs for this session."))?;
    let upgrade = WebSocketUpgrade::from_request_parts(&mut request.into_parts().0, &()).await;
    let upgrade = upgrade.map_err(|refusal| Status::invalid(refusal.body_text()))?;
    let token = server.options.token.as_deref().unwrap_or("emulator");
    let authorization = format!("Bearer {token}")
        .parse()
        .map_err(|_| Status::invalid("--token does not fit in a header."))?;
    Ok(upgrade.on_upgrade(async move |socket| {
        let (near, far) = tokio::io::duplex(BUFFER);
        tokio::select! {
            _ = bridge(socket, near, engine, name) => {}
            _ = forward_calls(far, port, authorization) => {}
        }
    }))
}

/// The client shows its token to the bridge alone, and Spark wants it in every call.
async fn forward_calls(
    client: DuplexStream,
    port: u16,
    authorization: HeaderValue,
) -> anyhow::Result<()> {
    let spark = TcpStream::connect(("127.0.0.1", port)).await?;
    spark.set_nodelay(true)?;
    let (calls, connection) =
        client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(spark)).await?;
    let forward = service_fn(move |mut call: Request<Incoming>| {
        call.headers_mut().insert(AUTHORIZATION, authorization.clone());
        calls.clone().send_request(call)
    });
    let served = server::conn::http2::Builder::new(TokioExecutor::new())
        .serve_connection(TokioIo::new(client), forward);
    tokio::select! {
        ended = served => Ok(ended?),
        ended = connection => Ok(ended?),
    }
}

async fn bridge(
    socket: WebSocket,
    spark: DuplexStream,
    engine: Engine,
    name: SessionName,
) -> anyhow::Result<()> {
    let (from_spark, mut to_spark) = tokio::io::split(spark);
    let (mut to_client, mut from_client) = socket.split();
    let upstream = async {
        while let Some(message) = from_client.try_next().await? {
            let Message::Text(hex) = message else { continue };
            to_spark.write_all(&HEX.decode(hex.as_bytes())?).await?;
            let (project, own) = (name.location().project, name.clone());
            let world = engine.world(project).await?;
            if sessions::lifecycle::seems_idle(&engine.view(&world, &Caller::default()), &name) {
                engine
                    .write(project, Caller::default(), move |txn| {
                        sessions::lifecycle::note_use(txn, &own)
                    })
                    .await?;
            }
        }
        Ok(())
    };
    let downstream = async {
        let mut chunks = ReaderStream::with_capacity(from_spark, BUFFER);
        while let Some(chunk) = chunks.try_next().await? {
            to_client.send(Message::text(HEX.encode(&chunk))).await?;
        }
        Ok(())
    };
    tokio::select! {
        ended = upstream => ended,
        ended = downstream => ended,
    }
}
