//! One call in the request log, as JSON and as a line of the emulator's own log.

use std::borrow::Cow;
use std::fmt::Write;
use std::time::Duration;

use bytes::Bytes;
use heck::ToShoutySnakeCase;
use serde_json::{Value, json};

use crate::api::{Status, Time};
use crate::server::methods::{Method, Transport};
use crate::sim::platform::storage;

#[derive(Clone)]
pub struct LoggedCall {
    pub time: Time,
    pub transport: Transport,
    pub called: Called,
    pub error: Option<Box<Status>>,
    pub warnings: Box<[String]>,
}

#[derive(Clone)]
pub enum Called {
    /// One of the method table's.
    Method(&'static Method, RequestBody),
    /// Anything else, such as `GET /storage/v1/b/BUCKET`. Its body is not kept.
    Path { service: Box<str>, request_line: Box<str>, http: u16 },
}

#[derive(Clone)]
pub enum RequestBody {
    Protobuf(Bytes),
    /// JSON that could not be read as the method's request.
    AsSent(Bytes),
}

impl LoggedCall {
    pub fn method(&self) -> Option<&'static Method> {
        if let Called::Method(method, _) = self.called { Some(method) } else { None }
    }

    pub fn name(&self) -> &str {
        match &self.called {
            Called::Method(method, _) => method.name,
            Called::Path { request_line, .. } => request_line,
        }
    }

    fn service(&self) -> &str {
        match &self.called {
            Called::Method(method, _) => method.service(),
            Called::Path { service, .. } => service,
        }
    }

    /// Storage clients ask for objects that are not there as a matter of course.
    pub fn is_telling_failure(&self) -> bool {
        self.error.as_ref().is_some_and(|error| !storage::is_no_such_object(error))
    }

    pub fn size(&self) -> usize {
        let request = match &self.called {
            Called::Method(_, RequestBody::Protobuf(bytes) | RequestBody::AsSent(bytes)) => {
                bytes.len()
            }
            Called::Path { request_line, .. } => request_line.len(),
        };
        let error = self.error.iter().map(|error| &error.message);
        request + error.chain(&self.warnings).map(String::len).sum::<usize>()
    }

    /// A body that is not even JSON is text, and broken protobuf is base 64.
    pub fn request(&self) -> Value {
        match &self.called {
            Called::Method(method, RequestBody::Protobuf(bytes)) => {
                match method.request_as_json(bytes) {
                    Value::Null => data_encoding::BASE64.encode(bytes).into(),
                    request => request,
                }
            }
            Called::Method(_, RequestBody::AsSent(bytes)) => serde_json::from_slice(bytes)
                .unwrap_or_else(|_| String::from_utf8_lossy(bytes).into()),
            Called::Path { .. } => Value::Null,
        }
    }

    pub fn to_json(&self) -> Value {
        let mut json =
            json!({"service": self.service(), "method": self.name(), "transport": self.transport});
        match self.called {
            Called::Method(..) => json["request"] = self.request(),
            Called::Path { http, .. } => json["httpStatus"] = http.into(),
        }
        json["status"] = self.status().into();
        json["time"] = json!(self.time);
        if let Some(error) = &self.error {
            json["message"] = json!(error.message);
        }
        if !self.warnings.is_empty() {
            json["warnings"] = json!(self.warnings);
        }
        json
    }

    /// Such as `NOT_FOUND`.
    pub fn status(&self) -> Cow<'static, str> {
        self.error
            .as_ref()
            .map_or("OK".into(), |error| format!("{:?}", error.code).to_shouty_snake_case().into())
    }

    /// Text that a client chose is cut short and escaped, so that a call is always one line.
    pub(super) fn to_line(&self, resource: &str, took: Duration) -> String {
        fn cut(text: &str) -> &str {
            &text[..text.floor_char_boundary(500)]
        }
        let subject = format!("{} {}", self.name(), cut(resource).escape_debug());
        let mut line =
            format!("{} {} {} {took:.1?}", self.service(), subject.trim_end(), self.status());
        if let Some(error) = &self.error {
            _ = write!(line, " {:?}", cut(&error.message));
        }
        for warning in &self.warnings {
            _ = write!(line, " warning: {:?}", cut(warning));
        }
        line
    }
}
