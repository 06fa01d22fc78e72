//! Builds pull requests and their reviews.

use serde_json::{Value, json};

use super::accounts::{team, user};
use super::fields::{addresses, each, identity, joined, links, node_id};
use super::issues::{count_comments, shared_with_pull_request};
use super::repository::{fork, repository};
use crate::github::state::{State, now};

const LINKS: &str = "self html issue comments commits statuses review_comment review_comments";

/// Returns a pull request as a list shows it, which does not say whether it can be merged.
pub(in crate::github) fn short_pull_request(state: &State, number: u64) -> Value {
    let issue = state.issue(number);
    let pull = state.pull(number);
    let url = url_of(state, number);
    let head_repository = match pull.is_from_fork {
        true => fork(state, &issue.author),
        false => repository(state),
    };
    let reviewers: Vec<Value> = pull.reviewers.iter().map(|it| user(state, it)).collect();
    let teams: Vec<Value> = pull.teams.iter().map(|it| team(state, it)).collect();
    let own = json!({
        "head": branch(head_repository, &pull.branch, &pull.head),
        "base": branch(repository(state), &pull.base_branch, &pull.base),
        "draft": pull.is_draft,
        "merged_at": pull.merge_commit.as_ref().and(issue.closed_at),
        "merge_commit_sha": pull.merge_commit,
        "auto_merge": null,
        "requested_reviewers": reviewers,
        "requested_teams": teams,
    });
    joined([
        identity("PR", number, &url),
        shared_with_pull_request(state, issue),
        addresses(
            &url,
            "diff patch issue commits comments statuses review_comment review_comments",
        ),
        links(&url, LINKS),
        own,
    ])
}

/// Returns a pull request in full.
pub(in crate::github) fn pull_request(state: &State, number: u64) -> Value {
    let pull = state.pull(number);
    let mergeable_state = match pull.is_mergeable {
        None => "unknown",
        Some(false) => "dirty",
        Some(true) => "blocked",
    };
    let own = json!({
        "comments": count_comments(state, number),
        "merged": pull.merge_commit.is_some(),
        "merged_by": null,
        "mergeable": pull.is_mergeable,
        "mergeable_state": mergeable_state,
        "maintainer_can_modify": false,
        "review_comments": pull.line_comments.len(),
        "commits": state.git.commits_between(&pull.base, &pull.head).len(),
    });
    let sizes = each("additions deletions changed_files", 1);
    joined([short_pull_request(state, number), own, sizes])
}

/// Returns a review that `author` has just submitted. `verdict` is its `state`.
pub(in crate::github) fn review(
    state: &mut State,
    number: u64,
    author: &str,
    verdict: &str,
    body: &str,
) -> Value {
    let own = json!({"state": verdict, "body": body, "submitted_at": now()});
    joined([remark(state, number, author, "PRR"), own])
}

/// Returns a comment of a review on one line or several. `asked` is as the call that submits a review has it.
pub(in crate::github) fn line_comment(
    state: &mut State,
    number: u64,
    review: &Value,
    asked: &Value,
) -> Value {
    let author = review["user"]["login"].as_str().unwrap();
    let side = asked["side"].as_str().unwrap_or("RIGHT");
    let own = json!({
        "url": format!("{}/pulls/comments", state.api_url()),
        "pull_request_review_id": review["id"],
        "original_commit_id": review["commit_id"],
        "path": asked["path"],
        "body": asked["body"],
        "diff_hunk": "@@ -0,0 +1 @@",
        "subject_type": "line",
        "side": side,
    });
    joined([
        remark(state, number, author, "PRRC"),
        own,
        each("line original_line", asked["line"].clone()),
        each(
            "start_line original_start_line",
            asked["start_line"].clone(),
        ),
        each("created_at updated_at", now().to_string()),
    ])
}

/// Returns the fields that a new review and a new line comment both have.
fn remark(state: &mut State, number: u64, author: &str, kind: &str) -> Value {
    let id = state.new_id();
    let url = url_of(state, number);
    let own = json!({
        "html_url": format!("{}/pull/{number}#{id}", state.html_url()),
        "pull_request_url": url,
        "user": user(state, author),
        "author_association": "MEMBER",
        "commit_id": state.pull(number).head,
    });
    joined([
        json!({"id": id, "node_id": node_id(kind, id)}),
        links(&url, "self html pull_request"),
        own,
    ])
}

fn branch(repository: Value, name: &str, commit: &str) -> Value {
    let owner = &repository["owner"];
    let label = format!("{}:{name}", owner["login"].as_str().unwrap());
    json!({"label": label, "ref": name, "sha": commit, "user": owner, "repo": repository})
}

fn url_of(state: &State, number: u64) -> String {
    format!("{}/pulls/{number}", state.api_url())
}
