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

pub(in crate::github) fn get_team(state: &mut State, call: &Call) -> Handled {
    check_team(call)?;
    Ok(Answer::ok(shapes::full_team(state, "core")))
}

pub(in crate::github) fn get_membership(state: &mut State, call: &Call) -> Handled {
    check_team(call)?;
    if !state.settings.team.contains(&call.path["username"]) {
        return Err(Answer::not_found());
    }
    let membership = json!({"url": call.url.as_str(), "role": "member", "state": "active"});
    Ok(Answer::ok(membership))
}

fn check_team(call: &Call) -> Result<(), Answer> {
    match call.path["org"] == "acme" && call.path["team_slug"] == "core" {
        true => Ok(()),
        false => Err(Answer::not_found()),
    }
}
