//! Lists the calls of the API, and joins them with the pages into the server's router.

use std::sync::Arc;

use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::{any, get};
use axum::{Json, Router};
use connect_protocol::uploads::PIECE;
use connect_protocol::work::LOG_CHUNK;
use serde_json::Value;

use super::openapi::{Api, ApiBuilder, Limit};
use super::{
    audit, auth, devices, errands, hooks, login, middleware, pairing, people, refusals, runs,
    tokens, watching, work,
};
use crate::app::App;
use crate::error::Error;
use crate::pages;

const SMALL: Limit = Limit::Bytes(16 << 10);
/// Room for a device's profile, which has its policies.
const PROFILE: Limit = Limit::Bytes(256 << 10);
/// Room for 1 MiB of text with its JSON escapes.
const TEXT: Limit = Limit::Bytes(4 << 20);
const RESULT: Limit = Limit::Bytes(work::MAX_REPORT);
/// Room for the comments and reviews of a long conversation.
const READING: Limit = Limit::Bytes(32 << 20);
const PAIRING: Limit = Limit::Anonymous(16 << 10);
const WEBHOOK: Limit = Limit::Anonymous(4 << 20);

/// Returns the router of the public port: the API and the pages.
pub(crate) fn router(app: Arc<App>) -> Router {
    let Api {
        for_people,
        for_machines,
        document,
    } = api();
    let for_people = for_people
        .route("/api/v1/openapi.json", get(async move || Json(document)))
        .route_layer(from_fn_with_state(app.clone(), auth::admit));
    let unknown_call =
        async || Error::NotFound("there is no such call; see openapi.json".to_owned());
    let api = for_machines
        .with_state(app.clone())
        .merge(for_people)
        .route("/api/{*rest}", any(unknown_call))
        .layer(from_fn(middleware::protocol));
    let pages = pages::router(app.clone()).layer(from_fn(middleware::deadline));
    api.merge(pages)
        .layer(from_fn_with_state(app, refusals::record))
}

/// Returns the API's OpenAPI document.
pub(crate) fn document() -> Value {
    api().document
}

