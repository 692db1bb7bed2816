//! The one port: Dataproc over REST and gRPC, Cloud Storage, Logging, Monitoring, the control
//! API, the component gateway and the console.

mod area;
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
use axum::body::Body;
use axum::extract::Request;
use axum::http::Method;
use axum::http::header::{ACCEPT, AUTHORIZATION};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::area::Area;
pub use self::control::status::ProjectStatus;
pub use self::grpc::Verbatim;
pub use self::identity::access_token;
pub use self::proxy::{OtherHosts, OwnProxy, ProxyWishes, hosts};
use self::requests::PathCall;
use crate::api::{Code, Result, Time};
use crate::engine::{Engine, off_the_workers, wall_clock};
use crate::runner::Runner;
use crate::sim::Caller;
use crate::store::Secrets;

/// How long requests in flight get to finish at shutdown.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Options {
    pub other_hosts: OtherHosts,
    pub allowed_hosts: Vec<String>,
    pub token: Option<String>,
    pub is_verbose: bool,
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
        let (head, body) = request.into_parts();
        let caller = self.admit(&head).await;
        // The rarer branches are boxed to keep the future of every Dataproc call small.
        if grpc::is_grpc(&head.headers) {
            if let Some(method) = grpc::served_method(&head)
                && let Ok(caller) = caller
            {
                let request = Request::from_parts(head, body);
                return Ok(Box::pin(grpc::answer(&self, method, caller, request)).await);
            }
        } else if let Some(route) = rest::served_route(&head)
            && let Ok(caller) = caller
        {
            return Ok(rest::answer(&self, route, caller, &head, body).await.into_response());
        }
        Ok(Box::pin(self.answer_other(caller, head, body)).await)
    }

    async fn admit(&self, head: &Parts) -> Result<Caller> {
        // A tunnel has checks of its own, and the calls inside it come back here.
        if head.method == Method::CONNECT {
            return Ok(Caller::default());
        }
        let caller = guard::admit(head, &self.options.allowed_hosts)?;
        let path = head.uri.path();
        if self.options.token.is_some()
            && !matches!(path, "/healthz" | "/grpc.health.v1.Health/Check")
            && !identity::is_token_exchange(path)
        {
            let password = guard::password(&head.headers, AUTHORIZATION);
            let token = password.as_deref().unwrap_or(guard::bearer_token(&head.headers));
            Box::pin(self.authenticate(token)).await?;
        }
        Ok(caller)
    }

    /// Every call that does not reach the method table.
    async fn answer_other(
        self: &Arc<Self>,
        caller: Result<Caller>,
        head: Parts,
        body: Body,
    ) -> Response {
        let area = Area::of(&head, |name| storage::is_bucket(self, name));
        let call = PathCall::begin(self, area, &head);
        let is_grpc = grpc::is_grpc(&head.headers);
        let is_browser =
            parts::header(&head.headers, ACCEPT).is_some_and(|it| it.starts_with("text/html"));
        let reply = async { self.route(area, caller?, Request::from_parts(head, body)).await };
        let response = reply.await.unwrap_or_else(|status| {
            let mut response = match status.code {
                _ if is_grpc => grpc::status(status.clone()).into_http(),
                Code::Unauthenticated if is_browser => console::ask_for_token(),
                _ => return status.into_response(),
            };
            response.extensions_mut().insert(status);
            response
        });
        call.end(self, &response);
        response
    }

    async fn route(
        self: &Arc<Self>,
        area: Area,
        caller: Caller,
        request: Request,
    ) -> Result<Response> {
        match area {
            Area::Proxy => Ok(proxy::answer(self, request).await),
            Area::TokenExchange => identity::exchange(self, request).await,
            Area::Impersonation => Ok(identity::impersonate(self, request.uri().path())),
            Area::UserInfo => Ok(identity::user_info(&caller)),
            Area::Storage => Ok(storage::answer(self, caller, request).await),
            Area::Object => storage::read_object(self, caller, request).await,
            Area::Gateway => gateway::answer(self, caller, request).await,
            Area::SparkConnect => connect::answer(self, caller, request).await,
            Area::Control => control::answer(self, caller, request).await,
            Area::Console => Ok(console::answer(self, caller, request).await),
            Area::Health if !grpc::is_grpc(request.headers()) => {
                self.engine.check_health().map(|()| "ok\n".into_response())
            }
            Area::Health | Area::Grpc => grpc::standard_service(request).await,
            Area::Metrics => {
                let worlds = self.engine.worlds().await;
                Ok(off_the_workers(|| prometheus::scrape(&worlds)))
            }
            Area::OpenApi => Ok(rest::openapi_document(&caller)),
            // Older APIs share this host, and their clients take a 404 for a missing resource.
            Area::Unknown if hosts::service_of(&hosts::plain_name(&caller.host)) == Some("www") => {
                Err(hosts::not_implemented(&format!("www.googleapis.com{}", request.uri().path())))
            }
            Area::Rest | Area::Unknown => Err(rest::not_served(&request.into_parts().0)),
        }
    }

    /// What the project's clock shows, without loading it.
    fn time_in(&self, project: Option<&str>) -> Time {
        let world = project.and_then(|project| self.engine.loaded_world(project));
        world.map(|world| world.project.clock).unwrap_or_default().read(wall_clock())
    }
}
