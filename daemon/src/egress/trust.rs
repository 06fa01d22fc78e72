//! Making the container's programs trust the gateway, with no setting by the user.

use std::collections::BTreeMap;

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use rustls::pki_types::CertificateDer;

use crate::net;

/// Where most programs look by themselves, so it works with a cleared environment too.
const SYSTEM_BUNDLE: &str = "/etc/ssl/certs/ca-certificates.crt";
const BUNDLE: &str = "/.connectd/authorities.pem";
const JAVA_STORE: &str = "/.connectd/authorities.jks";
/// Java's customary one. It guards nothing: the store has only public certificates.
const JAVA_PASSWORD: &str = "changeit";

/// For programs that bring their own authorities, or images that keep the system's elsewhere.
const VARIABLES: &[&str] = &[
    "SSL_CERT_FILE",
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HEX_CACERTS_PATH",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
];

pub struct Trust {
    /// By their path in the container.
    pub files: Vec<(String, Vec<u8>)>,
}

impl Trust {
    pub(super) fn new(authorities: &[&CertificateDer<'static>]) -> Self {
        let pem = net::pem(authorities.iter().copied()).into_bytes();
        let files = [(SYSTEM_BUNDLE, pem.clone()), (BUNDLE, pem), (JAVA_STORE, java_store(authorities))];
        Self { files: files.map(|(path, content)| (path.to_owned(), content)).into() }
    }

    /// Overrides what the image set, but not a variable for which `is_the_phases` holds.
    pub fn set_variables(&self, env: &mut BTreeMap<String, String>, is_the_phases: impl Fn(&str) -> bool) {
        for name in VARIABLES.iter().filter(|name| !is_the_phases(name)) {
            env.insert((*name).to_owned(), BUNDLE.to_owned());
        }
        let ours = format!(
            "-Djavax.net.ssl.trustStore={JAVA_STORE} -Djavax.net.ssl.trustStorePassword={JAVA_PASSWORD}"
        );
        let options = env.entry("JAVA_TOOL_OPTIONS".to_owned()).or_default();
        // The last setting of a property wins.
        let both = if is_the_phases("JAVA_TOOL_OPTIONS") { [&ours, &*options] } else { [&*options, &ours] };
        *options = format!("{} {}", both[0], both[1]).trim().to_owned();
    }
}

/// A JKS file, which every JVM reads whatever its default kind of store.
fn java_store(authorities: &[&CertificateDer<'static>]) -> Vec<u8> {
    const MAGIC: u32 = 0xfeed_feed;
    const VERSION: u32 = 2;
    const TRUSTED_ENTRY: u32 = 2;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();

    let mut store = [MAGIC, VERSION, authorities.len() as u32].map(u32::to_be_bytes).concat();
    for (index, certificate) in authorities.iter().enumerate() {
        store.extend(TRUSTED_ENTRY.to_be_bytes());
        store.extend(text(&format!("authority-{index}")));
        // When the entry was made.
        store.extend(0u64.to_be_bytes());
        store.extend(text("X.509"));
        store.extend((certificate.len() as u32).to_be_bytes());
        store.extend_from_slice(certificate);
    }
    // The format's checksum, phrase and all.
    let password: Vec<u8> = JAVA_PASSWORD.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let checksum = digest(&SHA1_FOR_LEGACY_USE_ONLY, &[&password, &b"Mighty Aphrodite"[..], &store].concat());
    store.extend(checksum.as_ref());
    store
}
