//! Lists, opens, reads and edits pull requests.

use serde_json::json;

use super::issues;
use crate::github::call::{Answer, Call, Handled};
use crate::github::state::{Pull, State};
use crate::github::webhooks::announce_change;
use crate::github::{actions, shapes};

/// Lists them newest first. The filter `head` is `OWNER:BRANCH`.
pub(in crate::github) fn list(state: &mut State, call: &Call) -> Handled {
    let mut listed = Vec::new();
    for issue in state.issues.iter().rev() {
        if issue.pull.is_some() && call.wants_state(issue.closed_at.is_none()) {
            listed.push(shapes::short_pull_request(state, issue.number));
        }
    }
    if let Some(head) = call.query("head").filter(|head| head.contains(':')) {
        listed.retain(|pull| pull["head"]["label"] == head);
    }
    Ok(call.page(listed))
}

pub(in crate::github) fn create(state: &mut State, call: &Call) -> Handled {
    let head = call.text("head")?;
    let branch = head.strip_prefix("acme:").unwrap_or(head);
    let base_branch = call.text("base")?;
    let tip = |name: &str| {
        let tip = state.branches.get(name).cloned();
        tip.ok_or_else(|| Answer::invalid(&format!("{name} is no branch")))
    };
    let pull = Pull {
        branch: branch.to_owned(),
        head: tip(branch)?,
        base_branch: base_branch.to_owned(),
        base: tip(base_branch)?,
        is_draft: call.body["draft"] == true,
        ..Pull::default()
    };
    check_new(state, &pull)?;

    let number = state.add_issue(&call.user, call.text("title")?, call.body["body"].as_str());
    state.change_issue(number).pull = Some(pull);
    announce_change(state, number, &call.user, "opened", json!({}));
    actions::run_for_pull_request(state, number);
    Ok(Answer::created(shapes::pull_request(state, number)))
}

fn check_new(state: &State, new: &Pull) -> Result<(), Answer> {
    let open = state.issues.iter().filter(|it| it.closed_at.is_none());
    let mut open = open.filter_map(|issue| issue.pull.as_ref());
    if open
        .any(|it| !it.is_from_fork && it.branch == new.branch && it.base_branch == new.base_branch)
    {
        let cause = format!("A pull request already exists for acme:{}.", new.branch);
        return Err(Answer::invalid(&cause));
    }
    if state.git.is_ancestor(&new.head, &new.base) {
        let cause = format!("No commits between {} and {}", new.base_branch, new.branch);
        return Err(Answer::invalid(&cause));
    }
    if new.is_draft && !state.settings.has_drafts {
        let message = "Draft pull requests are not supported in this repository.";
        return Err(Answer::refusal(422, message));
    }
    Ok(())
}

/// Reads a pull request. GitHub looks for conflicts only once it is asked, so the first answer does not know.
pub(in crate::github) fn get(state: &mut State, call: &Call) -> Handled {
    let number = number_in(state, call)?;
    let shown = shapes::pull_request(state, number);
    let issue = state
        .issues
        .iter_mut()
        .find(|it| it.number == number)
        .unwrap();
    let pull = issue.pull.as_mut().unwrap();
    if pull.is_mergeable.is_none() && issue.closed_at.is_none() {
        pull.is_mergeable = Some(state.git.merged_tree(&pull.base, &pull.head).is_some());
    }
    Ok(Answer::ok(shown))
}

pub(in crate::github) fn update(state: &mut State, call: &Call) -> Handled {
    let number = number_in(state, call)?;
    issues::edit(state, number, call);
    Ok(Answer::ok(shapes::pull_request(state, number)))
}

pub(in crate::github) fn list_commits(state: &mut State, call: &Call) -> Handled {
    let pull = state.pull(number_in(state, call)?);
    let commits = state.git.commits_between(&pull.base, &pull.head);
    let shown = commits.iter().map(|commit| shapes::commit(state, commit));
    Ok(call.page(shown.collect()))
}

/// Returns the number in a call's path, if there is such a pull request.
pub(super) fn number_in(state: &State, call: &Call) -> Result<u64, Answer> {
    let issue = state.find_issue(call.number("pull_number")?);
    let issue = issue.filter(|issue| issue.pull.is_some());
    Ok(issue.ok_or_else(Answer::not_found)?.number)
}
