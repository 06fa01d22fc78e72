//! Tells the App of its installation, and issues the installation's tokens.

use serde_json::json;

use crate::github::access::{INSTALLATION_ID, grants};
use crate::github::call::{Answer, Call, Handled};
use crate::github::shapes;
use crate::github::state::{Permissions, State, now};

pub(in crate::github) fn get_installation(state: &mut State, _: &Call) -> Handled {
    Ok(Answer::ok(shapes::installation(state)))
}

pub(in crate::github) fn list_installations(state: &mut State, call: &Call) -> Handled {
    Ok(call.page(vec![shapes::installation(state)]))
}

pub(in crate::github) fn list_repositories(state: &mut State, call: &Call) -> Handled {
    Ok(call.counted_page("repositories", vec![shapes::repository(state)]))
}

/// Issues a token with the permissions that are asked for, or else with all of the installation's.
pub(in crate::github) fn create_token(state: &mut State, call: &Call) -> Handled {
    if call.number("installation_id")? != INSTALLATION_ID {
        return Err(Answer::not_found());
    }
    let (_, name) = state.settings.name.split_once('/').unwrap();
    if call.texts("repositories").iter().any(|it| it != name) {
        let message = "A repository does not exist, or the installation cannot reach it.";
        return Err(Answer::refusal(422, message));
    }

    let granted = &state.settings.app_permissions;
    let mut permissions: Permissions = match call.body.get("permissions") {
        Some(asked) => serde_json::from_value(asked.clone()).unwrap(),
        None => granted.clone(),
    };
    if !permissions
        .iter()
        .all(|(name, level)| grants(granted, name, level))
    {
        let message = "The permissions requested are not granted to this installation.";
        return Err(Answer::refusal(422, message));
    }
    permissions.insert("metadata".to_owned(), "read".to_owned());

    let token = format!("ghs_{:032x}", rand::random::<u128>());
    let end = now() + state.settings.token_life;
    let issued = json!({"token": token, "expires_at": end, "permissions": permissions});
    state.installation_tokens.insert(token, permissions);
    Ok(Answer::created(issued))
}
