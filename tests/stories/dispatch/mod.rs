//! Machines pair with an orchestrator, take work from it and report back.

mod api;
mod hostile_device;
pub(crate) mod nginx;
mod pairing;
mod proxy;
mod runs;
mod unattended;
mod uploads;
