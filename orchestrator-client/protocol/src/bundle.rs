//! Describes an attestation as it travels and is stored: a Sigstore bundle around a DSSE envelope.
//!
//! Only the daemon signs and verifies. To an orchestrator a bundle is data.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::json_file::json_file;

/// A signed in-toto statement, as a Sigstore bundle of version 0.3.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Bundle {
    pub media_type: String,
    pub verification_material: VerificationMaterial,
    pub dsse_envelope: Envelope,
}

/// Says which key has signed a bundle. It proves nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VerificationMaterial {
    pub public_key: KeyHint,
}

/// Names a public key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct KeyHint {
    /// The SHA-256 of the key in DER, in base64.
    pub hint: String,
}

/// A statement and its signatures.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    /// The statement's JSON, in base64.
    pub payload: String,
    pub payload_type: String,
    pub signatures: Vec<EnvelopeSignature>,
}

/// One signature of an envelope.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EnvelopeSignature {
    /// In base64.
    pub sig: String,
}

impl Bundle {
    /// Returns the content of `attestation.json`.
    pub fn to_file(&self) -> Vec<u8> {
        json_file(self)
    }
}
