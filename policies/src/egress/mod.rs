//! Where a phase may connect, and what it may ask there.

mod address;
mod host;

pub use self::address::{Special, Vetted};
pub use self::host::{Endpoint, Host, HostName, HostPattern};
