//! Lists, opens, labels and closes issues. Most of this also serves pull requests, by their numbers.

use serde_json::{Value, json};

use crate::github::call::{Answer, Call, Handled};
use crate::github::shapes;
use crate::github::state::{Issue, State, now};
use crate::github::webhooks::announce_change;

pub(in crate::github) fn list(state: &mut State, call: &Call) -> Handled {
    let since = call.since()?;
    let is_wanted =
        |issue: &&Issue| call.wants_state(issue.closed_at.is_none()) && issue.updated_at >= since;
    let mut issues: Vec<&Issue> = state.issues.iter().filter(is_wanted).collect();
    if call.query("sort").as_deref() == Some("updated") {
        issues.sort_by_key(|issue| issue.updated_at);
    }
    if call.query("direction").as_deref() != Some("asc") {
        issues.reverse();
    }
    let shown = issues.into_iter().map(|issue| shapes::issue(state, issue));
    Ok(call.page(shown.collect()))
}

pub(in crate::github) fn get(state: &mut State, call: &Call) -> Handled {
    let number = number_in(state, call)?;
    Ok(Answer::ok(shapes::issue(state, state.issue(number))))
}

pub(in crate::github) fn create(state: &mut State, call: &Call) -> Handled {
    let number = state.add_issue(&call.user, call.text("title")?, call.body["body"].as_str());
    // Both webhooks of an issue that is opened with a label show the label.
    let labels = call.texts("labels");
    state.change_issue(number).labels.clone_from(&labels);
    announce_change(state, number, &call.user, "opened", json!({}));
    for label in labels {
        tell_of_label(state, number, &call.user, &label);
    }
    Ok(Answer::created(shapes::issue(state, state.issue(number))))
}

pub(in crate::github) fn update(state: &mut State, call: &Call) -> Handled {
    let number = number_in(state, call)?;
    edit(state, number, call);
    get(state, call)
}

pub(in crate::github) fn add_labels(state: &mut State, call: &Call) -> Handled {
    let number = number_in(state, call)?;
    for label in call.texts("labels") {
        if !state.issue(number).labels.contains(&label) {
            state.change_issue(number).labels.push(label.clone());
            tell_of_label(state, number, &call.user, &label);
        }
    }
    let labels = state.issue(number).labels.iter();
    Ok(Answer::ok(
        labels.map(|it| shapes::label(state, it)).collect(),
    ))
}

pub(in crate::github) fn list_events(state: &mut State, call: &Call) -> Handled {
    let number = number_in(state, call)?;
    Ok(call.page(state.issue(number).events.clone()))
}

/// Returns the number in a call's path, if there is such an issue.
pub(super) fn number_in(state: &State, call: &Call) -> Result<u64, Answer> {
    let issue = state.find_issue(call.number("issue_number")?);
    Ok(issue.ok_or_else(Answer::not_found)?.number)
}

/// Sets the title, the body and the state of an issue or a pull request, as far as the call has them.
pub(super) fn edit(state: &mut State, number: u64, call: &Call) {
    let issue = state.change_issue(number);
    let mut changes = serde_json::Map::new();
    if let Some(title) = call.body["title"].as_str() {
        let old = std::mem::replace(&mut issue.title, title.to_owned());
        changes.insert("title".to_owned(), json!({"from": old}));
    }
    if let Some(body) = call.body["body"].as_str() {
        let old = issue.body.replace(body.to_owned()).unwrap_or_default();
        changes.insert("body".to_owned(), json!({"from": old}));
    }
    if !changes.is_empty() {
        announce_change(
            state,
            number,
            &call.user,
            "edited",
            json!({"changes": changes}),
        );
    }
    if let Some(wanted) = call.body["state"].as_str() {
        set_open(state, number, &call.user, wanted == "open");
    }
}

/// Closes or reopens an issue or a pull request.
pub(super) fn set_open(state: &mut State, number: u64, user: &str, is_open: bool) {
    if state.issue(number).closed_at.is_none() == is_open {
        return;
    }
    state.change_issue(number).closed_at = (!is_open).then(now);
    let action = if is_open { "reopened" } else { "closed" };
    record(state, number, user, action, json!({}));
    announce_change(state, number, user, action, json!({}));
}

/// Adds to an issue's events. `more` has the fields of that kind of event.
pub(super) fn record(state: &mut State, number: u64, user: &str, kind: &str, more: Value) {
    let event = shapes::joined([shapes::event(state, user, kind), more]);
    state.change_issue(number).events.push(event);
}

fn tell_of_label(state: &mut State, number: u64, user: &str, name: &str) {
    let label = shapes::label(state, name);
    let short = json!({"label": {"name": name, "color": label["color"]}});
    record(state, number, user, "labeled", short);
    announce_change(state, number, user, "labeled", json!({"label": label}));
}
