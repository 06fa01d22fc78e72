//! Sends signed webhooks as a forge does, and finds the runs that they start.

use std::time::{Duration, Instant};

use connect_tests::fleet::http::send;
use connect_tests::fleet::{Orchestrator, text};
use connect_tests::{eventually, wait_until};
use jiff::Timestamp;
use ring::hmac;
use serde_json::{Value, json};

/// Returns an `[[intake]]` table by which `alice` may start `design` with the label `agent`.
pub(super) fn rule(repository: &str, design: &str) -> String {
    format!(
        "[[intake]]\nrepository = {repository:?}\nlabel = 'agent'\ndesign = {design:?}\n\
         secret_file = 'secret'\nallow = ['Alice']\n"
    )
}

/// Sends a webhook as GitHub does, and returns the status and the line for the delivery log.
pub(super) fn hook(
    orchestrator: &Orchestrator,
    event: &str,
    payload: &Value,
    secret: &str,
) -> (u16, String) {
    let body = payload.to_string();
    let signature = hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()),
        body.as_bytes(),
    );
    let request = orchestrator
        .http
        .request("POST /api/v1/webhooks")
        .body(body)
        .header("x-github-event", event);
    let request = request.header("x-github-delivery", rand::random::<u64>());
    let (status, answer) = send(request.header(
        "x-hub-signature-256",
        format!("sha256={}", hex::encode(signature)),
    ));
    (
        status,
        text(answer.get("error_description").unwrap_or(&answer)).to_owned(),
    )
}

/// Sends a webhook that must start a run, and returns its id.
#[track_caller]
pub(super) fn started(orchestrator: &Orchestrator, event: &str, payload: &Value) -> String {
    let (_, line) = hook(orchestrator, event, payload, Orchestrator::SECRET);
    line.strip_prefix("started run ")
        .unwrap_or_else(|| panic!("{line}"))
        .to_owned()
}

/// Returns GitHub's `issues` event for the label `agent`.
pub(super) fn labelled(repository: &str, title: &str) -> Value {
    json!({
        "action": "labeled",
        "label": {"name": "Agent"},
        "issue": {"number": 7, "title": title, "body": null, "state": "open", "labels": [{"name": "Agent"}]},
        "repository": {"clone_url": repository},
        "sender": {"login": "alice"},
    })
}

/// Lists the ids of all runs, oldest first.
pub(super) fn runs_of(orchestrator: &Orchestrator) -> Vec<String> {
    let mut listed = orchestrator.json(&["run", "list"]);
    let runs = listed.as_array_mut().unwrap();
    runs.sort_by_key(|run| text(&run["created_at"]).parse::<Timestamp>().unwrap());
    runs.iter().map(|run| text(&run["id"]).to_owned()).collect()
}

/// Waits until there is exactly one run more than `earlier`, and returns its id.
#[track_caller]
pub(super) fn run_after(orchestrator: &Orchestrator, earlier: usize) -> String {
    let more = || Some(runs_of(orchestrator)).filter(|runs| runs.len() > earlier);
    let mut runs = eventually("a run to start", more);
    assert_eq!(runs.len(), earlier + 1, "{runs:?}");
    runs.pop().unwrap()
}

/// Waits until a forge's clock shows that what is done now comes after `moment`.
///
/// Forges count in whole seconds, and an answer that may be older than its question is refused.
pub(super) fn wait_until_clearly_after(moment: Instant) {
    wait_until("a later second", || {
        moment.elapsed() > Duration::from_secs(4)
    });
}
