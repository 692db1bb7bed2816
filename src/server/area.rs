//! What the port serves besides the method table, and which of those a request is for.

use axum::http::Method;
use axum::http::request::Parts;

use super::{grpc, guard, hosts, identity};

#[derive(Clone, Copy, PartialEq)]
pub enum Area {
    Proxy,
    TokenExchange,
    Impersonation,
    UserInfo,
    Storage,
    /// `/BUCKET/NAME`, as in the XML API.
    Object,
    Gateway,
    SparkConnect,
    /// A REST call that the method table does not serve, or that was not let in.
    Rest,
    /// The same over gRPC, and reflection.
    Grpc,
    Control,
    Console,
    Health,
    Metrics,
    OpenApi,
    Unknown,
}

impl Area {
    pub fn of(head: &Parts, is_bucket: impl Fn(&str) -> bool) -> Self {
        let path = head.uri.path();
        match path.split('/').nth(1).unwrap_or_default() {
            _ if head.method == Method::CONNECT => Self::Proxy,
            "healthz" | "grpc.health.v1.Health" => Self::Health,
            _ if grpc::is_grpc(&head.headers) => Self::Grpc,
            _ if identity::is_token_exchange(path) => Self::TokenExchange,
            _ if path.ends_with(identity::IMPERSONATE) => Self::Impersonation,
            "v1" if path == "/v1/userinfo" => Self::UserInfo,
            "v1" | "v2" | "v3" => Self::Rest,
            "storage" | "upload" | "resumable" | "download" | "b" => Self::Storage,
            "_emulator" => Self::Control,
            "" | "console" => Self::Console,
            "tcp-over-websocket-bridge" => Self::SparkConnect,
            "metrics" if path.trim_end_matches('/') == "/metrics" => Self::Metrics,
            "openapi.json" => Self::OpenApi,
            "gateway" => Self::Gateway,
            bucket if is_bucket(bucket) => Self::Object,
            _ => Self::Unknown,
        }
    }

    /// As opposed to something of Google's that the emulator plays.
    pub fn is_emulators_own(self) -> bool {
        matches!(self, Self::Control | Self::OpenApi) || self.is_polled()
    }

    /// Whether calls come on a timer, and would bury the others in a log.
    pub fn is_polled(self) -> bool {
        matches!(self, Self::Console | Self::Health | Self::Metrics)
    }

    /// What the request log calls the service.
    pub fn service(self, head: &Parts) -> String {
        let host = hosts::plain_name(guard::host(head));
        let path = head.uri.path();
        let service = match (self, hosts::service_of(&host)) {
            (Self::Proxy, _) => "proxy",
            (Self::Grpc, _) => service_of_grpc_name(path.trim_start_matches('/')),
            (_, Some(service)) => service,
            (Self::TokenExchange | Self::UserInfo, _) => "oauth2",
            (Self::Impersonation, _) => "iamcredentials",
            (Self::Storage | Self::Object, _) => "storage",
            (Self::Gateway | Self::SparkConnect, _) => "gateway",
            (Self::Rest, _) if path.starts_with("/v2/") => "logging",
            (Self::Rest, _) if path.starts_with("/v3/") => "monitoring",
            (Self::Rest, _) => "dataproc",
            (Self::Control | Self::Console | Self::Health | Self::Metrics | Self::OpenApi, _) => {
                "emulator"
            }
            (Self::Unknown, _) => "unknown",
        };
        service[..service.floor_char_boundary(100)].into()
    }
}

/// Such as `pubsub`, for `google.pubsub.v1.Publisher`. Operations and IAM policies are Dataproc's here.
pub fn service_of_grpc_name(name: &str) -> &str {
    let service = name.split(['.', '/']).find(|part| !["google", "cloud"].contains(part));
    service.filter(|it| !["longrunning", "iam"].contains(it)).unwrap_or("dataproc")
}
