//! Cloud Storage's errors, which have another envelope than Dataproc's and some codes of their own.

use std::io;

use axum::Extension;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::api::{Code, Status};
use crate::server::body::json_response;

const CONDITION_NOT_MET: &str = "At least one of the pre-conditions you specified did not hold.";

pub struct Error(pub Status);

pub fn condition_not_met() -> Status {
    Status::precondition(CONDITION_NOT_MET)
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        Self(status)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self(match error.kind() {
            io::ErrorKind::InvalidData => {
                Status::invalid(format!("The upload is incomplete or malformed: {error}"))
            }

            _ => {
                Status::precondition(format!("The emulator cannot use its data directory: {error}"))
            }
        })
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let Status { code, message, .. } = &self.0;
        let (http, reason) = match code {
            Code::FailedPrecondition if message == CONDITION_NOT_MET => (412, "conditionNotMet"),
            Code::OutOfRange => (416, "requestedRangeNotSatisfiable"),
            Code::NotFound => (404, "notFound"),
            Code::AlreadyExists | Code::Aborted => (409, "conflict"),
            Code::InvalidArgument => (400, "invalid"),
            other => (other.http(), "backendError"),
        };
        let errors = [json!({"message": message, "domain": "global", "reason": reason})];
        let body = json!({"error": {"code": http, "message": message, "errors": errors}});
        (Extension(self.0), json_response(http, body.to_string())).into_response()
    }
}
