//! Loads this machine's settings, `connectd.toml`, and its policy files.
//!
//! [`Config`] is the whole file, and each of its tables has a file here. A table implements
//! `Section`, through which loading makes its paths absolute, checks it and learns of its secrets.

pub mod credentials;
pub mod device;
mod error;
mod file;
pub mod forges;
pub mod git;
pub mod harnesses;
mod load;
pub(crate) mod locations;
mod monitor;
mod pairing;
mod policies;
pub mod providers;
pub mod proxy;
mod scope;
mod section;
mod service_secrets;
mod settings;

pub use self::credentials::Credential;
pub use self::error::{FileError, InvalidTable, TableError};
pub(crate) use self::file::{read_text, read_text_from, read_toml};
pub use self::monitor::Monitor;
pub(crate) use self::pairing::SelfPairing;
pub use self::policies::{Policies, PolicyFile};
pub use self::settings::{Config, Workspaces};
