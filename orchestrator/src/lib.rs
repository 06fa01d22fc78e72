//! The orchestrator runs designs by handing their phases to paired machines. Start reading at
//! `engine`.
//!
//! Imports go one way:
//!
//! ```text
//! cli → server → api → pages → access → {steer, errands} → {dispatch, intake, assignment, notify} → app → {store, blobs} → engine
//! ```

mod access;
mod anonymous;
mod api;
mod app;
mod assignment;
mod blobs;
mod checks;
mod cli;
mod config;
mod dispatch;
mod engine;
mod errands;
mod error;
mod intake;
mod markdown_bounds;
mod notify;
mod offload;
mod oidc;
mod pages;
mod peer;
mod server;
mod steer;
mod store;
mod text;
mod token;

pub use self::cli::main;

/// The parsers of hostile input, for the fuzz targets.
pub mod parsers {
    pub use crate::intake::forges::{FORGES, Forge, ForgeEvent, Webhook};
    pub use crate::intake::visible::visible_text;
    pub use crate::pages::diff::render as render_diff;
    pub use crate::pages::markdown::render as render_markdown;
    pub use crate::text::log_text;
}
