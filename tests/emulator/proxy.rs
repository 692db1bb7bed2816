//! The proxy, the token endpoints and `--token`. Real clients go through them in `tests/clients`.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tempfile::TempDir;

use crate::cli::stdout;
use crate::durability::{crash, start_in};
use crate::support::*;

/// The socket, and the head of the proxy's answer.
fn connect(emulator: &Emulator, host: &str) -> (TcpStream, String) {
    let mut socket = TcpStream::connect(&emulator.url[7..]).unwrap();
    write!(socket, "CONNECT {host}:443 HTTP/1.0\r\n\r\n").unwrap();
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(0);
        socket.read_exact(head.last_chunk_mut::<1>().unwrap()).unwrap();
    }
    (socket, String::from_utf8(head).unwrap())
}

fn get_through_proxy(emulator: &Emulator, authority: &Value, host: &str, path: &str) -> String {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(text(authority).as_bytes()).unwrap()).unwrap();
    #[expect(deprecated, reason = "the provider that the server uses")]
    let config = rustls::ClientConfig::builder_with_provider(
        rustls::crypto::ring::default_provider().into(),
    )
    .with_safe_default_protocol_versions()
    .unwrap()
    .with_root_certificates(roots)
    .with_no_client_auth();
    let client =
        rustls::ClientConnection::new(Arc::new(config), host.to_owned().try_into().unwrap())
            .unwrap();
    let (mut stream, mut reply) =
        (rustls::StreamOwned::new(client, connect(emulator, host).0), String::new());
    write!(stream, "GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

#[test]
fn the_proxy_plays_googles_hosts_and_no_others_even_after_a_restart() {
    let dir = TempDir::new().unwrap();
    let emulator = start_in(&dir);
    emulator.create_cluster("c", json!({}));
    let setup = emulator.get("!/clientSetup").ok();
    crash(emulator);

    let emulator = start_in(&dir);
    assert_eq!(
        emulator.get("!/clientSetup").ok()["credentials"]["private_key"],
        setup["credentials"]["private_key"]
    );
    let get = |host| {
        get_through_proxy(
            &emulator,
            &setup["caCertificate"],
            host,
            &format!("/v1/{REGION}/clusters"),
        )
    };
    contains(&get("us-central1-dataproc.googleapis.com"), r#""clusterName":"c""#);
    contains(&get("pubsub.googleapis.com"), "does not implement pubsub.googleapis.com");
    for host in ["example.invalid", "googleapis.com.example.invalid", "127.0.0.1"] {
        contains(&connect(&emulator, host).1, " 403 ");
    }
}

#[test]
fn a_key_that_guards_an_emulator_is_its_own_and_private() {
    let key = |emulator: Emulator| {
        let setup = send(emulator.request("GET", "!/clientSetup").bearer_auth("secret")).ok();
        text(&setup["credentials"]["private_key"]).to_owned()
    };
    let dir = TempDir::new().unwrap();
    let guarded =
        || key(Emulator::with(&["--token=secret", "--data-dir", dir.path().to_str().unwrap()]));
    let own = guarded();
    assert_eq!(guarded(), own);
    assert_ne!(key(Emulator::start()), own);
    assert_ne!(key(Emulator::with(&["--token=secret", "--ephemeral"])), own);
    #[cfg(unix)]
    for name in ["ca-key.pem", "account-key.pem"] {
        let file = dir.path().join(name).metadata().unwrap();
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&file) & 0o777, 0o600);
    }
}

#[test]
fn a_token_guards_everything_but_the_health_check() {
    let emulator = Emulator::with(&["--ephemeral", "--token=secret"]);
    let encode = |json: Value| data_encoding::BASE64URL_NOPAD.encode(json.to_string().as_bytes());
    let forged = format!(
        "{}.{}.AAAA",
        encode(json!({"alg": "none"})),
        encode(json!({"iss": "a@b.c", "exp": 9_000_000_000_i64}))
    );
    for path in ["~/clusters", "!/clientSetup", "/storage/v1/b?project=p"] {
        for (token, http) in
            [("", 401), ("secre", 401), (&forged, 401), ("secret", 200), ("user:a@b.c~secret", 200)]
        {
            assert_eq!(
                send(emulator.request("GET", path).bearer_auth(token)).http,
                http,
                "{path} {token}"
            );
        }
    }
    send(emulator.request("POST", "/token").body(format!("assertion={forged}")))
        .error("UNAUTHENTICATED");
    emulator
        .post("projects/-/serviceAccounts/a@b.c:generateAccessToken", json!({}))
        .error("UNAUTHENTICATED");
    emulator.get("/healthz").ok();
}

#[test]
fn capturing_https_is_opt_in_and_diverting_storage_is_opt_out() {
    let (emulator, dir) = (Emulator::start(), TempDir::new().unwrap());
    let company_roots = file_with("the company's roots\n");
    let variables = |flags: &[&str]| -> Value {
        let mut env = command(&["env", "--format=json", "--endpoint", &emulator.url]);
        env.args(flags)
            .env("HOME", dir.path())
            .env("no_proxy", "corp.example,.googleapis.com")
            .env("REQUESTS_CA_BUNDLE", company_roots.path());
        stdout(&mut env).parse().unwrap()
    };
    let read = |path: &Value| std::fs::read_to_string(text(path)).unwrap();
    let plain = variables(&[]);
    has(
        &plain,
        json!({"grpc_proxy": emulator.url, "no_grpc_proxy": "127.0.0.1,localhost,corp.example", "https_proxy": null, "STORAGE_EMULATOR_HOST": emulator.url}),
    );
    assert!(
        read(&plain["GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"]).matches("BEGIN CERTIFICATE").count() > 50
    );
    let captured = variables(&["--capture-https", "--no-storage"]);
    has(&captured, json!({"https_proxy": emulator.url, "STORAGE_EMULATOR_HOST": null}));
    assert!(read(&captured["REQUESTS_CA_BUNDLE"]).starts_with("the company's roots"));
}
