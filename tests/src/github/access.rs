//! Finds who is behind a credential, and what they may do.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use serde_json::Value;

use super::state::{Permissions, State};

pub(super) const APP_ID: u64 = 99;
pub(super) const APP_SLUG: &str = "connect";
pub(super) const INSTALLATION_ID: u64 = 42;
/// The login under which the App acts.
pub const BOT: &str = "connect[bot]";

const PERSONAL_PREFIX: &str = "ghp_for-tests-of-";

pub(super) enum Caller {
    /// A user with a personal token, who may write to the repository.
    User(String),
    /// The App itself, with a JSON Web Token.
    App,
    /// The App's installation, with a token that has these permissions.
    Installation(Permissions),
}

/// What an operation asks of its caller.
#[derive(Clone, Copy)]
pub(super) enum Need {
    App,
    User,
    Installation,
    /// A user, or an installation that may read this.
    Read(&'static str),
    /// A user, or an installation that may write this.
    Write(&'static str),
}

/// Returns the personal token of a user. Every name is a user's.
pub fn token_of(user: &str) -> String {
    format!("{PERSONAL_PREFIX}{user}")
}

impl Caller {
    pub(super) fn with_token(state: &State, token: &str) -> Option<Self> {
        if let Some(user) = token.strip_prefix(PERSONAL_PREFIX) {
            return Some(Self::User(user.to_owned()));
        }
        if let Some(permissions) = state.installation_tokens.get(token) {
            return Some(Self::Installation(permissions.clone()));
        }
        let claims = verified_claims(&state.app_key, token)?;
        are_current(&claims).then_some(Self::App)
    }

    pub(super) fn login(&self) -> &str {
        match self {
            Self::User(login) => login,
            Self::App | Self::Installation(_) => BOT,
        }
    }

    pub(super) fn meets(&self, need: Need) -> bool {
        match (self, need) {
            (Self::App, Need::App) => true,
            (Self::User(_), Need::User | Need::Read(_) | Need::Write(_)) => true,
            (Self::Installation(_), Need::Installation) => true,
            (Self::Installation(held), Need::Read(name)) => grants(held, name, "read"),
            (Self::Installation(held), Need::Write(name)) => grants(held, name, "write"),
            _ => false,
        }
    }
}

/// Whether `held` has the permission `name` at `level`, or above.
pub(super) fn grants(held: &Permissions, name: &str, level: &str) -> bool {
    held.get(name)
        .is_some_and(|has| has == level || has == "write")
}

/// Returns the claims of a JSON Web Token, if the App signed it with RS256.
fn verified_claims(app_key: &[u8], token: &str) -> Option<Value> {
    let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
    let parse = |part: &str| serde_json::from_slice::<Value>(&decode(part)?).ok();
    let (message, signature) = token.rsplit_once('.')?;
    let (header, claims) = message.split_once('.')?;

    let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, app_key);
    key.verify(message.as_bytes(), &decode(signature)?).ok()?;
    parse(claims).filter(|_| parse(header).is_some_and(|header| header["alg"] == "RS256"))
}

/// Whether the claims name the App, were made in the past, and end within ten minutes.
fn are_current(claims: &Value) -> bool {
    let now = Timestamp::now().as_second();
    let from_now = |claim: &str| claims[claim].as_i64().map(|time| time - now);
    let issuer = claims["iss"].to_string();
    issuer.trim_matches('"').parse() == Ok(APP_ID)
        && from_now("iat").is_some_and(|seconds| seconds <= 0)
        && from_now("exp").is_some_and(|seconds| (1..=600).contains(&seconds))
}
