//! Builds commits, pushes, statuses and check runs.

use serde_json::{Value, json};

use super::accounts::{actions_app, user};
use super::fields::{each, identity, joined};
use crate::github::git::Commit;
use crate::github::state::{Job, REPOSITORY_ID, State, Status};

/// The name of the workflow's job.
pub(in crate::github) const JOB_NAME: &str = "test";

/// What a push has in place of a commit, before a branch is made and after it is deleted.
const NO_COMMIT: &str = "0000000000000000000000000000000000000000";

pub(in crate::github) fn commit(state: &State, commit: &Commit) -> Value {
    let reference = |id: &String| {
        let url = format!("{}/commits/{id}", state.api_url());
        json!({"sha": id, "url": url, "html_url": format!("{}/commit/{id}", state.html_url())})
    };
    let url = &reference(&commit.id)["url"];
    let author =
        json!({"name": commit.author_name, "email": commit.author_email, "date": commit.date});
    let verification = joined([
        json!({"verified": false, "reason": "unsigned"}),
        each("payload signature verified_at", Value::Null),
    ]);
    let details = json!({
        "url": url,
        "message": commit.message,
        "tree": {"sha": commit.tree, "url": url},
        "author": author,
        "committer": author,
        "comment_count": 0,
        "verification": verification,
    });
    let own = json!({
        "node_id": format!("C_{}", commit.id),
        "comments_url": url,
        "commit": details,
        "parents": commit.parents.iter().map(reference).collect::<Value>(),
    });
    joined([
        reference(&commit.id),
        own,
        each("author committer", Value::Null),
    ])
}

/// Returns the fields of the webhook for a push that moved `branch`.
pub(in crate::github) fn push(
    state: &State,
    pusher: &str,
    branch: &str,
    before: Option<&str>,
    after: Option<&str>,
) -> Value {
    let pushed = match after {
        Some(after) => state.git.commits_between(before.unwrap_or("main"), after),
        None => Vec::new(),
    };
    let head = after.and_then(|after| state.git.commit(after));
    let moved = before.zip(after);
    json!({
        "ref": format!("refs/heads/{branch}"),
        "before": before.unwrap_or(NO_COMMIT),
        "after": after.unwrap_or(NO_COMMIT),
        "created": before.is_none(),
        "deleted": after.is_none(),
        "forced": moved.is_some_and(|(before, after)| !state.git.is_ancestor(before, after)),
        "base_ref": null,
        "compare": format!("{}/compare/{branch}", state.html_url()),
        "commits": pushed.iter().map(|it| pushed_commit(state, it)).collect::<Value>(),
        "head_commit": head.map(|it| pushed_commit(state, &it)),
        "pusher": {"name": pusher},
    })
}

fn pushed_commit(state: &State, commit: &Commit) -> Value {
    let author = json!({"name": commit.author_name, "email": commit.author_email});
    json!({
        "id": commit.id,
        "tree_id": commit.tree,
        "url": format!("{}/commit/{}", state.html_url(), commit.id),
        "message": commit.message,
        "timestamp": commit.date,
        "author": author,
        "committer": author,
        "distinct": true,
    })
}

pub(in crate::github) fn status(state: &State, status: &Status) -> Value {
    let url = format!("{}/statuses/{}", state.api_url(), status.commit);
    let own = json!({
        "context": status.context,
        "state": status.state,
        "description": status.description,
        "target_url": status.target_url,
        "creator": user(state, &status.creator),
    });
    joined([
        identity("SC", status.id, &url),
        own,
        each("avatar_url", Value::Null),
        each("created_at updated_at", status.created_at.to_string()),
    ])
}

/// Returns the check run of a job. As on GitHub, it has no output of its own: that is in the job's log.
pub(in crate::github) fn check_run(state: &State, job: &Job) -> Value {
    let url = format!("{}/check-runs/{}", state.api_url(), job.id);
    let page = format!("{}/actions/runs/{1}/job/{1}", state.html_url(), job.id);
    let ending = job.ending.as_ref();
    let conclusion = ending.map(|it| if it.has_passed { "success" } else { "failure" });
    let output = joined([
        each("title summary text", Value::Null),
        json!({"annotations_count": 0, "annotations_url": format!("{url}/annotations")}),
    ]);
    let own = json!({
        "name": JOB_NAME,
        "head_sha": job.commit,
        "external_id": job.id.to_string(),
        "status": if ending.is_some() { "completed" } else { "queued" },
        "conclusion": conclusion,
        "started_at": job.started_at,
        "completed_at": ending.map(|it| it.at),
        "output": output,
        "app": actions_app(state),
        "check_suite": {"id": job.id, "head_sha": job.commit},
        "pull_requests": pull_requests_at(state, &job.commit),
    });
    joined([
        identity("CR", job.id, &url),
        own,
        each("html_url details_url", page),
    ])
}

/// Lists the open pull requests whose head is `commit`, as a check run names them.
fn pull_requests_at(state: &State, commit: &str) -> Vec<Value> {
    let (_, name) = state.settings.name.split_once('/').unwrap();
    let repository = json!({"id": REPOSITORY_ID, "url": state.api_url(), "name": name});
    let mut listed = Vec::new();
    for issue in state.issues.iter().filter(|it| it.closed_at.is_none()) {
        let Some(pull) = issue.pull.as_ref().filter(|pull| pull.head == commit) else {
            continue;
        };
        listed.push(json!({
            "id": issue.number,
            "number": issue.number,
            "url": format!("{}/pulls/{}", state.api_url(), issue.number),
            "head": {"ref": pull.branch, "sha": pull.head, "repo": repository},
            "base": {"ref": pull.base_branch, "sha": pull.base, "repo": repository},
        }));
    }
    listed
}
