//! Lists the operations that the stand-in has, as GitHub's description spells them.

use std::collections::BTreeMap;

use super::access::Need::{self, App, Installation, Read, User, Write};
use super::api::{accounts, apps, checks, comments, issues, merge, pulls, repository, reviews};
use super::call::{Call, Handled};
use super::state::State;

type Handler = fn(&mut State, &Call) -> Handled;

/// The parameters whose values may have slashes.
const WITH_SLASHES: [&str; 2] = ["branch", "ref"];

/// An operation, what it asks of its caller, and what carries it out.
pub(super) struct Route(pub &'static str, pub Need, pub Handler);

#[rustfmt::skip]
const ROUTES: &[Route] = &[
    Route("GET /app/installations", App, apps::list_installations),
    Route("POST /app/installations/{installation_id}/access_tokens", App, apps::create_token),
    Route("GET /repos/{owner}/{repo}/installation", App, apps::get_installation),
    Route("GET /installation/repositories", Installation, apps::list_repositories),
    Route("GET /user", User, accounts::get_user),
    Route("GET /user/repos", User, accounts::list_repositories),
    Route("GET /orgs/{org}/teams/{team_slug}", Read("members"), accounts::get_team),
    Route("GET /orgs/{org}/teams/{team_slug}/memberships/{username}", Read("members"), accounts::get_membership),
    Route("GET /repos/{owner}/{repo}", Read("metadata"), repository::get),
    Route("GET /repos/{owner}/{repo}/branches/{branch}", Read("contents"), repository::get_branch),
    Route("GET /repos/{owner}/{repo}/issues", Read("issues"), issues::list),
    Route("POST /repos/{owner}/{repo}/issues", Write("issues"), issues::create),
    Route("GET /repos/{owner}/{repo}/issues/{issue_number}", Read("issues"), issues::get),
    Route("PATCH /repos/{owner}/{repo}/issues/{issue_number}", Write("issues"), issues::update),
    Route("POST /repos/{owner}/{repo}/issues/{issue_number}/labels", Write("issues"), issues::add_labels),
    Route("GET /repos/{owner}/{repo}/issues/{issue_number}/events", Read("issues"), issues::list_events),
    Route("GET /repos/{owner}/{repo}/issues/{issue_number}/comments", Read("issues"), comments::list),
    Route("POST /repos/{owner}/{repo}/issues/{issue_number}/comments", Write("issues"), comments::create),
    Route("PATCH /repos/{owner}/{repo}/issues/comments/{comment_id}", Write("issues"), comments::update),
    Route("DELETE /repos/{owner}/{repo}/issues/comments/{comment_id}", Write("issues"), comments::delete),
    Route("GET /repos/{owner}/{repo}/issues/comments/{comment_id}/reactions", Read("issues"), comments::list_reactions),
    Route("POST /repos/{owner}/{repo}/issues/comments/{comment_id}/reactions", Write("issues"), comments::react),
    Route("GET /repos/{owner}/{repo}/pulls", Read("pull_requests"), pulls::list),
    Route("POST /repos/{owner}/{repo}/pulls", Write("pull_requests"), pulls::create),
    Route("GET /repos/{owner}/{repo}/pulls/{pull_number}", Read("pull_requests"), pulls::get),
    Route("PATCH /repos/{owner}/{repo}/pulls/{pull_number}", Write("pull_requests"), pulls::update),
    Route("GET /repos/{owner}/{repo}/pulls/{pull_number}/commits", Read("pull_requests"), pulls::list_commits),
    Route("PUT /repos/{owner}/{repo}/pulls/{pull_number}/merge", Write("contents"), merge::merge),
    Route("POST /repos/{owner}/{repo}/pulls/{pull_number}/requested_reviewers", Write("pull_requests"), reviews::request),
    Route("GET /repos/{owner}/{repo}/pulls/{pull_number}/reviews", Read("pull_requests"), reviews::list),
    Route("POST /repos/{owner}/{repo}/pulls/{pull_number}/reviews", Write("pull_requests"), reviews::create),
    Route("GET /repos/{owner}/{repo}/pulls/{pull_number}/comments", Read("pull_requests"), reviews::list_line_comments),
    Route("GET /repos/{owner}/{repo}/commits/{ref}/status", Read("statuses"), checks::get_statuses),
    Route("POST /repos/{owner}/{repo}/statuses/{sha}", Write("statuses"), checks::create_status),
    Route("GET /repos/{owner}/{repo}/commits/{ref}/check-runs", Read("checks"), checks::list_runs),
    Route("GET /repos/{owner}/{repo}/actions/jobs/{job_id}/logs", Read("actions"), checks::get_log),
];

/// Lists the operations of the REST API that the stand-in has, each as a method and a path.
pub fn operations() -> Vec<&'static str> {
    ROUTES
        .iter()
        .map(|Route(operation, ..)| *operation)
        .collect()
}

/// Returns the route of a method and a path, with the values of the path's parameters.
pub(super) fn find(request: &str) -> Option<(&'static Route, BTreeMap<&'static str, String>)> {
    ROUTES
        .iter()
        .find_map(|route| Some((route, parameters(route.0, request)?)))
}

fn parameters(operation: &'static str, request: &str) -> Option<BTreeMap<&'static str, String>> {
    let expected: Vec<&str> = operation.split('/').collect();
    let given: Vec<&str> = request.split('/').collect();
    let surplus = given.len().checked_sub(expected.len())?;
    let mut given = given.into_iter();

    let mut values = BTreeMap::new();
    for segment in expected {
        let Some(name) = segment.strip_prefix('{') else {
            given.next().filter(|given| *given == segment)?;
            continue;
        };
        let name = name.trim_end_matches('}');
        let more = if WITH_SLASHES.contains(&name) {
            surplus
        } else {
            0
        };
        let parts: Vec<&str> = given.by_ref().take(1 + more).collect();
        let value = percent_encoding::percent_decode_str(&parts.join("/"))
            .decode_utf8_lossy()
            .into_owned();
        values.insert(name, value);
    }
    given.next().is_none().then_some(values)
}
