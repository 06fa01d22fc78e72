//! Tells of the repository and its branches.

use serde_json::json;

use crate::github::call::{Answer, Call, Handled};
use crate::github::shapes;
use crate::github::state::State;

pub(in crate::github) fn get(state: &mut State, _: &Call) -> Handled {
    Ok(Answer::ok(shapes::full_repository(state)))
}

pub(in crate::github) fn get_branch(state: &mut State, call: &Call) -> Handled {
    let name = &call.path["branch"];
    let Some(commit) = state.git.commit(&format!("refs/heads/{name}")) else {
        return Err(Answer::refusal(404, "Branch not found"));
    };
    let is_protected = name == "main";
    Ok(Answer::ok(json!({
        "name": name,
        "commit": shapes::commit(state, &commit),
        "protected": is_protected,
        "protection": {"enabled": is_protected},
        "protection_url": format!("{}/protection", call.url),
        "_links": {"self": call.url.as_str(), "html": format!("{}/tree/{name}", state.html_url())},
    })))
}
