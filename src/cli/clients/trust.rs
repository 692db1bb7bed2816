//! The trust bundle. The variables that name it replace a library's roots, so it has the user's own
//! and the machine's as well as the emulator's CA.

use itertools::Itertools;
use walkdir::WalkDir;

use super::variable;

pub const GRPC_VARIABLE: &str = "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH";

/// Each HTTPS library has a variable of its own.
pub const HTTPS_VARIABLES: [&str; 6] = [
    "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
    "CURL_CA_BUNDLE",
    "HTTPLIB2_CA_CERTS",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
];

/// Of Debian, Red Hat, SUSE, and Alpine or macOS.
const MACHINE_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// Ends the user's roots, so that a bundle which is made from an earlier one does not grow.
const MARKER: &str = "\n# dataproc-emulator\n";

pub fn bundle(authority: &str) -> String {
    let paths = HTTPS_VARIABLES.into_iter().chain([GRPC_VARIABLE]).filter_map(variable).unique();
    let files =
        paths.filter(|path| !MACHINE_BUNDLES.contains(&&**path)).filter_map(|path| read(&path));
    let own = files
        .map(|roots| roots.split(MARKER).next().unwrap_or_default().to_owned())
        .unique()
        .join("\n");
    [&own, MARKER, &usual_roots(), "\n", authority].concat()
}

/// The machine's, which can have a company's among them, or else the public ones.
fn usual_roots() -> String {
    let public = || {
        let roots = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter();
        roots.map(|root| pem::encode(&pem::Pem::new("CERTIFICATE", root.to_vec()))).collect()
    };
    MACHINE_BUNDLES.into_iter().find_map(read).unwrap_or_else(public)
}

/// A file of certificates or, as requests allows, a directory of them.
fn read(path: &str) -> Option<String> {
    let entries = WalkDir::new(path).max_depth(1).sort_by_file_name().into_iter().flatten();
    let files = entries.filter_map(|entry| std::fs::read(entry.path()).ok());
    let texts = files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    texts.reduce(|all, next| all + "\n" + &next)
}
