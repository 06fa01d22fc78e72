//! An agent calls the tools of MCP servers, and uses skills.

mod faults;
mod harnesses;
mod policy;
mod reload;
mod results;
mod skills;
mod stdio;
mod support;
