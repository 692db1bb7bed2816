//! The CONNECT proxy. Dataproc's libraries hard-code `REGION-dataproc.googleapis.com:443`, so the
//! emulator plays that host. It never opens a connection of its own.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio_rustls::TlsAcceptor;

use super::Server;
use crate::api::{Code, Result};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
const SERVED: [&str; 9] = [
    "dataproc",
    "storage",
    "logging",
    "monitoring",
    "oauth2",
    "www",
    "sts",
    "iamcredentials",
    "openidconnect",
];

pub async fn open_tunnel(server: &Arc<Server>, request: Request) -> Result<Response> {
    let host = request.uri().host().unwrap_or_default().to_ascii_lowercase();
    if host.strip_suffix(".googleapis.com").is_none_or(|service| service.contains('.')) {
        let refusal = format!(
            "The emulator's proxy serves Google's API hosts itself and forwards nothing, so it cannot reach '{host}'. \
             Add that host to no_proxy or no_grpc_proxy."
        );
        // Clients show the status line at most.
        tracing::warn!("{refusal}");
        return Err(Code::PermissionDenied.with(refusal));
    }
    let acceptor = TlsAcceptor::from(server.keys.tls().await?.clone());
    tokio::spawn(serve_tunnel(server.clone(), host, acceptor, hyper::upgrade::on(request)));
    Ok(Response::default())
}

/// Boxed, because requests inside the tunnel lead back here.
fn serve_tunnel(
    server: Arc<Server>,
    host: String,
    acceptor: TlsAcceptor,
    tunnel: OnUpgrade,
) -> futures_util::future::BoxFuture<'static, ()> {
    Box::pin(async move {
        let Ok(tunnel) = tunnel.await else { return };
        let handshake =
            tokio::time::timeout(HANDSHAKE_TIMEOUT, acceptor.accept(TokioIo::new(tunnel))).await;
        let stream = match handshake.map_err(Into::into).flatten() {
            Ok(stream) => stream,
            // The client retries in silence, which looks like a hang.
            Err(error) => {
                return tracing::warn!(
                    "a client of {host} broke off the TLS handshake ({error}), probably because it does not trust the \
                     emulator's CA. Give it the bundle from `dataproc-emulator env --capture-https` in \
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

/// Other services of Google's arrive too, since a proxy variable cannot pick among them.
pub fn check_service(host: &str) -> Result<()> {
    match host.trim_end_matches(":443").strip_suffix(".googleapis.com") {
        Some(service) if !SERVED.contains(&service) && !service.ends_with("-dataproc") => Err(Code::Unimplemented.with(format!(
            "The emulator does not implement {service}.googleapis.com. To reach the real service, add it to no_grpc_proxy or no_proxy."
        ))),
        _ => Ok(()),
    }
}
