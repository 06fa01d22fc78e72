//! Does what follows a push: its webhook, the changes to pull requests, and the workflow.

use std::collections::BTreeSet;

use serde_json::json;

use super::state::{State, now};
use super::webhooks::{announce, announce_change};
use super::{actions, shapes};

/// Finds the branches that `user` has just made, moved or deleted, and acts on each.
pub(super) fn notice(state: &mut State, user: &str) {
    let after = state.git.branches();
    let before = std::mem::replace(&mut state.branches, after.clone());
    let names: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    for name in names {
        let old = before.get(name).map(String::as_str);
        let new = after.get(name).map(String::as_str);
        if old == new {
            continue;
        }
        let fields = shapes::push(state, user, name, old, new);
        announce(state, "push", user, fields);
        if let ("main", Some(old), Some(new)) = (name.as_str(), old, new) {
            actions::run_for_push(state, old, new);
        }
        follow_branch(state, user, name, new);
    }
}

/// Updates the open pull requests from and to a branch, which is now at `tip` or is gone.
fn follow_branch(state: &mut State, user: &str, branch: &str, tip: Option<&str>) {
    let mut from_branch = Vec::new();
    for issue in &mut state.issues {
        let Some(pull) = issue.pull.as_mut().filter(|_| issue.closed_at.is_none()) else {
            continue;
        };
        if pull.branch == branch && !pull.is_from_fork {
            from_branch.push(issue.number);
        }
        // GitHub sends no event for this, and does not count it as a change.
        if let Some(tip) = tip.filter(|_| pull.base_branch == branch) {
            tip.clone_into(&mut pull.base);
            pull.is_mergeable = None;
        }
    }
    for number in from_branch {
        move_head(state, user, number, tip);
    }
}

/// Moves a pull request's head. One that is left with no commit of its own is closed.
fn move_head(state: &mut State, user: &str, number: u64, tip: Option<&str>) {
    let base = &state.pull(number).base;
    let Some(tip) = tip.filter(|tip| !state.git.is_ancestor(tip, base)) else {
        state.change_issue(number).closed_at = Some(now());
        return announce_change(state, number, user, "closed", json!({}));
    };
    let pull = state.change_pull(number);
    let before = std::mem::replace(&mut pull.head, tip.to_owned());
    pull.is_mergeable = None;
    let moved = json!({"before": before, "after": tip});
    announce_change(state, number, user, "synchronize", moved);
    actions::run_for_pull_request(state, number);
}
