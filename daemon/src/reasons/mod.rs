//! Turns the daemon's typed errors into the reason codes of a result. Nothing else chooses a code.
//!
//! There is a file for each part of the daemon. An error's own text is the reason's message.

mod agent;
mod attempt;
mod cli;
mod devcontainer;
mod egress;
mod mcp;
mod repo;
mod sandbox;
mod serve;
mod state;
