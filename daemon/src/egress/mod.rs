//! Runs the gateway, which is a phase's only way out of its container.
//!
//! The gateway answers the container's DNS with loopback addresses, one for each allowed name. It
//! accepts the connections to them on sockets that were bound inside the container, so clients need no
//! setting. A request takes this path:
//!
//! | Step | Files |
//! |---|---|
//! | The name is looked up, and gets an address and listeners | `dns`, `names` |
//! | The connection is accepted, and its TLS is ended with the attempt's own CA | `connection`, `authority` |
//! | Passthrough TLS and plain TCP are copied unread instead | `relay` |
//! | The request is checked against the rules | `admission`, `in_force` |
//! | It gets its credential and goes to the server | `exchange`, `rewrite`, `upstream`, `connector` |
//! | The response comes back with that credential masked | `response_body`, `masked_body`, `websocket` |
//!
//! `meter` counts the traffic for the receipt, and `trust` makes the container's programs trust the CA.

mod admission;
mod authority;
mod client_info;
mod connection;
mod connector;
mod credentials;
mod dns;
mod error;
mod exchange;
mod failure;
mod gateway;
mod headers;
mod in_force;
mod limits;
mod masked_body;
mod meter;
mod names;
mod relay;
mod response_body;
mod rewrite;
mod shared;
mod tasks;
mod trust;
mod upstream;
mod websocket;

pub(crate) use self::credentials::{credential_header, unusable_credentials};
pub(crate) use self::error::GatewayError;
pub(crate) use self::gateway::Gateway;
pub(crate) use self::in_force::InForce;
pub(crate) use self::trust::Trust;
