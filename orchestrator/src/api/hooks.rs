//! Handles the webhooks that forges send.

use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use bytes::Bytes;

use crate::app::AppState;
use crate::error::{Error, Result};
use crate::intake;
use crate::intake::forges::{FORGES, Forge};

/// Passes a webhook to [`intake`], which checks its signature and acts on it.
pub(super) async fn receive(
    headers: WebhookHeaders,
    State(app): AppState,
    body: Bytes,
) -> Result<String> {
    intake::receive(
        &app,
        headers.forge,
        &headers.event,
        &headers.signature,
        &body,
    )
    .await
}

/// The headers of a webhook that has a signature. The signature is not checked yet.
pub(super) struct WebhookHeaders {
    forge: &'static Forge,
    event: String,
    signature: String,
}

impl<S: Sync> FromRequestParts<S> for WebhookHeaders {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        for forge in FORGES {
            let event = first_header(parts, forge.event_headers);
            let signature = first_header(parts, forge.signature_headers);
            if let (Some(event), Some(signature)) = (event, signature) {
                return Ok(Self {
                    forge,
                    event: event.to_owned(),
                    signature: signature.to_owned(),
                });
            }
        }
        Err(Error::Unauthenticated(
            "the webhook is not signed; give it a secret",
        ))
    }
}

/// Returns the first of these headers that is present and is text.
fn first_header<'a>(parts: &'a Parts, names: &[&str]) -> Option<&'a str> {
    names
        .iter()
        .find_map(|name| parts.headers.get(*name)?.to_str().ok())
}
