//! Builds the JSON of GitHub's objects, each with all fields that its description requires.
//!
//! Where the API and the webhooks require different fields of one object, it has those of both.

mod accounts;
mod commits;
mod fields;
mod issues;
mod pulls;
mod repository;

pub(super) use self::accounts::{full_team, installation, profile, team, user};
pub(super) use self::commits::{JOB_NAME, check_run, commit, push, status};
pub(super) use self::fields::{joined, node_id};
pub(super) use self::issues::{comment, event, issue, label};
pub(super) use self::pulls::{line_comment, pull_request, review, short_pull_request};
pub(super) use self::repository::{full_repository, repository};
