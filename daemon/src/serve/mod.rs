//! Takes work from an orchestrator, which is trusted with nothing but the choice of tasks.
//!
//! Start at `main_loop`. An attempt passes through these modules in order:
//!
//! ```text
//! claims    asks for work whenever a slot is free
//! accept    checks the assignment and writes its journal, or declines it
//! job       fetches the inbox and runs the attempt, while `lease` keeps it this machine's
//! upload    delivers the log, the artefacts and the result, and removes the journal
//! ```
//!
//! If the process dies on the way, `recover` finds the journal and goes on from `upload`.
//!
//! Beside all this, `errands` does on a forge what the orchestrator asks for.

mod accept;
mod claim_key;
mod claims;
pub(crate) mod control;
mod device;
mod errands;
mod error;
#[cfg(test)]
mod fixture;
mod job;
mod lease;
mod main_loop;
mod metrics;
mod monitor;
pub(crate) mod pairing;
mod pending;
mod policy_watch;
mod profile;
mod recover;
mod retry;
mod rotation;
mod self_pairing;
mod service;
mod systemd;
mod upload;

pub(crate) use self::error::{Cancellation, DeliveryFailed, InboxRefused};
pub(crate) use self::main_loop::serve;
pub(crate) use self::policy_watch::reload_on_change;
pub(crate) use self::service::{Service, State, free_bytes};
