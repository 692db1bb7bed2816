//! The variables that send clients to the emulator's proxy, and what becomes of the user's own.

use anyhow::{Result, ensure};
use clap::Args;
use clap::builder::FalseyValueParser;
use itertools::Itertools;

use super::choices::gcloud_property;
use super::{Variables, variable};
use crate::cli::remote::Remote;
use crate::server::{OwnProxy, ProxyWishes, hosts};

/// In the order in which clients try them.
const HTTPS_PROXY: [&str; 4] = ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"];
const GRPC_PROXY: [&str; 3] = ["grpc_proxy", "https_proxy", "http_proxy"];
const NO_PROXY: [&str; 2] = ["no_proxy", "NO_PROXY"];
const NO_GRPC_PROXY: &str = "no_grpc_proxy";

#[derive(Args, Default)]
pub struct Capture {
    /// Refuse HTTPS and gRPC to hosts that are not Google's, unless they are in no_proxy
    #[arg(long, env = "DATAPROC_EMULATOR_CAPTURE_HTTPS", value_parser = FalseyValueParser::new())]
    pub capture_https: bool,
    /// Leave HTTPS alone, so that REST clients which name Google's hosts reach Google
    #[arg(long, env = "DATAPROC_EMULATOR_NO_CAPTURE_HTTPS", value_parser = FalseyValueParser::new())]
    pub no_capture_https: bool,
    /// Let clients reach this host of Google's for real, such as bigquery.googleapis.com
    #[arg(long, env = "DATAPROC_EMULATOR_REAL_HOST", value_name = "HOST", value_delimiter = ',')]
    pub real_host: Vec<String>,
    #[arg(skip)]
    is_workload: bool,
}

impl Capture {
    pub fn for_workload() -> Self {
        Self { is_workload: true, ..Self::default() }
    }

    pub fn variables(&self, remote: &Remote) -> Result<Variables> {
        ensure!(
            !(self.capture_https && self.no_capture_https),
            "--capture-https does not go with --no-capture-https"
        );
        let host = remote.host();
        let url = |names: &[&str]| {
            let wishes = ProxyWishes {
                refuses_other_hosts: self.capture_https,
                own_proxy: own_proxy(names, &host),
                token: remote.token(),
                is_workload: self.is_workload,
            };
            Some(wishes.to_url(&host))
        };
        let mut variables = vec![
            ("grpc_proxy", url(&GRPC_PROXY)),
            // Setting this makes gRPC ignore `no_proxy`.
            (NO_GRPC_PROXY, Some(self.exemptions(&host, &grpc_exemptions()))),
        ];
        if self.no_capture_https {
            variables.extend(self.leaving_https(&host));
        } else {
            variables.extend(self.capturing_https(&host, url(&HTTPS_PROXY)));
        }
        Ok(variables)
    }

    fn capturing_https(&self, host: &str, url: Option<String>) -> Variables {
        let mut own = entries(&NO_PROXY);
        let mut variables = vec![
            ("https_proxy", url.clone()),
            ("HTTPS_PROXY", url),
            // Node's `fetch` obeys proxy variables only when told to.
            ("NODE_USE_ENV_PROXY", Some("1".into())),
        ];
        variables.extend(without_gclouds_proxy());
        // This entry cannot stay, but what it meant for plain HTTP can.
        if own.iter().any(|entry| entry == "*") {
            variables.extend(
                ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"].map(|name| (name, None)),
            );
        }
        own.retain(|entry| !covers_google(entry));
        variables.extend(NO_PROXY.map(|name| (name, Some(self.exemptions(host, &own)))));
        variables
    }

