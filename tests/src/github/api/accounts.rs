//! Tells of the calling user, and of the team's members.

use serde_json::json;

use crate::github::call::{Answer, Call, Handled};
use crate::github::shapes;
use crate::github::state::State;

pub(in crate::github) fn get_user(state: &mut State, call: &Call) -> Handled {
    Ok(Answer::ok(shapes::profile(state, &call.user)))
}

pub(in crate::github) fn list_repositories(state: &mut State, call: &Call) -> Handled {
    Ok(call.page(vec![shapes::repository(state)]))
}

pub(in crate::github) fn get_membership(state: &mut State, call: &Call) -> Handled {
    let is_the_team = call.path["org"] == "acme" && call.path["team_slug"] == "core";
    if !is_the_team || !state.settings.team.contains(&call.path["username"]) {
        return Err(Answer::not_found());
    }
    let membership = json!({"url": call.url.as_str(), "role": "member", "state": "active"});
    Ok(Answer::ok(membership))
}
