//! How a machine becomes a device: the device flow of RFC 8628, or a single-use token.

use connect_policy::{Id, Name};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::work::Profile;

pub const DEVICE_CODE_GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Applicant {
    /// The machine's name.
    pub client_id: Name,
}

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

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct TokenRequest {
    pub grant_type: String,
    pub device_code: String,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Paired {
    pub access_token: String,
    pub token_type: String,
    pub device: Id,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    pub user_code: String,
    pub approve: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct NewEnrolment {
    pub valid_for: connect_policy::Span,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Enrolment {
    pub token: String,
}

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
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeviceState {
    Active,
    /// Finishes what it has and is given no more.
    Draining,
    /// Final.
    Revoked,
}

impl std::fmt::Display for DeviceState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeviceChange {
    pub state: Option<DeviceState>,
    pub name: Option<Name>,
}
