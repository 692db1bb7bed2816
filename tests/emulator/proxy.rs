//! The proxy, the token endpoints and `--token`. Real clients go through them in `tests/clients`.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;

use dataproc_emulator::server::ProxyWishes;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tempfile::TempDir;

use crate::cli::stdout;
use crate::durability::{crash, start_in};
use crate::support::*;

/// The socket, and the head of the proxy's answer.
fn connect(proxy: &str, target: &str) -> (TcpStream, String) {
    let (login, address) = proxy[7..].split_once('@').unwrap_or(("", &proxy[7..]));
    let mut socket = TcpStream::connect(address).unwrap();
    let login = data_encoding::BASE64.encode(login.as_bytes());
    write!(socket, "CONNECT {target} HTTP/1.0\r\nProxy-Authorization: Basic {login}\r\n\r\n")
        .unwrap();
    let head = read_head(&mut socket);
    (socket, head)
}

fn read_head(socket: &mut TcpStream) -> String {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(0);
        socket.read_exact(head.last_chunk_mut::<1>().unwrap()).unwrap();
    }
    String::from_utf8(head).unwrap()
}

/// A server of the test's own for one connection, and its address.
fn listen(serve: impl FnOnce(TcpStream) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || serve(listener.accept().unwrap().0));
    address
}

/// It answers once its client has finished sending.
fn echo_server() -> String {
    listen(|mut socket| {
        let received = std::io::read_to_string(&socket).unwrap();
        socket.write_all(received.as_bytes()).unwrap();
    })
}

/// It opens no tunnel, but tells what it was asked once the client has finished sending.
fn company_proxy() -> String {
    listen(|mut socket| {
        let asked = read_head(&mut socket);
        socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        std::io::read_to_string(&socket).unwrap();
        socket.write_all(asked.as_bytes()).unwrap();
    })
}

/// What comes back for "ping", or else the proxy's refusal.
fn ping(proxy: &str, target: &str) -> String {
    let (mut socket, head) = connect(proxy, target);
    if !head.contains(" 200 ") {
        return head;
    }
    socket.write_all(b"ping").unwrap();
    socket.shutdown(Shutdown::Write).unwrap();
    std::io::read_to_string(socket).unwrap()
}

/// What `env` prints in a shell that has `own` variables.
fn variables(emulator: &Emulator, dir: &TempDir, flags: &[&str], own: &[(&str, &str)]) -> Value {
    let mut env = command(&["env", "--format=json", "--endpoint", &emulator.url]);
    stdout(env.args(flags).env("HOME", dir.path()).envs(own.iter().copied())).parse().unwrap()
}

