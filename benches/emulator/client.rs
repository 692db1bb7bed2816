//! A load generator with little overhead of its own.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use dataproc_emulator::api::{Message, json};
use futures_util::future::join_all;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::process::Server;

pub const REGION: &str = "/v1/projects/p/regions/us-central1";

#[derive(Clone)]
pub struct Call {
    verb: hyper::Method,
    path: String,
    pub headers: Vec<(&'static str, String)>,
    body: Bytes,
    pub is_grpc: bool,
}

impl Call {
    pub fn get(path: impl Into<String>) -> Self {
        let headers = vec![("authorization", "Bearer emulator".into())];
        Self {
            verb: hyper::Method::GET,
            path: path.into(),
            headers,
            body: Bytes::new(),
            is_grpc: false,
        }
    }

    pub fn rest(verb: &str, path: impl Into<String>, body: &Value) -> Self {
        Self { verb: verb.parse().unwrap(), body: body.to_string().into(), ..Self::get(path) }
    }

    pub fn post(path: impl Into<String>, body: Value) -> Self {
        Self::rest("POST", path, &body)
    }

    pub fn control(control: &str, body: Value) -> Self {
        Self::post(format!("/_emulator/v1/projects/p{control}"), body)
    }

    pub fn grpc<M: Message>(method: &str, request: Value) -> Self {
        let message = json::to_protobuf(&M::descriptor(), &request).unwrap();
        Self::raw_grpc(&format!("google.cloud.dataproc.v1.{method}"), &message)
    }

    pub fn raw_grpc(method: &str, message: &[u8]) -> Self {
        let frame = [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat();
        let mut call = Self::get(format!("/{method}"));
        call.headers
            .extend([("content-type", "application/grpc".into()), ("te", "trailers".into())]);
        Self { verb: hyper::Method::POST, body: frame.into(), is_grpc: true, ..call }
    }
}

pub struct Connection {
    host: String,
    sender: Sender,
}

enum Sender {
    Rest(http1::SendRequest<Full<Bytes>>),
    Grpc(http2::SendRequest<Full<Bytes>>),
}

async fn dial(host: &str) -> TcpStream {
    TcpStream::connect(host).await.inspect(|socket| socket.set_nodelay(true).unwrap()).unwrap()
}

impl Connection {
    pub async fn open(host: &str, is_grpc: bool) -> Self {
        Self::over(dial(host).await, host, is_grpc).await
    }

    /// gRPC in TLS through the emulator's proxy, as unmodified client code sends it.
    pub async fn through_proxy(server: &Server) -> Self {
        const GOOGLE: &str = "us-central1-dataproc.googleapis.com";
        let setup = server.json(&Call::get("/_emulator/v1/projects/p/clientSetup")).await;
        let authority = setup["caCertificate"].as_str().unwrap().as_bytes();
        let mut roots = rustls::RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(authority).unwrap()).unwrap();
        #[expect(deprecated, reason = "the provider that the server uses")]
        let config = rustls::ClientConfig::builder_with_provider(
            rustls::crypto::ring::default_provider().into(),
        )
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();

        let (mut socket, mut head) = (dial(&server.host).await, Vec::new());
        socket
            .write_all(format!("CONNECT {GOOGLE}:443 HTTP/1.0\r\n\r\n").as_bytes())
            .await
            .unwrap();
        while !head.ends_with(b"\r\n\r\n") {
            head.push(socket.read_u8().await.unwrap());
        }
        let connector = tokio_rustls::TlsConnector::from(Arc::new(config));
        Self::over(
            connector.connect(GOOGLE.try_into().unwrap(), socket).await.unwrap(),
            GOOGLE,
            true,
        )
        .await
    }

    async fn over(
        socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        host: &str,
        is_grpc: bool,
    ) -> Self {
        let socket = TokioIo::new(socket);
        let sender = if is_grpc {
            let (sender, connection) =
                http2::handshake(TokioExecutor::new(), socket).await.unwrap();
            tokio::spawn(connection);
            Sender::Grpc(sender)
        } else {
            let (sender, connection) = http1::handshake(socket).await.unwrap();
            tokio::spawn(connection);
            Sender::Rest(sender)
        };
        Self { host: host.into(), sender }
    }

    /// The reply's message. An error ends the benchmark, since it would be timed as a fast success.
    pub async fn send(&mut self, call: &Call) -> Bytes {
        // moto closes its connection after each reply.
        if let Sender::Rest(sender) = &mut self.sender
            && sender.ready().await.is_err()
        {
            *self = Self::open(&self.host, false).await;
        }
        let request = hyper::Request::builder().method(&call.verb);
        let request =
            call.headers.iter().fold(request, |it, (name, value)| it.header(*name, value));
        let (host, body) = (&self.host, Full::new(call.body.clone()));
        let response = match &mut self.sender {
            Sender::Rest(sender) => {
                sender
                    .send_request(request.uri(&call.path).header("host", host).body(body).unwrap())
                    .await
            }
            Sender::Grpc(sender) => {
                sender
                    .send_request(
                        request.uri(format!("http://{host}{}", call.path)).body(body).unwrap(),
                    )
                    .await
            }
        };
        let (head, body) = response.unwrap().into_parts();
        let bytes = body.collect().await.unwrap().to_bytes();
        assert!(
            head.status == 200 && !head.headers.contains_key("grpc-status"),
            "{}: {head:?} {bytes:?}",
            call.path
        );
        bytes.slice(if call.is_grpc { 5 } else { 0 }..)
    }
}

impl Server {
    pub async fn send(&self, call: &Call) -> Bytes {
        Connection::open(&self.host, call.is_grpc).await.send(call).await
    }

    pub async fn json(&self, call: &Call) -> Value {
        serde_json::from_slice(&self.send(call).await).unwrap()
    }

    /// Makes `count` calls over `clients` connections, and returns the server's CPU time for one.
    pub async fn load(
        &self,
        count: usize,
        clients: usize,
        call: impl Fn(usize) -> Call,
    ) -> Duration {
        let (before, call) = (self.cpu_time(), &call);
        let client = |first| async move {
            let mut connection = Connection::open(&self.host, call(0).is_grpc).await;
            for number in (first..count).step_by(clients) {
                connection.send(&call(number)).await;
            }
        };
        join_all((0..clients).map(client)).await;
        self.cpu_time().saturating_sub(before) / count as u32
    }

    pub async fn cpu_per_call(&self, count: usize, call: &Call) -> Duration {
        self.load(count, 16, |_| call.clone()).await
    }
}
