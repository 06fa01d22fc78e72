//! Signs a statement into a bundle, and opens a bundle with trusted keys.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use connect_protocol::bundle::{
    Bundle, Envelope, EnvelopeSignature, KeyHint, VerificationMaterial,
};
use serde::Deserialize;

use super::key::{KeyError, PublicKey, SigningKey};
use super::statement::{Statement, Subject};

const MEDIA_TYPE: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";
const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";

/// Why a bundle proves nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub(crate) enum Rejection {
    #[error("is signed by a key that was not given with --key")]
    UnknownKey,
    #[error("has been changed since it was signed")]
    Changed,
    #[error("is of another type")]
    OtherType,
}

/// Signs a statement.
pub(super) fn seal(statement: &Statement, key: &SigningKey) -> Result<Bundle, KeyError> {
    let payload = serde_json::to_vec(statement).expect("a statement is plain data");
    let signature = key.sign(&signed_bytes(PAYLOAD_TYPE, &payload))?;
    let hint = key.public().hint();
    Ok(Bundle {
        media_type: MEDIA_TYPE.to_owned(),
        verification_material: VerificationMaterial {
            public_key: KeyHint { hint },
        },
        dsse_envelope: Envelope {
            payload: STANDARD.encode(payload),
            payload_type: PAYLOAD_TYPE.to_owned(),
            signatures: vec![EnvelopeSignature {
                sig: STANDARD.encode(signature),
            }],
        },
    })
}

/// Returns a bundle's statement, if one of the `trusted` keys has signed it.
pub(crate) fn open(bundle: &Bundle, trusted: &[PublicKey]) -> Result<Statement, Rejection> {
    let hint = &bundle.verification_material.public_key.hint;
    let key = trusted.iter().find(|key| key.hint() == *hint);
    let key = key.ok_or(Rejection::UnknownKey)?;

    let envelope = &bundle.dsse_envelope;
    let [signature] = &envelope.signatures[..] else {
        return Err(Rejection::Changed);
    };
    let decode = |text: &str| STANDARD.decode(text).map_err(|_| Rejection::Changed);
    let payload = decode(&envelope.payload)?;
    let message = signed_bytes(&envelope.payload_type, &payload);
    if !key.has_signed(&message, &decode(&signature.sig)?) {
        return Err(Rejection::Changed);
    }

    if envelope.payload_type != PAYLOAD_TYPE {
        return Err(Rejection::OtherType);
    }
    serde_json::from_slice(&payload).map_err(|_| Rejection::OtherType)
}

/// Returns the commit that a bundle claims to be about. It serves only to find the bundle.
pub(crate) fn claimed_commit(bundle: &Bundle) -> Option<String> {
    #[derive(Deserialize)]
    struct Claim {
        subject: [Subject; 1],
    }

    let payload = STANDARD.decode(&bundle.dsse_envelope.payload).ok()?;
    let Claim { subject: [subject] } = serde_json::from_slice(&payload).ok()?;
    Some(subject.digest.commit)
}

/// Returns what DSSE has a key sign: the payload's type and the payload, each after its length.
fn signed_bytes(payload_type: &str, payload: &[u8]) -> Vec<u8> {
    let (type_length, length) = (payload_type.len(), payload.len());
    let header = format!("DSSEv1 {type_length} {payload_type} {length} ");
    [header.as_bytes(), payload].concat()
}
