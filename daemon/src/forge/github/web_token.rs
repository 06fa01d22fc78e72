//! Signs the JSON Web Token with which a GitHub App proves who it is.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use crate::forge::error::ForgeError;

/// Returns a token that lasts five minutes.
pub(super) fn sign(app_id: u64, key: &SecretString) -> Result<SecretString, ForgeError> {
    let key = parse_key(key).ok_or(ForgeError::InvalidAppKey)?;
    let header = json!({"alg": "RS256", "typ": "JWT"});
    // GitHub allows ten minutes, and refuses a token from the future.
    let now = Timestamp::now().as_second();
    let claims = json!({"iss": app_id.to_string(), "iat": now - 60, "exp": now + 300});
    let message = format!(
        "{}.{}",
        encode(header.to_string()),
        encode(claims.to_string())
    );

    let mut signature = vec![0; key.public().modulus_len()];
    let random = SystemRandom::new();
    key.sign(
        &RSA_PKCS1_SHA256,
        &random,
        message.as_bytes(),
        &mut signature,
    )
    .map_err(|_| ForgeError::Signing)?;
    Ok(format!("{message}.{}", encode(signature)).into())
}

fn parse_key(pem: &SecretString) -> Option<RsaKeyPair> {
    match PrivateKeyDer::from_pem_slice(pem.expose_secret().as_bytes()).ok()? {
        PrivateKeyDer::Pkcs1(key) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
        PrivateKeyDer::Pkcs8(key) => RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).ok(),
        _ => None,
    }
}

fn encode(part: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(part)
}
