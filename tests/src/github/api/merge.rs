//! Merges a pull request with a merge commit, if the branch protection allows it.

use serde_json::json;

use super::issues::{record, set_open};
use super::pulls::number_in;
use crate::github::call::{Answer, Call, Handled};
use crate::github::state::State;
use crate::github::{pushes, shapes};

const CLOSING_WORDS: [&str; 9] = [
    "close", "closes", "closed", "fix", "fixes", "fixed", "resolve", "resolves", "resolved",
];

pub(in crate::github) fn merge(state: &mut State, call: &Call) -> Handled {
    let number = number_in(state, call)?;
    let issue = state.issue(number);
    let pull = state.pull(number);
    let not_mergeable = || Answer::refusal(405, "Pull Request is not mergeable");
    if pull.is_draft || issue.closed_at.is_some() {
        return Err(not_mergeable());
    }
    let mut required = state.settings.required_checks.iter();
    if let Some(name) = required.find(|name| !has_passed(state, &pull.head, name)) {
        let message = format!("Required status check \"{name}\" is expected.");
        return Err(Answer::refusal(405, &message));
    }

    let subject = format!("Merge pull request #{number} from acme/{}", pull.branch);
    let message = format!("{subject}\n\n{}", issue.title);
    let commit = state.git.merge(&pull.base_branch, &pull.head, &message);
    let commit = commit.ok_or_else(not_mergeable)?;
    let resolved = issues_closed_by(issue.body.as_deref().unwrap_or_default());

    state.change_pull(number).merge_commit = Some(commit.clone());
    record(
        state,
        number,
        &call.user,
        "merged",
        json!({"commit_id": commit}),
    );
    set_open(state, number, &call.user, false);
    pushes::notice(state, &call.user);
    for issue in resolved {
        if state.find_issue(issue).is_some() {
            set_open(state, issue, &call.user, false);
        }
    }
    let message = "Pull Request successfully merged";
    Ok(Answer::ok(
        json!({"sha": commit, "merged": true, "message": message}),
    ))
}

/// Whether the newest check run or status with this name has passed on `commit`.
fn has_passed(state: &State, commit: &str, name: &str) -> bool {
    if name == shapes::JOB_NAME {
        let job = state.jobs.iter().rfind(|job| job.commit == commit);
        let ending = job.and_then(|job| job.ending.as_ref());
        return ending.is_some_and(|ending| ending.has_passed);
    }
    let mut statuses = state.statuses.iter();
    let status = statuses.rfind(|it| it.commit == commit && it.context == name);
    status.is_some_and(|status| status.state == "success")
}

/// Lists the issues that a description closes, with words such as `Closes #7`.
fn issues_closed_by(description: &str) -> Vec<u64> {
    let description = description.to_lowercase();
    let words: Vec<&str> = description.split_whitespace().collect();
    let closed_by = |pair: &[&str]| {
        let number = pair[1].strip_prefix('#')?.trim_end_matches(['.', ',']);
        let closes = CLOSING_WORDS.contains(&pair[0].trim_end_matches(':'));
        number.parse().ok().filter(|_| closes)
    };
    words.windows(2).filter_map(closed_by).collect()
}
