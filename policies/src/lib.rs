//! The policy language: what a phase asks for, what a machine allows, and the decision between them.
//!
//! Nothing here reads a file or opens a socket, so the daemon, the orchestrator and
//! `connectd policy` all reach their verdicts through the same code.

#[macro_use]
mod strict;

mod admit;
mod command;
mod companions;
mod controls;
mod design;
pub mod document;
pub mod egress;
mod image;
mod limits;
mod model;
mod names;
mod paths;
mod phase;
mod policy;
mod question;
mod repository;
mod warnings;
mod wildcard;

pub use admit::*;
pub use command::Command;
pub use companions::{Folder, Service, Setup};
pub use controls::*;
pub use design::*;
pub use image::{DEFAULT_IMAGE, ImagePattern, ImageRef};
pub use limits::{Cpus, LimitRequest, Limits, Size, Span, Usd};
pub use model::{Feature, ModelPattern, ModelRef};
pub use names::{ArtefactPath, BranchName, BranchPrefix, EnvName, Id, Name, PhaseName};
pub use paths::{PathPattern, PathSet};
pub use phase::*;
pub use policy::*;
pub use question::{Examples, Question};
pub use repository::{RepoPattern, RepoUrl};
pub use strict::Invalid;
