//! The one port: Dataproc over REST and gRPC, Cloud Storage, Logging, Monitoring, the control
//! API, the component gateway and the console.

mod body;
mod call;
mod connect;
mod console;
mod control;
mod gateway;
mod grpc;
mod guard;
mod identity;
pub mod methods;
mod parts;
mod prometheus;
mod proxy;
mod requests;
mod rest;
mod storage;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::ServiceExt;
use axum::extract::Request;
use axum::http::Method;
use axum::http::header::{ACCEPT, AUTHORIZATION};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use self::grpc::Verbatim;
pub use self::identity::access_token;
pub use self::proxy::{OtherHosts, OwnProxy, ProxyWishes, hosts};
use crate::api::{Result, Status};
use crate::engine::{Engine, off_the_workers};
use crate::runner::Runner;
use crate::store::Secrets;

/// How long requests in flight get to finish at shutdown.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Options {
    pub other_hosts: OtherHosts,
    pub allowed_hosts: Vec<String>,
    pub token: Option<String>,
}

pub struct Server {
    engine: Engine,
    options: Options,
    keys: identity::Keys,
    uploads: storage::UploadSessions,
    requests: requests::RequestLog,
    summaries: gateway::history::Summaries,
    runner: Option<Arc<Runner>>,
}

impl Server {
    pub fn new(
        secrets: Secrets,
        engine: Engine,
        runner: Option<Arc<Runner>>,
        options: Options,
    ) -> Self {
        Self {
            runner,
            summaries: Default::default(),
            engine,
            keys: identity::Keys::new(secrets, options.token.is_some()),
            options,
            uploads: Default::default(),
            requests: Default::default(),
        }
    }

    /// Serves until `shutdown`, then stops the engine.
    pub async fn serve(
        self,
        listener: TcpListener,
        shutdown: CancellationToken,
    ) -> std::io::Result<()> {
        let (engine, server) = (self.engine.clone(), Arc::new(self));
        let service = tower::service_fn(move |request| server.clone().answer(request));
        // Without this, each call of Python's gRPC client waits 40 ms for a delayed ACK.
        let listener = listener.tap_io(|socket| _ = socket.set_nodelay(true));
        let serving = axum::serve(listener, service.into_make_service())
            .with_graceful_shutdown(shutdown.clone().cancelled_owned());
        let deadline = async {
            shutdown.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        let result = tokio::select! {
            result = serving => result,
            () = deadline => Ok(()),
        };
        engine.stop().await;
        result
    }

    pub async fn answer(self: Arc<Self>, request: Request) -> Result<Response, Infallible> {
        let is_grpc = grpc::is_grpc(&request);
        let refuse = |status: Status| {
            if is_grpc { grpc::status(status).into_http() } else { status.into_response() }
        };
        Ok(self.route(request, is_grpc).await.unwrap_or_else(refuse))
    }

    /// The rarer branches are boxed to keep the future of every Dataproc call small.
    async fn route(self: &Arc<Self>, request: Request, is_grpc: bool) -> Result<Response> {
        if request.method() == Method::CONNECT {
            return Ok(Box::pin(proxy::answer(self, request)).await);
        }
        let caller = guard::admit(&request, &self.options.allowed_hosts)?;
        let path = request.uri().path();
        if identity::is_token_exchange(path) {
            return Box::pin(identity::exchange(self, request)).await;
        }
        if self.options.token.is_some()
            && !matches!(path, "/healthz" | "/grpc.health.v1.Health/Check")
        {
            let password = guard::password(request.headers(), AUTHORIZATION);
            let token = password.as_deref().unwrap_or(guard::bearer_token(request.headers()));
            let is_browser = parts::header(request.headers(), ACCEPT)
                .is_some_and(|it| it.starts_with("text/html"));
            match Box::pin(self.authenticate(token)).await {
                Err(_) if is_browser => return Ok(console::ask_for_token()),
                outcome => outcome?,
            }
        }
        if is_grpc {
            return Box::pin(grpc::answer(self, caller, request)).await;
        }
        if let Some(token) = identity::impersonate(self, path) {
            return Ok(token);
        }
        match path.split('/').nth(1).unwrap_or_default() {
            "v1" if path == "/v1/userinfo" => Ok(identity::user_info(&caller)),
            "v1" | "v2" | "v3" => rest::answer(self, caller, request).await,
            "storage" | "upload" | "resumable" | "download" | "b" => {
                Ok(Box::pin(storage::answer(self, caller, request)).await)
            }
            "_emulator" => Box::pin(control::answer(self, caller, request)).await,
            "" | "console" => Ok(Box::pin(console::answer(self, caller, request)).await),
            "healthz" => self.engine.check_health().map(|()| "ok\n".into_response()),
            "tcp-over-websocket-bridge" => Box::pin(connect::answer(self, caller, request)).await,
            "metrics" if path.trim_end_matches('/') == "/metrics" => {
                let worlds = Box::pin(self.engine.worlds()).await;
                Ok(off_the_workers(|| prometheus::scrape(&worlds)))
            }
            "openapi.json" => Ok(rest::openapi_document(&caller)),
            "gateway" => Box::pin(gateway::answer(self, caller, request)).await,
            _ => {
                let unknown = rest::no_route(request.method(), path);
                Box::pin(storage::read_object(self, caller, request)).await.ok_or(unknown)
            }
        }
    }
}
