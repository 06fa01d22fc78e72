//! The policy language: what a phase asks for, what a machine allows, and the decision between them.
//!
//! A [`Phase`] is a request, and a [`Policy`] is the most that any phase may have. [`Policy::admit`]
//! compares them and returns a [`Grant`] or a [`Refusal`]. A [`Design`] joins phases into a graph, and
//! [`egress`] decides on each connection while a phase runs.
//!
//! Nothing here reads a file or opens a socket, so the daemon, the orchestrator and
//! `connectd policy` all reach their verdicts through the same code.

mod check;
mod checked;
mod command;
mod context;
mod delivery;
mod design;
mod devcontainer;
pub mod document;
mod effort;
pub mod egress;
mod flow;
mod git_rules;
mod grant;
mod image;
mod lazy_glob;
mod limits;
mod mcp;
mod model;
mod names;
mod paths;
mod phase;
mod policy;
mod quantities;
mod question;
mod refusal;
mod repository;
mod requirement;
mod sdd;
mod service;
mod setup;
mod stop_point;
mod tool;
mod wildcard;
mod work;

pub use check::{Check, CheckChoice, CheckTable, Finding};
pub use checked::Invalid;
pub use command::Command;
pub use context::{Context, DEFAULT_CONTEXT_BUDGET};
pub use delivery::{Deliver, Reviewer};
pub use design::{APPROVED, Design, Route, is_approval};
pub use devcontainer::{DevContainerChoice, DevContainerExtras, Template, TemplatePart};
pub use effort::Effort;
pub use flow::{Approval, OnFailure, Trigger, Triggers};
pub use git_rules::{GitRules, RunBranch};
pub use grant::Grant;
pub use image::{DEFAULT_IMAGE, ImagePattern, ImageRef, ROOT_SETUP_IMAGE};
pub use limits::{LimitRequest, Limits};
pub use mcp::{
    HttpServer, McpGrant, McpRequest, McpServer, ServerName, StdioServer, ToolPattern, ToolsHash,
    Transport,
};
pub use model::{Feature, ModelPattern, ModelRef};
pub use names::{ArtefactPath, BranchName, BranchPrefix, EnvName, Id, Name, PhaseName};
pub use paths::{PathPattern, PathSet};
pub use phase::Phase;
pub use policy::{PinnedCheck, Policy, STARTER_POLICY};
pub use quantities::{Cpus, Size, Span, Usd};
pub use question::{Examples, Question};
pub use refusal::Refusal;
pub use repository::{RepoPattern, RepoUrl};
pub use requirement::Requirement;
pub use sdd::SddRole;
pub use service::Service;
pub use setup::{Folder, Setup};
pub use stop_point::{Needs, StopPoint};
pub use tool::Tool;
pub use work::{BUILTIN_HARNESS, Work};
