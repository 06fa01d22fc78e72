//! Reads the webhooks of GitHub and GitHub Enterprise.

use connect_protocol::forge::Person;
use serde::Deserialize;

use super::event::{Forge, ForgeEvent, Webhook};
use super::payload::{Label, Payload};

/// GitHub.
pub(super) const GITHUB: Forge = Forge {
    event_headers: &["x-github-event"],
    signature_headers: &["x-hub-signature-256"],
    events: &[
        "issues",
        "issue_comment",
        "pull_request",
        "pull_request_review",
        "check_run",
        "status",
        "push",
    ],
    parse,
};

/// The parts of a webhook that only GitHub has.
#[derive(Deserialize)]
struct OwnParts {
    label: Option<Label>,
    review: Option<Review>,
    check_run: Option<CheckRun>,
}

#[derive(Deserialize)]
struct Review {
    state: String,
    body: Option<String>,
}

#[derive(Deserialize)]
struct CheckRun {
    head_sha: String,
    conclusion: Option<String>,
}

fn parse(event: &str, body: &[u8]) -> serde_json::Result<Webhook> {
    let payload: Payload = serde_json::from_slice(body)?;
    let own: OwnParts = serde_json::from_slice(body)?;
    let sender = sender(&payload);
    let event = match (event, payload.action.as_str()) {
        // An issue that is opened with labels gets one of these too.
        ("issues", "labeled") => payload.labelled(Some(own.label.as_slice())),
        ("pull_request", "ready_for_review") => payload.marked_ready(&sender),
        ("pull_request", "synchronize" | "edited") => payload.changed(),
        ("pull_request_review", "submitted") if own.asks_for_changes() => payload.changed(),
        ("pull_request_review", "submitted") => {
            let text = own.review.and_then(|review| review.body);
            payload.plain_review(text.as_deref())
        }
        ("check_run", "completed") => own.check_run.and_then(CheckRun::failure),
        _ => payload.common_event(event, &sender),
    };
    Ok(payload.into_webhook(sender, event))
}

/// Returns the sender, with the address that GitHub gives each user for commits.
fn sender(payload: &Payload) -> Person {
    let login = payload.sender.login.clone();
    let email = match (payload.sender.id, payload.host()) {
        (Some(id), Some(host)) => Some(format!("{id}+{login}@users.noreply.{host}")),
        _ => None,
    };
    Person { login, email }
}

impl OwnParts {
    fn asks_for_changes(&self) -> bool {
        let review = self.review.as_ref();
        review.is_some_and(|review| review.state.eq_ignore_ascii_case("changes_requested"))
    }
}

impl CheckRun {
    fn failure(self) -> Option<ForgeEvent> {
        let has_failed = matches!(self.conclusion.as_deref()?, "failure" | "timed_out");
        let commit = self.head_sha;
        has_failed.then_some(ForgeEvent::CheckFailed { commit, job: None })
    }
}
