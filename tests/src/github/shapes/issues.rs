//! Builds issues, and their labels, events and comments.

use serde_json::{Value, json};

use super::accounts::user;
use super::fields::{addresses, each, identity, joined};
use crate::github::state::{Comment, Issue, State, now};

/// Returns an issue, or a pull request as the calls for issues show it.
pub(in crate::github) fn issue(state: &State, issue: &Issue) -> Value {
    let url = format!("{}/issues/{}", state.api_url(), issue.number);
    let own = json!({
        "repository_url": state.api_url(),
        "comments": count_comments(state, issue.number),
        "reactions": reactions(&url, 0),
    });
    let mut shown = joined([
        identity("I", issue.number, &url),
        shared_with_pull_request(state, issue),
        addresses(&url, "labels comments events"),
        own,
    ]);
    if let Some(pull) = &issue.pull {
        let page = &shown["html_url"];
        shown["pull_request"] = json!({
            "url": format!("{}/pulls/{}", state.api_url(), issue.number),
            "html_url": page,
            "diff_url": page,
            "patch_url": page,
            "merged_at": pull.merge_commit.as_ref().and(issue.closed_at),
        });
        shown["draft"] = pull.is_draft.into();
    }
    shown
}

/// Returns the fields that an issue and a pull request both have.
pub(super) fn shared_with_pull_request(state: &State, issue: &Issue) -> Value {
    let labels: Vec<Value> = issue.labels.iter().map(|name| label(state, name)).collect();
    let own = json!({
        "number": issue.number,
        "html_url": page(state, issue),
        "title": issue.title,
        "body": issue.body,
        "user": user(state, &issue.author),
        "author_association": "MEMBER",
        "state": if issue.closed_at.is_some() { "closed" } else { "open" },
        "labels": labels,
        "assignees": [],
        "locked": false,
        "created_at": issue.created_at,
        "updated_at": issue.updated_at,
        "closed_at": issue.closed_at,
    });
    joined([
        own,
        each("assignee milestone active_lock_reason", Value::Null),
    ])
}

pub(super) fn count_comments(state: &State, number: u64) -> usize {
    let comments = state.comments.iter();
    comments.filter(|comment| comment.issue == number).count()
}

pub(in crate::github) fn label(state: &State, name: &str) -> Value {
    let id = name.bytes().map(u64::from).sum();
    joined([
        identity("LA", id, &format!("{}/labels/{name}", state.api_url())),
        json!({"name": name, "color": "00aabb", "default": false}),
        each("description archived_at archived_by", Value::Null),
    ])
}

/// Returns an entry for an issue's events, of something that `actor` has just done.
pub(in crate::github) fn event(state: &mut State, actor: &str, kind: &str) -> Value {
    let id = state.new_id();
    joined([
        identity("E", id, &format!("{}/issues/events/{id}", state.api_url())),
        json!({"event": kind, "actor": user(state, actor), "created_at": now()}),
        each("commit_id commit_url performed_via_github_app", Value::Null),
    ])
}

pub(in crate::github) fn comment(state: &State, comment: &Comment) -> Value {
    let url = format!("{}/issues/comments/{}", state.api_url(), comment.id);
    let page = page(state, state.issue(comment.issue));
    let own = json!({
        "html_url": format!("{page}#issuecomment-{}", comment.id),
        "issue_url": format!("{}/issues/{}", state.api_url(), comment.issue),
        "body": comment.body,
        "user": user(state, &comment.author),
        "author_association": "MEMBER",
        "performed_via_github_app": null,
        "reactions": reactions(&url, comment.reactions.len()),
        "created_at": comment.created_at,
        "updated_at": comment.updated_at,
    });
    joined([identity("IC", comment.id, &url), own])
}

fn page(state: &State, issue: &Issue) -> String {
    let kind = if issue.pull.is_some() {
        "pull"
    } else {
        "issues"
    };
    format!("{}/{kind}/{}", state.html_url(), issue.number)
}

fn reactions(url: &str, thumbs_up: usize) -> Value {
    joined([
        json!({"url": format!("{url}/reactions")}),
        each("total_count +1", thumbs_up),
        each("-1 confused eyes heart hooray laugh rocket", 0),
    ])
}
