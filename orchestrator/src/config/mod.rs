//! Reads and checks `orchestrator.toml` and the files that it names.
//!
//! Every key has a default, and secrets are only ever named by file or variable.

mod files;
mod fingerprint;
mod intake;
mod load;
mod mistakes;
mod notify_event;
mod oidc;
mod places;
mod pools;
mod proxies;
mod reload;
pub(crate) mod s3;
mod settings;
mod teams;
mod tls;

pub(crate) use self::files::{FileError, read_secret, read_text, read_toml, signing_key};
pub(crate) use self::fingerprint::Fingerprint;
pub(crate) use self::intake::Intake;
pub(crate) use self::load::{Draft, FILE_NAME, LoadError, load_for};
pub(crate) use self::mistakes::in_listening;
pub(crate) use self::notify_event::NotifyEvent;
pub(crate) use self::oidc::Oidc;
pub(crate) use self::places::Finding;
pub(crate) use self::proxies::TrustedProxies;
pub(crate) use self::reload::Reload;
pub(crate) use self::s3::S3;
pub(crate) use self::settings::{Config, Database, Environment, Notify};
pub(crate) use self::teams::Team;
