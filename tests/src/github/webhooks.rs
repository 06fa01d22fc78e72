//! Sends a signed webhook for each thing that happens. As on GitHub, one that fails is not sent again.

use std::sync::mpsc::{Sender, channel};

use ring::hmac;
use serde_json::{Value, json};

use super::shapes::{self, joined};
use super::state::State;
use super::transcript::Webhook;
use crate::fleet::http::{Http, send};

/// Starts a thread that posts webhooks to `route` in their order. It ends when the sender is dropped.
pub(super) fn deliver_to(http: Http, route: &'static str, secret: &str) -> Sender<Webhook> {
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    let (sender, receiver) = channel::<Webhook>();
    std::thread::spawn(move || {
        for webhook in receiver {
            let body = webhook.payload.to_string();
            let signature = hex::encode(hmac::sign(&key, body.as_bytes()));
            let request = http
                .request(route)
                .header("content-type", "application/json")
                .header("user-agent", "GitHub-Hookshot/0000000")
                .header("x-github-event", webhook.event)
                .header("x-github-delivery", new_guid())
                .header("x-hub-signature-256", format!("sha256={signature}"));
            let (status, answer) = send(request.body(body));
            // This is the delivery log, which a test shows if it fails.
            let action = &webhook.payload["action"];
            eprintln!("webhook {} {action}: {status} {answer}", webhook.event);
        }
    });
    sender
}

/// Sends an event that `sender` has caused. `fields` are those of its kind.
pub(super) fn announce(state: &mut State, event: &'static str, sender: &str, fields: Value) {
    let common = json!({
        "repository": shapes::repository(state),
        "sender": shapes::user(state, sender),
    });
    let payload = joined([common, fields]);
    let webhook = Webhook { event, payload };
    state.transcript.webhooks.push(webhook.clone());
    if let Some(outbox) = &state.outbox
        && state.settings.sends_webhooks
    {
        outbox.send(webhook).unwrap();
    }
}

/// Sends `issues` or `pull_request`, whichever `number` is, with `more` beside the common fields.
pub(super) fn announce_change(
    state: &mut State,
    number: u64,
    sender: &str,
    action: &str,
    more: Value,
) {
    let issue = state.issue(number);
    let (event, subject) = match issue.pull {
        Some(_) => {
            let pull = shapes::pull_request(state, number);
            (
                "pull_request",
                json!({"number": number, "pull_request": pull}),
            )
        }
        None => ("issues", json!({"issue": shapes::issue(state, issue)})),
    };
    let fields = joined([json!({"action": action}), subject, more]);
    announce(state, event, sender, fields);
}

fn new_guid() -> String {
    let random_bytes = |count: usize| hex::encode(&rand::random::<[u8; 6]>()[..count]);
    [4, 2, 2, 2, 6].map(random_bytes).join("-")
}