/// Builds the API from a table with one call a line: who makes it, its route, the limit on its body, its handler
/// and its summary.
#[rustfmt::skip]
fn api() -> Api {
    ApiBuilder::default()
        .machine("POST /pairing/code", PAIRING, pairing::code, "Ask for a code that an admin can approve (RFC 8628)")
        .machine("POST /pairing/token", PAIRING, pairing::token, "Poll for the token of an approved code (RFC 8628)")
        .machine("POST /pairing/enrol", PAIRING, pairing::enrol, "Trade a pairing token for a device's token")
        .person("POST /pairing/decision", SMALL, pairing::decide, "Approve or refuse a code")
        .person("POST /enrolments", SMALL, pairing::new_enrolment, "Make a pairing token")
        .person("DELETE /enrolments", SMALL, pairing::revoke_enrolments, "End all pairing tokens, but for those of pools")
        .person("POST /tokens", SMALL, tokens::create, "Make a named token")
        .person("GET /tokens", SMALL, tokens::list, "List named tokens")
        .person("DELETE /tokens/{name}", SMALL, tokens::revoke, "Revoke a named token, and end its sessions")
        .person("POST /sign-in-links", SMALL, tokens::sign_in_link, "Make a single-use link to the pages")
        .machine("POST /login/code", PAIRING, login::code, "Ask for a code with which a person can log a terminal in")
        .machine("POST /login/token", PAIRING, login::token, "Poll for the personal token of a confirmed code")
        .person("DELETE /login", SMALL, login::end, "End the calling personal token")
        .person("GET /whoami", SMALL, login::whoami, "Show the caller's name, role and teams")
        .person("GET /people", SMALL, people::list, "List the people who have signed in")
        .person("DELETE /people/{name}", SMALL, people::remove, "Remove a person, and end their sessions and every token that they made")
        .person("POST /people/{name}/restore", SMALL, people::restore, "Let a removed person sign in again")
        .person("POST /people/{name}/link", SMALL, people::link, "Link a forge's user to a person")
        .person("POST /people/{name}/unlink", SMALL, people::unlink, "Unlink a forge's user from a person")
        .person("GET /audit", SMALL, audit::list, "List audit events, oldest first")
        .person("GET /devices", SMALL, devices::list, "List devices")
        .person("GET /devices/left", SMALL, devices::list_left, "List the devices that have left their pools")
        .person("PATCH /devices/{id}", SMALL, devices::change, "Rename, drain, reactivate or revoke a device")
        .machine("GET /device", SMALL, devices::own, "Show the calling device")
        .machine("DELETE /device", SMALL, devices::unpair, "Revoke the calling device")
        .machine("POST /device/stopped", SMALL, devices::stopped, "Say that the calling device has stopped")
        .machine("POST /device/token", SMALL, pairing::rotate, "Get a new token, if the present one is due")
        .machine("POST /device/claim", PROFILE, work::claim, "Wait for work")
        .machine("POST /device/attempts/{id}/decline", SMALL, work::decline, "Hand back an attempt that policy refuses")
        .machine("POST /device/attempts/{id}/lease", SMALL, work::renew, "Renew a lease, and wait for a cancellation")
        .machine("GET /device/attempts/{id}/inbox", SMALL, work::inbox, "Download an attempt's inbox")
        .machine("PUT /device/attempts/{id}/log", Limit::Bytes(LOG_CHUNK), work::log, "Add to the log; returns its length")
        .machine("PUT /device/attempts/{id}/conversation", Limit::Bytes(PIECE), watching::add_to_conversation, "Add to the shared conversation; returns its length")
        .machine("POST /device/attempts/{id}/messages", SMALL, watching::new_messages, "Fetch the messages that have come for an attempt's agent")
        .machine("PUT /device/attempts/{id}/artefacts", Limit::Streamed, work::artefacts, "Upload an attempt's artefacts")
        .machine("PUT /device/attempts/{id}/result", RESULT, work::result, "Report how an attempt ended")
        .machine("PUT /device/attempts/{id}/uploads/{name}", Limit::Bytes(PIECE), work::add_piece, "Add a piece to an upload; returns its length")
        .machine("POST /device/attempts/{id}/uploads/{name}", SMALL, work::complete_upload, "Use an upload as the artefacts or the result, or learn what it lacks")
        .machine("POST /device/errands", PROFILE, errands::claim, "Wait for an errand on a forge")
        .machine("PUT /device/errands/{id}", READING, errands::report, "Report how an errand ended")
        .person("POST /designs", TEXT, runs::save_design, "Check a design and save it as a new version")
        .person("GET /designs", SMALL, runs::designs, "List the versions of all designs")
        .person("GET /designs/{name}/{version}", SMALL, runs::design, "Show one version of a design")
        .person("GET /environments", SMALL, runs::environments, "Show this month's spending")
        .person("POST /runs", TEXT, runs::start, "Start a run")
        .person("GET /runs", SMALL, runs::list, "List runs, newest first")
        .person("GET /runs/{id}", SMALL, runs::show, "Show a run with its attempts")
        .person("GET /runs/{id}/history", SMALL, runs::history, "List a run's events and who caused them")
        .person("POST /runs/{id}/control", TEXT, runs::control, "Answer, approve, reject, pause, resume, stop or restart")
        .person("POST /runs/{id}/messages", TEXT, watching::tell, "Send a message to a run's agent")
        .person("POST /runs/{id}/follow-ups", TEXT, runs::follow_up, "Start a follow-up run on the same branch")
        .person("POST /runs/{id}/release", SMALL, runs::release, "Let the forge's CI run on a run's branch")
        .person("GET /attempts/{id}/log", SMALL, runs::log, "Read up to 1 MiB of a log")
        .person("GET /attempts/{id}/conversation", SMALL, watching::conversation, "Read up to 1 MiB of a shared conversation")
        .person("GET /attempts/{id}/artefacts", SMALL, runs::artefacts, "Download an attempt's artefacts")
        .person("GET /attempts/{id}/receipt", SMALL, runs::receipt, "Show an attempt's receipt")
        .person("GET /attempts/{id}/attestation", SMALL, runs::attestation, "Show an attempt's attestation")
        .person("GET /commits/{commit}/attestations", SMALL, runs::attestations, "List the attestations of a commit, unverified")
        .machine("POST /webhooks", WEBHOOK, hooks::receive, "Receive a webhook from GitHub, Gitea or Forgejo")
        .finish()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_published_document_is_current() {
        let published: serde_json::Value =
            serde_json::from_str(include_str!("../../../docs/openapi.json")).unwrap();
        assert!(
            published == super::document(),
            "run `connect-orchestrator openapi > docs/openapi.json`"
        );
    }
}
