//! Keeps the statuses of commits, and tells of check runs and their logs.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::github::call::{Answer, Call, Handled};
use crate::github::git::Commit;
use crate::github::shapes::{self, joined};
use crate::github::state::{State, Status, now};
use crate::github::webhooks::announce;

const MAX_DESCRIPTION: usize = 140;

/// Answers with the newest status of each context. Check runs are not among them.
pub(in crate::github) fn get_statuses(state: &mut State, call: &Call) -> Handled {
    let commit = commit_in(state, call, "ref")?.id;
    let on_commit = state.statuses.iter().filter(|it| it.commit == commit);
    let newest: BTreeMap<_, _> = on_commit.map(|it| (&it.context, it)).collect();
    let has = |wanted: &str| newest.values().any(|status| status.state == wanted);
    let overall = if has("failure") || has("error") {
        "failure"
    } else if has("pending") || newest.is_empty() {
        "pending"
    } else {
        "success"
    };

    let shown = newest.values().map(|status| shapes::status(state, status));
    let mut answer = call.counted_page("statuses", shown.collect());
    let summary = json!({
        "state": overall,
        "sha": commit,
        "repository": shapes::repository(state),
        "commit_url": format!("{}/commits/{commit}", state.api_url()),
        "url": call.url.as_str(),
    });
    answer.body = joined([answer.body, summary]);
    Ok(answer)
}

pub(in crate::github) fn create_status(state: &mut State, call: &Call) -> Handled {
    let commit = commit_in(state, call, "sha")?;
    let description = call.body["description"].as_str();
    if description.is_some_and(|text| text.chars().count() > MAX_DESCRIPTION) {
        return Err(Answer::invalid("description is too long"));
    }
    let status = Status {
        id: state.new_id(),
        commit: commit.id.clone(),
        context: call.body["context"]
            .as_str()
            .unwrap_or("default")
            .to_owned(),
        state: call.text("state")?.to_owned(),
        description: description.map(str::to_owned),
        target_url: call.body["target_url"].as_str().map(str::to_owned),
        creator: call.user.clone(),
        created_at: now(),
    };
    let shown = shapes::status(state, &status);
    state.statuses.push(status);

    let about = json!({
        "sha": commit.id,
        "name": state.settings.name,
        "commit": shapes::commit(state, &commit),
        "branches": branches_with(state, &commit.id),
    });
    announce(state, "status", &call.user, joined([shown.clone(), about]));
    Ok(Answer::created(shown))
}

pub(in crate::github) fn list_runs(state: &mut State, call: &Call) -> Handled {
    let commit = commit_in(state, call, "ref")?.id;
    let newest_first = state.jobs.iter().rev().filter(|job| job.commit == commit);
    let shown = newest_first.map(|job| shapes::check_run(state, job));
    Ok(call.counted_page("check_runs", shown.collect()))
}

pub(in crate::github) fn get_log(state: &mut State, call: &Call) -> Handled {
    let id = call.number("job_id")?;
    if !state.jobs.iter().any(|job| job.id == id) {
        return Err(Answer::not_found());
    }
    let location = format!("{}/storage/logs/{id}?sig=signed", state.origin);
    Ok(Answer::new(302, Value::Null).header("location", location))
}

fn commit_in(state: &State, call: &Call, parameter: &str) -> Result<Commit, Answer> {
    let commit = state.git.commit(&call.path[parameter]);
    commit.ok_or_else(Answer::not_found)
}

/// Lists the branches that have `commit`, each with its own last commit.
fn branches_with(state: &State, commit: &str) -> Vec<Value> {
    let mut listed = Vec::new();
    for (name, tip) in &state.branches {
        if state.git.is_ancestor(commit, tip) {
            let last = json!({"sha": tip, "url": format!("{}/commits/{tip}", state.api_url())});
            listed.push(json!({"name": name, "commit": last, "protected": name == "main"}));
        }
    }
    listed
}
