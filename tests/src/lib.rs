//! Fixtures for the end-to-end tests and benchmarks. They drive the real binaries, as a user would.
#![allow(clippy::unwrap_used, reason = "a fixture that cannot be set up fails its test")]

pub mod fleet;
pub mod git_server;
mod process;
pub mod provider;
pub mod server;
pub mod upstream;
mod world;

pub use process::{Running, binary, eventually, succeed};
pub use world::{BASE_POLICY, Ran, World};
