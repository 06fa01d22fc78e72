//! `/connect`, where an admin approves a machine, and the page that links to a run lead to.
//!
//! The approving form carries the admin's token itself. There is no cookie for another site to ride on.

use std::sync::Arc;

use askama::Template;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Form, Router, middleware};
use connect_policy::Id;
use serde::Deserialize;

use super::auth::Admin;
use super::{Peer, Shared, problem};
use crate::app::App;
use crate::error::Result;
use crate::store::Applying;

const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'";

pub fn router() -> Router<Arc<App>> {
    Router::new()
        .route("/connect", get(async || render(Ok(Step::Code))).post(submit))
        .route("/runs/{id}", get(async |Path(id): Path<Id>| render(Ok(Step::Run(id)))))
        .layer((DefaultBodyLimit::max(4096), middleware::from_fn(problem::deadline)))
}

#[derive(Template)]
#[template(path = "page.html")]
struct Page {
    step: Step,
    mistake: Option<String>,
}

enum Step {
    Code,
    Decide(String, Applying),
    Approved,
    Refused,
    Run(Id),
}

#[derive(Deserialize)]
struct Submission {
    code: String,
    #[serde(default)]
    token: String,
    decision: Option<String>,
}

async fn submit(
    State(app): Shared,
    Extension(peer): Extension<Peer>,
    Form(form): Form<Submission>,
) -> Response {
    let step = async {
        app.store.throttle(peer.0).await?;
        let Some(decision) = &form.decision else {
            return Ok(Step::Decide(
                crate::token::user_code(&form.code),
                app.store.applying(&form.code).await?,
            ));
        };
        let (admin, approve) = (Admin::check(&app, &form.token).await?, decision == "approve");
        app.store.decide_pairing(&form.code, approve, &admin.name).await?;
        Ok(if approve { Step::Approved } else { Step::Refused })
    };
    render(step.await)
}

fn render(step: Result<Step>) -> Response {
    let (status, page) = match step.map_err(|error| error.on_the_wire()) {
        Ok(step) => (StatusCode::OK, Page { step, mistake: None }),
        Err((status, _, why)) => (status, Page { step: Step::Code, mistake: Some(why) }),
    };
    let headers = [(CONTENT_SECURITY_POLICY, POLICY), (CACHE_CONTROL, "no-store")];
    (status, headers, Html(page.to_string())).into_response()
}
