//! A call to one of the method table's methods, from its arrival to its place in the log.

use std::time::Instant;

use bytes::Bytes;

use super::{Called, LoggedCall, RequestBody};
use crate::api::names::{check_project, project_of};
use crate::api::{Code, Result, Status, Time};
use crate::server::Server;
use crate::server::methods::{Method, Transport};

/// It is filled in as the call goes on, and logged when it is dropped. So a call is logged however it
/// ends, even when a client that has timed out makes the server drop it half way.
pub struct MethodCall<'a> {
    server: &'a Server,
    started: Instant,
    pub method: &'static Method,
    pub transport: Transport,
    pub request: RequestBody,
    pub resource: String,
    /// On the project's clock, once the project is known.
    pub time: Option<Time>,
    pub warnings: Vec<String>,
    outcome: Option<Result<(), Box<Status>>>,
}

impl<'a> MethodCall<'a> {
    pub fn begin(server: &'a Server, method: &'static Method, transport: Transport) -> Self {
        Self {
            server,
            started: Instant::now(),
            method,
            transport,
            request: RequestBody::AsSent(Bytes::new()),
            resource: String::new(),
            time: None,
            warnings: Vec::new(),
            outcome: None,
        }
    }

    pub fn end<T>(mut self, reply: Result<T>) -> Result<T> {
        self.outcome = Some(reply.as_ref().map(drop).map_err(|error| error.clone().into()));
        reply
    }
}

impl Drop for MethodCall<'_> {
    fn drop(&mut self) {
        let abandoned = || Err(Code::Cancelled.with("The client gave up before the reply.").into());
        let error = self.outcome.take().unwrap_or_else(abandoned).err();
        let took = self.started.elapsed();
        self.method.counters.add(took, error.is_some());
        let project = Some(project_of(&self.resource))
            .filter(|it| self.time.is_some() || check_project(it).is_ok());
        let request = std::mem::replace(&mut self.request, RequestBody::AsSent(Bytes::new()));
        let call = LoggedCall {
            time: self.time.unwrap_or_else(|| self.server.time_in(project)),
            transport: self.transport,
            called: Called::Method(self.method, request),
            error,
            warnings: std::mem::take(&mut self.warnings).into(),
        };
        if self.server.options.is_verbose {
            tracing::info!("{}", call.to_line(&self.resource, took));
        }
        self.server.requests.record(project, call);
    }
}
