//! Hosts that are not Google's APIs. Their bytes pass through untouched, or are refused.

use std::time::Duration;

use anyhow::{Context, bail};
use axum::http::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::Matcher;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tokio::net::TcpStream;
use tower::ServiceExt;

use super::{OwnProxy, ProxyWishes};
use crate::api::{Code, Result};
use crate::server::Server;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub enum OtherHosts {
    /// Through the emulator's own proxy, for a client that names none.
    Tunnelled(Option<OwnProxy>),
    /// The emulator listens on an address that other machines can reach.
    RefusedAsOpenRelay,
    #[default]
    RefusedOnRequest,
}

/// `target` is `HOST:PORT`.
pub async fn connect(server: &Server, target: &str, wishes: ProxyWishes) -> Result<TcpStream> {
    let refuse = |reason| {
        Err(Code::PermissionDenied.with(format!(
            "The Dataproc emulator does not tunnel to {target}, because {reason}. \
             Add that host to no_proxy, or for gRPC to no_grpc_proxy."
        )))
    };
    let usual_proxy = match &server.options.other_hosts {
        OtherHosts::Tunnelled(proxy) if !wishes.refuses_other_hosts => proxy.as_ref(),
        // Whoever has the token can run any code here, so this gives away nothing more.
        OtherHosts::RefusedAsOpenRelay if wishes.is_workload && server.runner.is_some() => None,
        OtherHosts::RefusedAsOpenRelay => {
            return refuse("it listens beyond loopback, where it would be an open proxy");
        }
        _ => return refuse("--capture-https refuses all hosts but Google's"),
    };
    server.authenticate(wishes.token.as_deref().unwrap_or_default()).await?;
    let connecting = dial(target, wishes.own_proxy.as_ref().or(usual_proxy));
    let connected = tokio::time::timeout(CONNECT_TIMEOUT, connecting).await;
    connected.context("nothing answered").flatten().map_err(|error| {
        Code::Unavailable.with(format!("The Dataproc emulator cannot reach {target}: {error:#}."))
    })
}

async fn dial(target: &str, proxy: Option<&OwnProxy>) -> anyhow::Result<TcpStream> {
    let target: Uri = format!("https://{target}").parse()?;
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let matcher = proxy.map(|it| {
        Matcher::builder().all(with_escaped_login(&it.url)).no(&it.exemptions).build_strict()
    });
    let matcher = matcher.transpose().context("your own proxy's URL is not valid")?;
    let Some(proxy) = matcher.and_then(|it| it.intercept(&target)) else {
        return Ok(tcp.oneshot(target).await?.into_inner());
    };
    let address = proxy.uri().clone();
    let stream = match address.scheme_str().unwrap_or_default() {
        "http" => {
            let tunnel = Tunnel::new(address.clone(), tcp);
            let tunnel = proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth);
            tunnel.oneshot(target).await.map_err(anyhow::Error::from)
        }
        "socks5" | "socks5h" => {
            let mut socks = SocksV5::new(address.clone(), tcp);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            socks.oneshot(target).await.map_err(anyhow::Error::from)
        }
        scheme => bail!(
            "it speaks only http and socks5 to your own proxy, so {scheme} needs --no-capture-https"
        ),
    };
    Ok(stream.with_context(|| format!("your own proxy at {address} failed"))?.into_inner())
}

/// Many clients take a password as it was typed. Read strictly, part of it would pass for the host,
/// and be shown in an error.
fn with_escaped_login(url: &str) -> String {
    const RESERVED: &AsciiSet = &CONTROLS.add(b'@').add(b'/').add(b'#').add(b'?').add(b' ');
    let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
    let Some((login, address)) = rest.rsplit_once('@') else { return url.into() };
    format!("{scheme}://{}@{address}", utf8_percent_encode(login, RESERVED))
}
