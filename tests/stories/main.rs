//! Does what users do, with the real programs. There is one module for each area of use.
#![allow(
    clippy::unwrap_used,
    reason = "a helper that cannot do its work fails the test"
)]

mod agent;
mod browser;
mod chart;
mod combinations;
mod devcontainer;
mod dispatch;
mod evidence;
mod flow;
mod forge;
mod github_description;
mod harness;
mod hosts;
mod images;
mod init;
mod litellm;
mod mcp;
mod pages;
mod policy;
mod real_model;
mod run;
mod service;
mod shell;
mod spec;
mod store;
mod support;
mod teams;
mod toolchains;
mod upgrade;
mod workspace;
