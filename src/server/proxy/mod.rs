//! The CONNECT proxy. Most code names Google's hosts, such as `REGION-dataproc.googleapis.com:443`,
//! so the emulator plays all of them and never connects to any. Other hosts it only tunnels to.

mod handshake;
pub mod hosts;
mod other_hosts;
mod wishes;

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use handshake::Handshake;
use hyper::ext::ReasonPhrase;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
pub use other_hosts::OtherHosts;
pub use wishes::{OwnProxy, ProxyWishes};

use super::Server;
use crate::api::{Result, Status};

pub async fn answer(server: &Arc<Server>, request: Request) -> Response {
    open_tunnel(server, request).await.map_or_else(refusal, |()| Response::default())
}

async fn open_tunnel(server: &Arc<Server>, request: Request) -> Result<()> {
    let uri = request.uri();
    let host = uri.host().ok_or_else(|| Status::invalid("CONNECT takes HOST:PORT."))?;
    let name = hosts::plain_name(host).into_owned();
    if hosts::is_googles(&name) {
        let handshake = Handshake::new(server.keys.tls(&name).await?, request.headers());
        tokio::spawn(play_google(server.clone(), name, handshake, hyper::upgrade::on(request)));
        return Ok(());
    }
    let target = format!("{host}:{}", uri.port_u16().unwrap_or(443));
    let wishes = ProxyWishes::from_headers(request.headers());
    let mut far_end = other_hosts::connect(server, &target, wishes).await?;
    tokio::spawn(async move {
        if let Ok(tunnel) = hyper::upgrade::on(request).await {
            _ = tokio::io::copy_bidirectional(&mut TokioIo::new(tunnel), &mut far_end).await;
        }
    });
    Ok(())
}

/// Clients show the status line at most, so the reason goes there.
fn refusal(status: Status) -> Response {
    let reason = ReasonPhrase::try_from(status.message.clone());
    let mut response = status.into_response();
    if let Ok(reason) = reason {
        response.extensions_mut().insert(reason);
    }
    response
}

/// Boxed, because requests inside the tunnel lead back here.
fn play_google(
    server: Arc<Server>,
    host: String,
    handshake: Handshake,
    tunnel: OnUpgrade,
) -> futures_util::future::BoxFuture<'static, ()> {
    Box::pin(async move {
        let Ok(tunnel) = tunnel.await else { return };
        let stream = match handshake.accept(TokioIo::new(tunnel)).await {
            Ok(stream) => stream,
            // The client retries in silence, which looks like a hang.
            Err(error) => {
                return tracing::warn!(
                    "a client of {host} broke off the TLS handshake ({error}), probably because it does not trust the \
                     emulator's CA. Give it the bundle from `dataproc-emulator env` in \
                     GRPC_DEFAULT_SSL_ROOTS_FILE_PATH (gRPC), REQUESTS_CA_BUNDLE (requests), HTTPLIB2_CA_CERTS, \
                     NODE_EXTRA_CA_CERTS or SSL_CERT_FILE (Go)."
                );
            }
        };
        let service = hyper::service::service_fn(|request: hyper::Request<_>| {
            server.clone().answer(request.map(Body::new))
        });
        let _ = auto::Builder::new(TokioExecutor::new())
            .serve_connection_with_upgrades(TokioIo::new(stream), service)
            .await;
    })
}