    /// Also undoes what an earlier `run` or `env` captured.
    fn leaving_https(&self, host: &str) -> Variables {
        let is_captured =
            |name: &&str| variable(name).is_some_and(|url| emulators_wishes(&url, host).is_some());
        let captured = ["https_proxy", "HTTPS_PROXY"].into_iter().filter(is_captured);
        let mut variables: Variables =
            captured.map(|name| (name, own_proxy(&[name], host).map(|proxy| proxy.url))).collect();
        // Behind a company's proxy, too, calls to the emulator must go straight to it.
        if ["http_proxy", "HTTP_PROXY"].into_iter().any(|name| variable(name).is_some()) {
            let exemptions = self.exemptions(host, &entries(&NO_PROXY));
            variables.extend(NO_PROXY.map(|name| (name, Some(exemptions.clone()))));
        }
        variables
    }

    fn exemptions(&self, host: &str, own: &[String]) -> String {
        let local = ["127.0.0.1".into(), "localhost".into(), hosts::plain_name(host).into()];
        local.iter().chain(own).chain(&self.real_host).unique().join(",")
    }
}

/// A proxy in gcloud's own settings wins over `https_proxy` and `no_proxy`, and no value turns it off.
/// So a configuration that has one is set aside.
fn without_gclouds_proxy() -> Variables {
    let names = ["CLOUDSDK_PROXY_ADDRESS", "CLOUDSDK_PROXY_PORT", "CLOUDSDK_PROXY_TYPE"];
    let unset = names.into_iter().filter(|name| variable(name).is_some()).map(|name| (name, None));
    let no_configuration = ("CLOUDSDK_ACTIVE_CONFIG_NAME", Some("NONE".into()));
    unset.chain(gcloud_property(["proxy", "address"]).map(|_| no_configuration)).collect()
}

/// For an emulator that listens on `host`, and its clients that name no proxy.
pub fn own_https_proxy(host: &str) -> Option<OwnProxy> {
    own_proxy(&HTTPS_PROXY, host)
}

/// The first proxy that these variables name. Where that is an emulator, the one that it replaced.
fn own_proxy(names: &[&str], host: &str) -> Option<OwnProxy> {
    let url = names.iter().find_map(|name| variable(name))?;
    let as_given = || OwnProxy { url: url.trim().into(), exemptions: entries(&NO_PROXY).join(",") };
    emulators_wishes(&url, host).map_or_else(|| Some(as_given()), |wishes| wishes.own_proxy)
}

/// `None` unless `url` is the emulator's at `host`, or one that an earlier `run` or `env` set.
fn emulators_wishes(url: &str, host: &str) -> Option<ProxyWishes> {
    let address = url.trim_start_matches("http://").trim_end_matches('/');
    let is_emulator = address.replace("localhost", "127.0.0.1") == host
        || variable("DATAPROC_EMULATOR_HOST").is_some_and(|earlier| earlier == address);
    ProxyWishes::from_url(url).or(is_emulator.then(ProxyWishes::default))
}

/// A whole machine can have a `no_proxy` that covers Google, but a host in `no_grpc_proxy` is there
/// by choice. So a service that is not emulated may stay.
fn grpc_exemptions() -> Vec<String> {
    let chosen = entries(&[NO_GRPC_PROXY]);
    let is_other_service = |entry: &str| {
        let name = hosts::plain_name(entry);
        let is_one_service =
            |it: &str| !it.contains(['*', '.']) && !["", "rep", "mtls"].contains(&it);
        hosts::service_of(&name).is_some_and(is_one_service) && !hosts::is_emulated(&name)
    };
    let mut own = if chosen.is_empty() { entries(&NO_PROXY) } else { chosen.clone() };
    own.retain(|entry| !covers_google(entry) || chosen.contains(entry) && is_other_service(entry));
    own
}

/// Some clients match an entry against the end of a name, wherever its dots are.
fn covers_google(entry: &str) -> bool {
    let name = hosts::plain_name(entry.trim_start_matches(['*', '.']));
    hosts::is_googles(&name) || hosts::GOOGLE_DOMAINS.iter().any(|domain| domain.ends_with(&*name))
}

/// Of all these lists. One that comes from YAML can have line breaks.
fn entries(names: &[&str]) -> Vec<String> {
    let lists = names.iter().filter_map(|name| variable(name)).join(",");
    lists.replace(',', " ").split_whitespace().unique().map(Into::into).collect()
}
