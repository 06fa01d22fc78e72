//! Where a phase may connect, and what it may ask there.

mod address;
mod decide;
mod host;
mod learn;
mod path;
mod registry;
mod rule;
mod target;

pub use self::address::{Special, Vetted};
pub use self::decide::{Denied, Rules};
pub use self::host::{Endpoint, Host, HostName, HostPattern};
pub use self::learn::learn;
pub use self::path::UrlPattern;
pub use self::registry::{RegistryKind, RegistryTable};
pub use self::rule::{EgressTable, Method, Mode, Protocol, Rule};
pub use self::target::{Request, Target};
