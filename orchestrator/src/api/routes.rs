//! Lists the calls of the API, and joins them with the pages into the server's router.

use std::sync::Arc;

use axum::middleware::from_fn;
use axum::routing::{any, get};
use axum::{Json, Router};
use connect_protocol::uploads::PIECE;
use connect_protocol::work::LOG_CHUNK;
use serde_json::Value;

use super::auth::Viewer;
use super::openapi::{Api, ApiBuilder, Limit};
use super::{devices, errands, hooks, middleware, pairing, runs, tokens, watching, work};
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
    let Api { router, document } = api();
    let show_document = async move |_: Viewer| Json(document);
    let unknown_call =
        async || Error::NotFound("there is no such call; see openapi.json".to_owned());
    let api = router
        .route("/api/v1/openapi.json", get(show_document))
        .route("/api/{*rest}", any(unknown_call))
        .layer(from_fn(middleware::protocol));
    let pages = pages::router(&app).layer(from_fn(middleware::deadline));
    api.merge(pages).with_state(app)
}

/// Returns the API's OpenAPI document.
pub(crate) fn document() -> Value {
    api().document
}

/// Builds the API from a table with one call a line: its route, the limit on its body, its handler
/// and its summary.
#[rustfmt::skip]
fn api() -> Api {
    ApiBuilder::default()
        .route("POST /pairing/code", PAIRING, pairing::code, "Ask for a code that an admin can approve (RFC 8628)")
        .route("POST /pairing/token", PAIRING, pairing::token, "Poll for the token of an approved code (RFC 8628)")
        .route("POST /pairing/enrol", PAIRING, pairing::enrol, "Trade a single-use token for a device's token")
        .route("POST /pairing/decision", SMALL, pairing::decide, "Approve or refuse a code")
        .route("POST /enrolments", SMALL, pairing::new_enrolment, "Make a single-use pairing token")
        .route("POST /tokens", SMALL, tokens::create, "Make a named token")
        .route("GET /tokens", SMALL, tokens::list, "List named tokens")
        .route("DELETE /tokens/{name}", SMALL, tokens::revoke, "Revoke a named token, and end its sessions")
        .route("POST /sign-in-links", SMALL, tokens::sign_in_link, "Make a single-use link to the pages")
        .route("GET /devices", SMALL, devices::list, "List devices")
        .route("PATCH /devices/{id}", SMALL, devices::change, "Rename, drain, reactivate or revoke a device")
        .route("GET /device", SMALL, devices::own, "Show the calling device")
        .route("DELETE /device", SMALL, devices::unpair, "Revoke the calling device")
        .route("POST /device/token", SMALL, pairing::rotate, "Get a new token, if the present one is due")
        .route("POST /device/claim", PROFILE, work::claim, "Wait for work")
        .route("POST /device/attempts/{id}/decline", SMALL, work::decline, "Hand back an attempt that policy refuses")
        .route("POST /device/attempts/{id}/lease", SMALL, work::renew, "Renew a lease, and wait for a cancellation")
        .route("GET /device/attempts/{id}/inbox", SMALL, work::inbox, "Download an attempt's inbox")
        .route("PUT /device/attempts/{id}/log", Limit::Bytes(LOG_CHUNK), work::log, "Add to the log; returns its length")
        .route("PUT /device/attempts/{id}/conversation", Limit::Bytes(PIECE), watching::add_to_conversation, "Add to the shared conversation; returns its length")
        .route("POST /device/attempts/{id}/messages", SMALL, watching::new_messages, "Fetch the messages that have come for an attempt's agent")
        .route("PUT /device/attempts/{id}/artefacts", Limit::Streamed, work::artefacts, "Upload an attempt's artefacts")
        .route("PUT /device/attempts/{id}/result", RESULT, work::result, "Report how an attempt ended")
        .route("PUT /device/attempts/{id}/uploads/{name}", Limit::Bytes(PIECE), work::add_piece, "Add a piece to an upload; returns its length")
        .route("POST /device/attempts/{id}/uploads/{name}", SMALL, work::complete_upload, "Use an upload as the artefacts or the result, or learn what it lacks")
        .route("POST /device/errands", PROFILE, errands::claim, "Wait for an errand on a forge")
        .route("PUT /device/errands/{id}", READING, errands::report, "Report how an errand ended")
        .route("POST /designs", TEXT, runs::save_design, "Check a design and save it as a new version")
        .route("GET /designs", SMALL, runs::designs, "List the versions of all designs")
        .route("GET /designs/{name}/{version}", SMALL, runs::design, "Show one version of a design")
        .route("GET /environments", SMALL, runs::environments, "Show this month's spending")
        .route("POST /runs", TEXT, runs::start, "Start a run")
        .route("GET /runs", SMALL, runs::list, "List runs, newest first")
        .route("GET /runs/{id}", SMALL, runs::show, "Show a run with its attempts")
        .route("GET /runs/{id}/history", SMALL, runs::history, "List a run's events and who caused them")
        .route("POST /runs/{id}/control", TEXT, runs::control, "Answer, approve, reject, pause, resume, stop or restart")
        .route("POST /runs/{id}/messages", TEXT, watching::tell, "Send a message to a run's agent")
        .route("POST /runs/{id}/follow-ups", TEXT, runs::follow_up, "Start a follow-up run on the same branch")
        .route("POST /runs/{id}/release", SMALL, runs::release, "Let the forge's CI run on a run's branch")
        .route("GET /attempts/{id}/log", SMALL, runs::log, "Read up to 1 MiB of a log")
        .route("GET /attempts/{id}/conversation", SMALL, watching::conversation, "Read up to 1 MiB of a shared conversation")
        .route("GET /attempts/{id}/artefacts", SMALL, runs::artefacts, "Download an attempt's artefacts")
        .route("GET /attempts/{id}/receipt", SMALL, runs::receipt, "Show an attempt's receipt")
        .route("POST /webhooks", WEBHOOK, hooks::receive, "Receive a webhook from GitHub, Gitea or Forgejo")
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
