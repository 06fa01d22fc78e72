//! Records what the stand-in was asked, and what it said.

use serde::Serialize;
use serde_json::Value;

/// All calls of the API and all webhooks, oldest first.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Transcript {
    /// The calls.
    pub exchanges: Vec<Exchange>,
    /// The webhooks, also those that nobody was there to get.
    pub webhooks: Vec<Webhook>,
}

/// One call of the API, and its answer.
#[derive(Debug, Clone, Serialize)]
pub struct Exchange {
    /// Who called. `None` if the credential was no user's.
    pub user: Option<String>,
    /// The method and the path, as they were sent.
    pub request: String,
    /// The method and the path, as GitHub's description spells them. `None` for a call that the stand-in lacks.
    pub operation: Option<&'static str>,
    /// The parameters in the address.
    pub query: Vec<(String, String)>,
    /// The request's body, or null.
    pub body: Value,
    /// The answer's status.
    pub status: u16,
    /// The answer's body, or null.
    pub answer: Value,
}

/// One webhook.
#[derive(Debug, Clone, Serialize)]
pub struct Webhook {
    /// The value of `X-GitHub-Event`.
    pub event: &'static str,
    /// Its body.
    pub payload: Value,
}
