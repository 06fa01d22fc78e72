//! Provides the fixtures of the end-to-end tests and the benchmarks, which drive the real programs as a user would.
//!
//! A [`World`] is one machine with a git remote, and a [`Ran`] is what one `connectd run` left there.
//! A [`fleet::Fleet`] adds an orchestrator and a daemon. The other modules are servers on loopback.
//! Only [`state`] knows how the programs lay out what they store.
#![allow(
    clippy::unwrap_used,
    reason = "a fixture that cannot be set up fails its test"
)]

pub mod agent;
pub mod archives;
pub mod backends;
pub mod fleet;
pub mod git_server;
pub mod gitea;
pub mod github;
pub mod images;
pub mod litellm;
pub mod llama;
pub mod mcp;
pub mod measure;
mod outside_server;
mod process;
pub mod provider;
mod ran;
pub mod repository;
mod scratch;
pub mod server;
pub mod sshd;
pub mod state;
pub mod sums;
mod terminal;
mod text;
pub mod upstream;
mod world;

pub use process::{Running, as_root, binary, eventually, succeed, test_tool, wait_until};
pub use ran::Ran;
pub use scratch::{Mount, free_port, new_folder};
pub use terminal::Terminal;
pub use text::assert_has;
pub use world::{AWAIT_RELEASE, World};