fn as_environment(variables: &Value) -> Vec<(&str, &str)> {
    variables.as_object().unwrap().iter().map(|(name, value)| (&**name, text(value))).collect()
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
    let (mut stream, mut reply) = (
        rustls::StreamOwned::new(client, connect(&emulator.url, &format!("{host}:443")).0),
        String::new(),
    );
    write!(stream, "GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

#[test]
fn the_proxy_plays_all_of_googles_hosts_even_after_a_restart() {
    let dir = TempDir::new().unwrap();
    let emulator = start_in(&dir);
    emulator.create_cluster("c", json!({}));
    let setup = emulator.get("!/clientSetup").ok();
    crash(emulator);

    // Were a host of Google's tunnelled by mistake, it would get no further than this closed port.
    let mut serve = command(&["serve", "--port=0", "--data-dir", dir.path().to_str().unwrap()]);
    let emulator = Emulator::spawn(serve.env("https_proxy", "127.0.0.1:1"));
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
    for host in [
        "us-central1-dataproc.googleapis.com",
        "dataproc.us-central1.rep.googleapis.com",
        "dataproc.mtls.googleapis.com",
        "Dataproc.GoogleAPIs.com.",
        "accounts.google.com",
        "us-central1-logging.googleapis.com",
    ] {
        contains(&get(host), r#""clusterName":"c""#);
    }
    for host in
        ["pubsub.googleapis.com", "bigquery.eu.rep.googleapis.com", "b.storage.googleapis.com"]
    {
        contains(&get(host), &format!("does not implement {host}, and has sent nothing to Google"));
    }
    let drive = get_through_proxy(
        &emulator,
        &setup["caCertificate"],
        "www.googleapis.com",
        "/drive/v3/files",
    );
    contains(&drive, "does not implement www.googleapis.com/drive/v3/files");
    for host in ["googleapis.com.example.invalid:443", "notgoogleapis.com.invalid:443"] {
        contains(&ping(&emulator.url, host), "your own proxy at http://127.0.0.1:1/ failed");
    }
}

#[test]
fn other_hosts_are_tunnelled_from_loopback_unless_the_client_asks_for_refusals() {
    let (emulator, dir) = (Emulator::start(), TempDir::new().unwrap());
    for name in ["https_proxy", "grpc_proxy"] {
        let proxy = |flags| text(&variables(&emulator, &dir, flags, &[])[name]).to_owned();
        assert_eq!(ping(&proxy(&[]), &echo_server()), "ping");
        contains(
            &ping(&proxy(&["--capture-https"]), &echo_server()),
            "403 The Dataproc emulator does not tunnel",
        );
    }
    contains(&ping(&emulator.url, "127.0.0.1:1"), "cannot reach 127.0.0.1:1");
}

#[test]
fn an_emulator_is_no_open_proxy() {
    let dir = TempDir::new().unwrap();
    let exposed = Emulator::with(&["--ephemeral", "--bind=0.0.0.0"]);
    let as_workload =
        ProxyWishes { is_workload: true, ..Default::default() }.to_url(&exposed.url[7..]);
    for proxy in [&exposed.url, &as_workload] {
        contains(&ping(proxy, &echo_server()), "because it listens beyond loopback");
    }
    let guarded = Emulator::with(&["--ephemeral", "--token=secret"]);
    contains(&ping(&guarded.url, &echo_server()), " 401 ");
    let proxy = &variables(&guarded, &dir, &["--token=secret"], &[])["https_proxy"];
    assert_eq!(ping(text(proxy), &echo_server()), "ping");
}

#[test]
fn other_hosts_go_through_the_users_own_proxy() {
    let (emulator, dir) = (Emulator::start(), TempDir::new().unwrap());
    let own = format!("http://ada:p%40s@s/#@{}", company_proxy());
    let first = variables(&emulator, &dir, &[], &[("HTTPS_PROXY", &own)]);
    // As in a shell that has run `env` before, for another emulator.
    let second = variables(&Emulator::start(), &dir, &[], &as_environment(&first));
    let third = variables(&emulator, &dir, &[], &as_environment(&second));
    let asked = ping(text(&third["https_proxy"]), "index.invalid:443");
    contains(&asked, "CONNECT index.invalid:443 ");
    contains(&asked, &format!("Basic {}", data_encoding::BASE64.encode(b"ada:p@s@s/#")));
    assert_eq!(third["SSL_CERT_FILE"], first["SSL_CERT_FILE"], "the bundle has grown");
    let undone = variables(&emulator, &dir, &["--no-capture-https"], &as_environment(&third));
    assert_eq!(undone["https_proxy"], own);

    let exempt = variables(
        &emulator,
        &dir,
        &[],
        &[("https_proxy", "127.0.0.1:1"), ("no_proxy", "127.0.0.0/8")],
    );
    assert_eq!(ping(text(&exempt["https_proxy"]), &echo_server()), "ping");

    let mut serve = command(&["serve", "--ephemeral", "--port=0"]);
    let behind_proxy = Emulator::spawn(serve.env("https_proxy", company_proxy()));
    contains(&ping(&behind_proxy.url, "index.invalid:443"), "CONNECT index.invalid:443 ");
}

#[test]
fn the_users_own_proxy_can_speak_socks() {
    let socks = listen(|mut socket| {
        let (mut greeting, mut request) = ([0; 3], [0; 20]);
        socket.read_exact(&mut greeting).unwrap();
        socket.write_all(&[5, 0]).unwrap();
        socket.read_exact(&mut request).unwrap();
        socket.write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 1]).unwrap();
        std::io::read_to_string(&socket).unwrap();
        socket.write_all(&request[5..18]).unwrap();
    });
    let (emulator, dir) = (Emulator::start(), TempDir::new().unwrap());
    let set = variables(&emulator, &dir, &[], &[("all_proxy", &format!("socks5h://{socks}"))]);
    assert_eq!(ping(text(&set["https_proxy"]), "index.invalid:443"), "index.invalid");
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
fn clients_are_captured_by_default_and_keep_the_users_roots() {
    let (emulator, dir) = (Emulator::start(), TempDir::new().unwrap());
    let company_roots = file_with("the company's roots\n");
    let own =
        [("CURL_CA_BUNDLE", company_roots.path().to_str().unwrap()), ("GCLOUD_PROJECT", "real")];
    let set = |flags| variables(&emulator, &dir, flags, &own);
    let (plain, url) = (set(&["--project=p"]), &emulator.url);
    has(
        &plain,
        json!({"grpc_proxy": url, "https_proxy": url, "HTTPS_PROXY": url, "GCLOUD_PROJECT": "p"}),
    );
    has(&plain, json!({"STORAGE_EMULATOR_HOST": url, "CLOUD_STORAGE_EMULATOR_ENDPOINT": url}));
    let bundle = std::fs::read_to_string(text(&plain["REQUESTS_CA_BUNDLE"])).unwrap();
    assert!(bundle.starts_with("the company's roots"));
    assert!(bundle.matches("BEGIN CERTIFICATE").count() > 50);
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("5ed36f99.0"), "a root in a folder\n").unwrap();
    let from_folder =
        variables(&emulator, &dir, &[], &[("REQUESTS_CA_BUNDLE", folder.path().to_str().unwrap())]);
    contains(
        &std::fs::read_to_string(text(&from_folder["SSL_CERT_FILE"])).unwrap(),
        "a root in a folder",
    );
    has(
        &set(&["--no-capture-https", "--no-storage"]),
        json!({"grpc_proxy": url, "https_proxy": null, "SSL_CERT_FILE": null, "STORAGE_EMULATOR_HOST": null}),
    );
}

#[test]
fn no_inherited_exemption_lets_a_client_past_the_emulator() {
    let (emulator, dir) = (Emulator::start(), TempDir::new().unwrap());
    let inherited = "corp.example, *,.googleapis.com,com,apis.com,*.GoogleAPIs.com:443\ngoogle.com,\
        rep.googleapis.com,storage.googleapis.com,pubsub.googleapis.com,10.0.0.0/8";
    let kept = "127.0.0.1,localhost,corp.example,10.0.0.0/8";
    let set = variables(&emulator, &dir, &[], &[("no_proxy", inherited)]);
    has(&set, json!({"no_proxy": kept, "NO_PROXY": kept, "no_grpc_proxy": kept}));

    assert_eq!(set["http_proxy"], "", "`*` had turned that proxy off");
    let set =
        variables(&emulator, &dir, &[], &[("no_proxy", "a.example"), ("NO_PROXY", "b.example")]);
    has(&set, json!({"NO_PROXY": "127.0.0.1,localhost,a.example,b.example", "http_proxy": null}));

    let set = variables(&emulator, &dir, &[], &[("no_grpc_proxy", inherited)]);
    assert_eq!(set["no_grpc_proxy"], kept.replace(",10", ",pubsub.googleapis.com,10"));
    let set = variables(&emulator, &dir, &["--real-host=bigquery.googleapis.com"], &[]);
    assert_eq!(set["no_proxy"], "127.0.0.1,localhost,bigquery.googleapis.com");
}
