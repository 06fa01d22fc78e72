//! Listens for connections, finds out who calls, and serves the health check and the metrics.

mod connections;
mod fleet_gauges;
mod health;
pub(crate) mod monitor;
pub(crate) mod port;
pub(crate) mod proxies;

pub(crate) use self::connections::serve;
