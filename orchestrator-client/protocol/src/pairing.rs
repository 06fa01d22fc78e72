//! Describes devices, and how a machine becomes one: by the device flow of RFC 8628, or a pairing token.

use std::collections::BTreeSet;
use std::num::NonZeroU32;

use connect_policy::{Id, Name, Span};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::work::Profile;

/// The `grant_type` of a [`TokenRequest`].
pub const DEVICE_CODE_GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";

/// A machine that asks to be paired.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Applicant {
    /// The machine's name.
    pub client_id: Name,
}

/// A machine that shows a pairing token.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct TokenApplicant {
    /// The machine's name.
    pub client_id: Name,
    /// Its token as a device, if it has been paired before. It then stays that device, with that token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device_token: Option<String>,
}

/// The start of a pairing. A person enters `user_code`, while the machine polls with `device_code`.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct PairingCode {
    pub device_code: String,
    pub user_code: String,
    pub verification_uri: String,
    /// Seconds.
    pub expires_in: u32,
    /// Seconds between polls.
    pub interval: u32,
}

/// A machine's poll for its token.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct TokenRequest {
    pub grant_type: String,
    pub device_code: String,
}

/// A new device's id and token.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Paired {
    pub access_token: String,
    pub token_type: String,
    pub device: Id,
}

/// An admin's answer to a machine that asks to be paired.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    pub user_code: String,
    pub approve: bool,
}

/// A request for a pairing token.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct NewEnrolment {
    pub valid_for: Span,
    /// How many machines it may pair.
    #[serde(default = "once")]
    pub uses: NonZeroU32,
    /// Whether its devices leave the list once they are gone. They also share one daily budget.
    #[serde(default)]
    pub ephemeral: bool,
    /// The labels of its devices. Without this, each device says its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<BTreeSet<Name>>,
}

fn once() -> NonZeroU32 {
    NonZeroU32::MIN
}

impl NewEnrolment {
    /// Asks for a token that pairs one ordinary machine.
    pub fn single_use(valid_for: Span) -> Self {
        Self {
            valid_for,
            uses: once(),
            ephemeral: false,
            labels: None,
        }
    }
}

/// A pairing token.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Enrolment {
    pub token: String,
    /// How many machines it pairs. An orchestrator that leaves this out has read only `valid_for`.
    #[serde(default)]
    pub uses: Option<NonZeroU32>,
}

/// The answer to a request that ends all pairing tokens.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RevokedEnrolments {
    pub count: u64,
}

/// A device's word that it has stopped, with nothing left to deliver.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Stopped {
    /// The key of its last claim. An attempt that this has won never reached the device.
    pub key: Id,
}

/// A paired machine.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Device {
    pub id: Id,
    pub name: Name,
    pub state: DeviceState,
    pub online: bool,
    /// Attempts that it holds now.
    pub running: u32,
    #[schemars(with = "Option<String>")]
    pub seen_at: Option<Timestamp>,
    /// Null until it first asks for work.
    pub profile: Option<Profile>,
    /// The public half of the key that signs its attestations, as PEM. Absent until it has said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signing_key: Option<String>,
    /// The pool whose daily budget it shares. Only a pool's devices ever leave the list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
    /// When it left the list, if it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub left_at: Option<Timestamp>,
}

/// Whether a device is given work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeviceState {
    Active,
    /// Finishes what it has and is given no more.
    Draining,
    /// Final.
    Revoked,
}

display_as_on_the_wire!(DeviceState);

/// A change to a device. What is left out stays as it is.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeviceChange {
    pub state: Option<DeviceState>,
    pub name: Option<Name>,
}
