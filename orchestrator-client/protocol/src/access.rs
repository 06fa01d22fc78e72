//! People's tokens. The history names whoever acted by their token's name.

use std::fmt;

use connect_policy::{Id, Name};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Admin,
    /// Reads all but the tokens, and changes nothing.
    Viewer,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    pub name: Name,
    pub role: Role,
}

/// Shown this once.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct IssuedToken {
    pub token: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct NamedToken {
    pub name: Name,
    pub role: Role,
    pub made_by: String,
    #[schemars(with = "String")]
    pub made_at: Timestamp,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSignInLink {
    /// The run whose page the link leads to.
    pub run: Option<Id>,
}

/// Signs one browser in as the caller, within ten minutes.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct SignInLink {
    pub url: String,
}
