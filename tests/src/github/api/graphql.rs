//! Carries out the two mutations that make a draft of a pull request and make it ready, which the REST API lacks.
//!
//! It does not parse GraphQL. It looks for the mutation's name, and takes the one variable as the id.

use serde_json::{Value, json};

use super::issues::record;
use crate::github::access::{Caller, Need};
use crate::github::call::Answer;
use crate::github::shapes::node_id;
use crate::github::state::State;
use crate::github::webhooks::announce_change;

pub(in crate::github) const OPERATION: &str = "POST /api/graphql";

struct Mutation {
    name: &'static str,
    makes_draft: bool,
    /// Its name among an issue's events.
    event: &'static str,
    /// Its name in a webhook.
    action: &'static str,
}

const MUTATIONS: [Mutation; 2] = [
    Mutation {
        name: "convertPullRequestToDraft",
        makes_draft: true,
        event: "convert_to_draft",
        action: "converted_to_draft",
    },
    Mutation {
        name: "markPullRequestReadyForReview",
        makes_draft: false,
        event: "ready_for_review",
        action: "ready_for_review",
    },
];

/// Answers a call. Also a failure has the status 200.
pub(in crate::github) fn answer(state: &mut State, caller: &Caller, body: &Value) -> Answer {
    Answer::ok(match mutate(state, caller, body) {
        Ok(name) => json!({"data": {name: {"clientMutationId": null}}}),
        Err(message) => json!({"data": null, "errors": [{"message": message}]}),
    })
}

/// Returns the name of the mutation that it has carried out.
fn mutate(state: &mut State, caller: &Caller, body: &Value) -> Result<&'static str, &'static str> {
    let query = body["query"].as_str().unwrap_or_default();
    let mutation = MUTATIONS.iter().find(|it| query.contains(it.name));
    let mutation = mutation.ok_or("The stand-in lacks this query")?;
    // GitHub asks for both, although no content changes.
    if !caller.meets(Need::Write("pull_requests")) || !caller.meets(Need::Write("contents")) {
        return Err("Resource not accessible by integration");
    }
    if mutation.makes_draft && !state.settings.has_drafts {
        return Err("Draft pull requests are not supported in this repository.");
    }

    let variables = body["variables"].as_object();
    let id = variables.and_then(|variables| variables.values().next()?.as_str());
    let mut pulls = state.issues.iter().filter(|issue| issue.pull.is_some());
    let issue = pulls.find(|issue| id == Some(&node_id("PR", issue.number)));
    let number = issue
        .ok_or("Could not resolve to a node with this id")?
        .number;

    if state.pull(number).is_draft != mutation.makes_draft {
        state.change_pull(number).is_draft = mutation.makes_draft;
        record(state, number, caller.login(), mutation.event, json!({}));
        announce_change(state, number, caller.login(), mutation.action, json!({}));
    }
    Ok(mutation.name)
}
