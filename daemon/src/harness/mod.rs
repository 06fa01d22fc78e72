//! Runs an outside harness: a coding agent's own program, in the container, with a placeholder key.
//!
//! The harness reaches its model only through the `gateway`, which takes each request down the one
//! model path. On the way back, `screen` removes calls to tools that were not granted, and `mask`
//! removes secrets. The gateway also stands for the phase's MCP servers, in `mcp_endpoint`.

mod busy;
mod calls;
mod command;
mod count;
mod description;
mod effort;
mod error;
mod gateway;
mod intake;
mod mask;
mod mcp_endpoint;
mod relay;
mod response;
mod retries;
mod run;
mod screen;
mod tool_map;
mod trouble;

pub(crate) use self::description::describe;
pub(crate) use self::error::HarnessError;
pub(crate) use self::run::Harness;
