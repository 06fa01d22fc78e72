//! Builds the repository.

use serde_json::{Value, json};

use super::accounts::user;
use super::fields::{LONG_AGO, addresses, each, identity, joined};
use crate::github::state::{REPOSITORY_ID, State};

const ADDRESSES: &str = "archive assignees blobs branches collaborators comments commits compare \
    contents contributors deployments downloads events forks git git_commits git_refs git_tags hooks \
    issue_comment issue_events issues keys labels languages merges milestones notifications pulls \
    releases ssh stargazers statuses subscribers subscription svn tags teams trees";

const COUNTS: &str = "forks forks_count open_issues open_issues_count size \
    stargazers_count watchers watchers_count";

/// Returns the repository, as the call for it alone shows it.
pub(in crate::github) fn full_repository(state: &State) -> Value {
    joined([
        repository(state),
        each("network_count subscribers_count", 0),
    ])
}

/// Returns the repository, as lists and other objects hold it.
pub(in crate::github) fn repository(state: &State) -> Value {
    named(state, REPOSITORY_ID, &state.settings.name)
}

/// Returns a user's fork of the repository.
pub(super) fn fork(state: &State, owner: &str) -> Value {
    let fork = named(state, REPOSITORY_ID + 1, &format!("{owner}/app"));
    joined([fork, json!({"fork": true})])
}

fn named(state: &State, id: u64, full_name: &str) -> Value {
    let (owner, name) = full_name.split_once('/').unwrap();
    let url = format!("{}/api/v3/repos/{full_name}", state.origin);
    let page = format!("{}/{full_name}", state.origin);
    let own = json!({
        "name": name,
        "full_name": full_name,
        "owner": user(state, owner),
        "html_url": page,
        "clone_url": format!("{page}.git"),
        "default_branch": "main",
        "visibility": "private",
        "topics": [],
    });
    joined([
        identity("R", id, &url),
        own,
        addresses(&url, ADDRESSES),
        each(COUNTS, 0),
        each("private has_issues", true),
        each(
            "fork archived disabled has_discussions has_pages has_projects has_wiki",
            false,
        ),
        each(
            "description homepage language license mirror_url",
            Value::Null,
        ),
        each("created_at updated_at pushed_at", LONG_AGO),
    ])
}
