//! gRPC: one generic unary handler over the method table, with reflection and health.

use axum::extract::Request;
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use bytes::{Buf, BufMut, Bytes};
use tonic::codec::{Codec, CompressionEncoding, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::server::Grpc;
use tower::ServiceExt;

use super::Server;
use super::body::MAX_BODY;
use super::methods::{Method, Transport};
use super::parts::header;
use super::requests::MethodCall;
use crate::api::{self, Code, Encoding, Result, Status};
use crate::sim::Caller;

pub fn is_grpc(headers: &HeaderMap) -> bool {
    header(headers, CONTENT_TYPE).is_some_and(|it| it.starts_with("application/grpc"))
}

pub fn served_method(head: &Parts) -> Option<&'static Method> {
    let (service, name) = head.uri.path().trim_start_matches('/').split_once('/')?;
    let in_service = |method: &&Method| method.full_name.rsplit_once('.') == Some((service, name));
    Method::named(name).filter(in_service).filter(|method| method.is_served())
}

pub async fn answer(
    server: &Server,
    method: &'static Method,
    caller: Caller,
    request: Request,
) -> Response {
    let mut unstarted = Some((MethodCall::begin(server, method, Transport::Grpc), caller));
    let handler = tower::service_fn(|request: tonic::Request<Bytes>| {
        let (call, caller) = unstarted.take().expect("a unary call has one request");
        async move {
            let reply = server.call(call, caller, request.into_inner(), Encoding::Protobuf);
            reply.await.map(tonic::Response::new).map_err(status)
        }
    });
    let mut grpc = Grpc::new(Verbatim)
        .accept_compressed(CompressionEncoding::Gzip)
        .max_decoding_message_size(MAX_BODY);
    let response = grpc.unary(handler, request).await;
    // tonic itself refuses a message that is too large or badly framed.
    if let Some((call, _)) = unstarted
        && let Some(refusal) = tonic::Status::from_header_map(response.headers())
    {
        let code = match refusal.code() {
            tonic::Code::OutOfRange => Code::OutOfRange,
            tonic::Code::Unimplemented => Code::Unimplemented,
            _ => Code::Internal,
        };
        _ = call.end::<()>(Err(code.with(refusal.message())));
    }
    response.into_response()
}

/// Built for each call, since they are rare and start-up should not pay for them.
pub async fn standard_service(request: Request) -> Result<Response> {
    let reflection = || {
        let builder = tonic_reflection::server::Builder::configure();
        builder
            .register_encoded_file_descriptor_set(api::DESCRIPTORS)
            .register_encoded_file_descriptor_set(api::TELEMETRY)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let broken = |error: tonic_reflection::server::Error| Code::Unknown.with(error.to_string());
    let Ok(response) = match request.uri().path().split('/').nth(1).unwrap_or_default() {
        "grpc.reflection.v1.ServerReflection" => {
            reflection().build_v1().map_err(broken)?.oneshot(request).await
        }
        "grpc.reflection.v1alpha.ServerReflection" => {
            reflection().build_v1alpha().map_err(broken)?.oneshot(request).await
        }
        "grpc.health.v1.Health" => {
            let (reporter, health) = tonic_health::server::health_reporter();
            for service in api::pool().services() {
                reporter
                    .set_service_status(service.full_name(), tonic_health::ServingStatus::Serving)
                    .await;
            }
            health.accept_compressed(CompressionEncoding::Gzip).oneshot(request).await
        }
        _ => {
            let name = request.uri().path().trim_start_matches('/');
            return Err(
                Code::Unimplemented.with(format!("The emulator does not implement {name}."))
            );
        }
    };
    Ok(response.into_response())
}

pub fn status(status: Status) -> tonic::Status {
    // The message travels in a header, and clients drop a call whose headers pass 8 KiB.
    let message = &status.message[..status.message.floor_char_boundary(2500)];
    tonic::Status::new((status.code as i32).into(), message)
}

/// Passes message bytes through, so that a remembered encoding is sent as it is.
#[derive(Clone, Copy)]
pub struct Verbatim;

impl Codec for Verbatim {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Verbatim {
    type Item = Bytes;
    type Error = tonic::Status;

    fn encode(&mut self, message: Bytes, buffer: &mut EncodeBuf<'_>) -> Result<(), tonic::Status> {
        buffer.put_slice(&message);
        Ok(())
    }
}

impl Decoder for Verbatim {
    type Item = Bytes;
    type Error = tonic::Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, tonic::Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
