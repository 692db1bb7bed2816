//! The TLS handshake in which the emulator plays one of Google's hosts.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderMap;
use axum::http::header::USER_AGENT;
use rustls::ServerConfig;
use rustls::server::Acceptor;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::LazyConfigAcceptor;
use tokio_rustls::server::TlsStream;

const TIMEOUT: Duration = Duration::from_secs(30);

/// Node drops a new socket on which bytes are already waiting. Its proxy agent sends the hello a
/// moment before that check, and only a server on the same machine can answer within that moment.
const PAUSE_FOR_NODE: Duration = Duration::from_millis(25);

pub struct Handshake {
    config: Arc<ServerConfig>,
    is_with_node: bool,
}

impl Handshake {
    /// `headers` are those of the CONNECT. Other clients that send the first also send the second.
    pub fn new(config: Arc<ServerConfig>, headers: &HeaderMap) -> Self {
        let is_with_node =
            headers.contains_key("proxy-connection") && !headers.contains_key(USER_AGENT);
        Self { config, is_with_node }
    }

    pub async fn accept<S: AsyncRead + AsyncWrite + Unpin>(
        self,
        tunnel: S,
    ) -> io::Result<TlsStream<S>> {
        let handshake = async {
            let hello = LazyConfigAcceptor::new(Acceptor::default(), tunnel).await?;
            if self.is_with_node {
                tokio::time::sleep(PAUSE_FOR_NODE).await;
            }
            hello.into_stream(self.config).await
        };
        tokio::time::timeout(TIMEOUT, handshake).await?
    }
}
