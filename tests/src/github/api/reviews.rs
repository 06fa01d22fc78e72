//! Keeps the reviews of pull requests, their line comments, and who has been asked for one.

use serde_json::json;

use super::pulls::number_in;
use crate::github::call::{Answer, Call, Handled};
use crate::github::shapes;
use crate::github::state::State;
use crate::github::webhooks::{announce, announce_change};

pub(in crate::github) fn request(state: &mut State, call: &Call) -> Handled {
    let number = number_in(state, call)?;
    let users = call.texts("reviewers");
    let teams = call.texts("team_reviewers");
    if users.contains(&state.issue(number).author) || teams.iter().any(|team| team != "core") {
        let message = "Reviews may only be requested from collaborators.";
        return Err(Answer::refusal(422, message));
    }
    for user in users {
        state.change_pull(number).reviewers.push(user.clone());
        let whom = json!({"requested_reviewer": shapes::user(state, &user)});
        announce_change(state, number, &call.user, "review_requested", whom);
    }
    for team in teams {
        state.change_pull(number).teams.push(team.clone());
        let whom = json!({"requested_team": shapes::team(state, &team)});
        announce_change(state, number, &call.user, "review_requested", whom);
    }
    Ok(Answer::created(shapes::short_pull_request(state, number)))
}

pub(in crate::github) fn list(state: &mut State, call: &Call) -> Handled {
    let pull = state.pull(number_in(state, call)?);
    Ok(call.page(pull.reviews.clone()))
}

pub(in crate::github) fn list_line_comments(state: &mut State, call: &Call) -> Handled {
    let pull = state.pull(number_in(state, call)?);
    Ok(call.page(pull.line_comments.clone()))
}

/// Submits a review. Its webhook lacks the line comments, and has the verdict in lower case.
pub(in crate::github) fn create(state: &mut State, call: &Call) -> Handled {
    let number = number_in(state, call)?;
    let verdict = match call.text("event")? {
        "APPROVE" => "APPROVED",
        "REQUEST_CHANGES" => "CHANGES_REQUESTED",
        "COMMENT" => "COMMENTED",
        _ => return Err(Answer::invalid("event is unknown")),
    };
    let body = call.body["body"].as_str().unwrap_or_default();
    let review = shapes::review(state, number, &call.user, verdict, body);
    for asked in call.body["comments"].as_array().into_iter().flatten() {
        let comment = shapes::line_comment(state, number, &review, asked);
        state.change_pull(number).line_comments.push(comment);
    }
    let pull = state.change_pull(number);
    pull.reviews.push(review.clone());
    pull.reviewers.retain(|reviewer| *reviewer != call.user);

    let fields = json!({
        "action": "submitted",
        "review": shapes::joined([review.clone(), json!({"state": verdict.to_lowercase()})]),
        "pull_request": shapes::short_pull_request(state, number),
    });
    announce(state, "pull_request_review", &call.user, fields);
    Ok(Answer::ok(review))
}
