//! Fetches an attempt's repository, reviews a phase's changes, and pushes them as one commit.
//!
//! Start at [`Repo`]. This folder is git alone: `sandbox/` gives a phase its files and reads them back.

mod access;
mod app_token;
mod base_file;
mod browser;
mod changes;
mod context;
mod described;
mod error;
mod fetch;
mod files;
pub(crate) mod git;
pub(crate) mod hold;
pub(crate) mod left_out;
pub(crate) mod lfs;
mod listing;
mod local;
mod local_objects;
mod merge;
mod mirror;
mod progress;
mod publish;
mod remote;
mod resume;
pub(crate) mod review;
mod sign;
mod source;
mod start;
mod state;
mod submodules;
mod test_files;
#[cfg(test)]
mod tests;
pub(crate) mod trees;
mod trusted;
mod visit;

pub(crate) use self::base_file::{BaseFile, read_file};
pub(crate) use self::browser::{Browser, Node};
pub(crate) use self::changes::Changes;
pub(crate) use self::context::RepoContext;
pub(crate) use self::described::ListedCommit;
pub(crate) use self::error::{Error, Excess};
pub(crate) use self::files::{Files, Text, decode_text};
pub(crate) use self::git::Oid;
pub(crate) use self::hold::release::{NotReleased, Released};
pub(crate) use self::local::repository::LocalRepo;
pub(crate) use self::local::snapshot::Snapshot;
pub(crate) use self::local::status::Status;
pub(crate) use self::merge::state::MergeOutcome;
pub(crate) use self::mirror::in_use::MirrorsInUse;
pub(crate) use self::progress::RunCommit;
pub(crate) use self::resume::Resumed;
pub(crate) use self::source::Source;
pub(crate) use self::start::Start;
pub(crate) use self::state::Repo;
pub(crate) use self::submodules::Submodule;
pub(crate) use self::trusted::{Pins, Trusted};
