//! Fake credentials, and the endpoints of Google's that clients call to use them.

mod bearer;
mod keys;

use std::time::Duration;

use axum::extract::Request;
use axum::response::Response;
pub use bearer::{access_token, principal};
pub use keys::Keys;
use serde_json::json;

use super::body::{self, ok};
use super::{Server, parts};
use crate::api::Result;
use crate::api::names::{check_project, last_segment};
use crate::engine::wall_clock;
use crate::sim::Caller;
use crate::sim::settings::Settings;

pub const IMPERSONATE: &str = ":generateAccessToken";
const LIFETIME: Duration = Duration::from_hours(1);

pub fn is_token_exchange(path: &str) -> bool {
    matches!(path, "/token" | "/v1/token" | "/oauth2/v4/token" | "/o/oauth2/token")
}

/// OAuth's token endpoint. The grant stands in for the bearer token that other calls have.
pub async fn exchange(server: &Server, request: Request) -> Result<Response> {
    let form = parts::form(&body::read(request.into_body()).await?);
    let grant = ["assertion", "refresh_token", "subject_token"]
        .iter()
        .find_map(|name| form.get(*name))
        .map_or("", AsRef::as_ref);
    server.authenticate(grant).await?;
    let token = access_token(principal(grant).as_deref(), server.options.token.as_deref());
    Ok(ok(
        &json!({"access_token": token, "token_type": "Bearer", "expires_in": LIFETIME.as_secs()}),
    ))
}

/// IAM Credentials' `generateAccessToken`. Anyone may impersonate any account.
pub fn impersonate(server: &Server, path: &str) -> Response {
    let account =
        percent_encoding::percent_decode_str(last_segment(path.trim_end_matches(IMPERSONATE)))
            .decode_utf8_lossy();
    let token =
        access_token(Some(&format!("serviceAccount:{account}")), server.options.token.as_deref());
    // Python reads only whole seconds here.
    let expires = chrono::DateTime::from(wall_clock() + LIFETIME)
        .to_rfc3339_opts(chrono::SecondsFormat::Secs, true);
    ok(&json!({"accessToken": token, "expireTime": expires}))
}

/// What Terraform's provider asks on every run.
pub fn user_info(caller: &Caller) -> Response {
    ok(&json!({"email": caller.email("emulator"), "email_verified": true}))
}

/// All that `run` and `env` need to set clients up, so that `env` works from another container.
pub async fn client_setup(server: &Server, caller: &Caller, project: &str) -> Result<Response> {
    check_project(project)?;
    let (authority, account) = tokio::try_join!(server.keys.authority(), server.keys.account())?;
    let credentials = json!({
        "type": "service_account",
        "project_id": project,
        "private_key_id": "dataproc-emulator",
        "private_key": account.private_pem,
        "client_email": caller.email(project),
        "client_id": "0",
        "token_uri": format!("{}/token", caller.origin()),
    });
    let Settings { storage_endpoint: storage, home, .. } = server.engine.settings();
    Ok(ok(
        &json!({"credentials": credentials, "caCertificate": authority.certificate_pem, "storageEndpoint": storage, "home": home}),
    ))
}
