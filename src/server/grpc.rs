//! gRPC: one generic unary handler over the method table, with reflection and health.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use bytes::{Buf, BufMut, Bytes};
use tonic::codec::{Codec, CompressionEncoding, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::server::Grpc;
use tower::ServiceExt;

use super::Server;
use super::body::MAX_BODY;
use super::methods::{Method, Transport};
use super::parts::header;
use crate::api::{self, Code, Encoding, Result, Status};
use crate::sim::Caller;

pub fn is_grpc(request: &Request) -> bool {
    header(request.headers(), CONTENT_TYPE).is_some_and(|it| it.starts_with("application/grpc"))
}

pub async fn answer(server: &Arc<Server>, caller: Caller, request: Request) -> Result<Response> {
    let (service, name) =
        request.uri().path().trim_start_matches('/').split_once('/').unwrap_or_default();
    let in_service = |method: &&Method| method.full_name.rsplit_once('.') == Some((service, name));
    let Some(method) = Method::named(name).filter(in_service) else {
        return Box::pin(standard_service(request)).await;
    };
    let server = server.clone();
    let handler = tower::service_fn(move |request: tonic::Request<Bytes>| {
        let (server, caller) = (server.clone(), caller.clone());
        async move {
            let reply = server.call(
                method,
                Transport::Grpc,
                caller,
                request.into_inner(),
                Encoding::Protobuf,
            );
            reply.await.map(tonic::Response::new).map_err(status)
        }
    });
    let mut grpc = Grpc::new(Verbatim)
        .accept_compressed(CompressionEncoding::Gzip)
        .max_decoding_message_size(MAX_BODY);
    Ok(grpc.unary(handler, request).await.into_response())
}

/// Built for each call, since they are rare and start-up should not pay for them.
async fn standard_service(request: Request) -> Result<Response> {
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
