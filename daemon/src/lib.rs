//! connectd runs one phase at a time in a fresh, confined container. Start reading at `attempt/mod.rs`.
//!
//! The public modules are those that the program, the fuzz targets and the benchmarks use.

mod agent;
mod amendments;
mod attempt;
pub mod attestation;
pub mod cli;
pub mod config;
mod context;
mod deadline;
pub mod devcontainer;
mod disarm;
mod egress;
mod forge;
mod git_job;
mod harness;
mod inbox;
pub mod journal;
mod mailbox;
mod mcp;
pub mod model;
pub mod net;
mod outbox;
mod questions;
mod reasons;
mod release;
mod repo;
pub mod sandbox;
mod sdd;
pub mod secrets;
mod serve;
mod shell_word;
mod skills;
mod store;
mod transcript;
mod verify;
mod write_rules;
