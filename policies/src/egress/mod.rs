//! Decides where a phase may connect, and what it may ask there.
//!
//! Each `[[egress]]` or `[[registry]]` table of a policy becomes one [`Rule`] or more. [`Rules::decide`]
//! finds the rule that allows a [`Target`], or returns a [`Denied`] that suggests one. Before the gateway
//! dials, [`Vetted`] checks the address to which the host resolved.

mod address;
mod decide;
mod denied;
mod host;
mod learn;
mod method;
mod path;
mod protocol;
mod registry;
mod registry_apt;
mod registry_kind;
mod requests;
mod rule;
mod suggestion;
mod table;
mod target;

pub(crate) use self::address::Range;
pub use self::address::{Special, Vetted};
pub use self::decide::Rules;
pub use self::denied::Denied;
pub use self::host::{Endpoint, Host, HostName, HostPattern};
pub use self::learn::learn;
pub use self::method::Method;
pub use self::path::UrlPattern;
pub use self::protocol::{Mode, Protocol};
pub use self::registry::RegistryTable;
pub use self::registry_apt::AptArchives;
pub use self::registry_kind::RegistryKind;
pub use self::rule::Rule;
pub use self::table::EgressTable;
pub use self::target::{Request, Target};
