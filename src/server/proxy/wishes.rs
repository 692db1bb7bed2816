//! What one client wants done with hosts that are not Google's. Clients with different wishes share
//! an emulator, and all that they send it is their proxy's URL. So the wishes are its password.

use axum::http::HeaderMap;
use axum::http::header::PROXY_AUTHORIZATION;
use data_encoding::BASE64URL_NOPAD;
use serde::{Deserialize, Serialize};

use crate::server::guard;

const URL_START: &str = "http://dataproc-emulator:";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ProxyWishes {
    pub refuses_other_hosts: bool,
    pub own_proxy: Option<OwnProxy>,
    /// The emulator's `--token`.
    pub token: Option<String>,
    /// Whether the client is code that the emulator itself runs, under `--runner spark`.
    pub is_workload: bool,
}

/// The proxy that the user had before the emulator took its place.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct OwnProxy {
    pub url: String,
    /// In the syntax of `no_proxy`.
    pub exemptions: String,
}

impl ProxyWishes {
    /// For the emulator at `host`, which is `HOST:PORT`.
    pub fn to_url(&self, host: &str) -> String {
        if *self == Self::default() {
            return format!("http://{host}");
        }
        let json = serde_json::json!(self).to_string();
        format!("{URL_START}{}@{host}", BASE64URL_NOPAD.encode(json.as_bytes()))
    }

    pub fn from_url(url: &str) -> Option<Self> {
        Self::decode(url.strip_prefix(URL_START)?.split('@').next()?)
    }

    pub(super) fn from_headers(headers: &HeaderMap) -> Self {
        guard::password(headers, PROXY_AUTHORIZATION)
            .and_then(|it| Self::decode(&it))
            .unwrap_or_default()
    }

    fn decode(password: &str) -> Option<Self> {
        serde_json::from_slice(&BASE64URL_NOPAD.decode(password.as_bytes()).ok()?).ok()
    }
}
