//! Runs a stand-in for GitHub Enterprise on loopback, with one repository, `acme/app`, and one App.
//!
//! It follows GitHub's published description of its API and its webhooks, and
//! `tests/run github_description` holds it against that. Git is real. People act through the same
//! API as the daemon, and all that happens is sent as a signed webhook.
//!
//! The repository has one workflow, for pull requests and for pushes to `main`. A test says how
//! each of its jobs ends.

mod access;
mod actions;
mod api;
mod call;
mod git;
mod pushes;
mod routes;
mod server;
mod shapes;
mod stand_in;
mod state;
mod transcript;
mod webhooks;

pub use self::access::{BOT, token_of};
pub use self::actions::CHECK;
pub use self::routes::operations;
pub use self::stand_in::GitHub;
pub use self::state::{RateLimit, Settings};
pub use self::transcript::{Exchange, Transcript, Webhook};
