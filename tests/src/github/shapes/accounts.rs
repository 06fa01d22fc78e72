//! Builds users, Apps and the installation.

use serde_json::{Value, json};

use super::fields::{LONG_AGO, addresses, each, identity, joined, node_id};
use crate::github::access::{APP_ID, APP_SLUG, INSTALLATION_ID};
use crate::github::state::State;

const ORGANISATION: &str = "acme";

/// Returns a user, a bot or the organisation, as other objects hold one.
pub(in crate::github) fn user(state: &State, login: &str) -> Value {
    let kind = match login {
        ORGANISATION => "Organization",
        bot if bot.ends_with("[bot]") => "Bot",
        _ => "User",
    };
    let url = format!("{}/api/v3/users/{login}", state.origin);
    let lists = "avatar followers following gists starred subscriptions organizations repos events received_events";
    let own = json!({
        "login": login,
        "type": kind,
        "html_url": format!("{}/{login}", state.origin),
        "gravatar_id": "",
        "site_admin": false,
    });
    joined([
        identity("U", user_id(login), &url),
        addresses(&url, lists),
        own,
    ])
}

/// Returns a user with their profile.
pub(in crate::github) fn profile(state: &State, login: &str) -> Value {
    joined([
        user(state, login),
        each("name company blog location email hireable bio", Value::Null),
        each("public_repos public_gists followers following", 0),
        each("created_at updated_at", LONG_AGO),
    ])
}

/// Returns a team, as other objects hold one.
pub(in crate::github) fn team(state: &State, slug: &str) -> Value {
    let url = format!("{}/api/v3/teams/1", state.origin);
    joined([
        identity("T", 1, &url),
        addresses(&url, "html members repositories"),
        each("name slug", slug),
        each("description parent", Value::Null),
        json!({"permission": "push", "privacy": "closed", "type": "organization"}),
    ])
}

/// Returns a team with its organisation.
pub(in crate::github) fn full_team(state: &State, slug: &str) -> Value {
    let url = format!("{}/api/v3/orgs/{ORGANISATION}", state.origin);
    let organisation = joined([
        profile(state, ORGANISATION),
        addresses(&url, "hooks issues members public_members"),
        each("has_organization_projects has_repository_projects", false),
        each("description archived_at", Value::Null),
    ]);
    let own = json!({
        "organization": organisation,
        "members_count": state.settings.team.len(),
        "repos_count": 1,
    });
    joined([
        team(state, slug),
        own,
        each("created_at updated_at", LONG_AGO),
    ])
}

/// Returns the App's installation in the organisation.
pub(in crate::github) fn installation(state: &State) -> Value {
    let url = format!(
        "{}/api/v3/app/installations/{INSTALLATION_ID}",
        state.origin
    );
    let own = json!({
        "id": INSTALLATION_ID,
        "app_id": APP_ID,
        "app_slug": APP_SLUG,
        "account": user(state, ORGANISATION),
        "target_id": user_id(ORGANISATION),
        "target_type": "Organization",
        "repository_selection": "selected",
        "permissions": state.settings.app_permissions,
        "events": [],
    });
    joined([
        own,
        addresses(&url, "access_tokens repositories html"),
        each("created_at updated_at", LONG_AGO),
        each("single_file_name suspended_by suspended_at", Value::Null),
    ])
}

/// Returns the App that makes the check runs of GitHub Actions.
pub(super) fn actions_app(state: &State) -> Value {
    let url = format!("{}/apps/github-actions", state.origin);
    let own = json!({
        "id": 1,
        "node_id": node_id("A", 1),
        "slug": "github-actions",
        "name": "GitHub Actions",
        "description": null,
        "owner": user(state, "github"),
        "permissions": {"checks": "write"},
        "events": [],
    });
    joined([
        own,
        each("external_url html_url", url),
        each("created_at updated_at", LONG_AGO),
    ])
}

fn user_id(login: &str) -> u64 {
    login.bytes().map(u64::from).sum()
}
