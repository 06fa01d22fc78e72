//! Runs a real Gitea on loopback, which talks to nothing but the test's orchestrator.
//!
//! A repository that has a [`workflow`] gets Actions runs, which wait until a [`Runner`] takes them.

mod actions;
mod server;

pub use self::actions::{ActionsRun, Job, Runner, WORKFLOW_FILE, workflow};
pub use self::server::{Gitea, PASSWORD};
