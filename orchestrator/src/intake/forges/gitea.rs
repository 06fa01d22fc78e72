//! Reads the webhooks of Gitea and Forgejo.

use connect_protocol::forge::Person;
use serde::Deserialize;

use super::event::{Forge, ForgeEvent, Webhook};
use super::payload::{Label, Payload};

/// Gitea and Forgejo.
pub(super) const GITEA: Forge = Forge {
    event_headers: &["x-gitea-event", "x-forgejo-event"],
    signature_headers: &[
        "x-gitea-signature",
        "x-forgejo-signature",
        "x-hub-signature-256",
    ],
    events: &[
        "issues",
        "issue_comment",
        "pull_request",
        "pull_request_approved",
        "pull_request_comment",
        "pull_request_rejected",
        "status",
        "workflow_job",
        "push",
    ],
    parse,
};

/// The starts of a title that make a pull request a draft, in lower case.
const DRAFT_PREFIXES: [&str; 2] = ["wip:", "[wip]"];

/// The parts of a webhook that only Gitea has.
#[derive(Deserialize)]
struct OwnParts {
    changes: Option<Changes>,
    review: Option<Review>,
    workflow_job: Option<Job>,
}

#[derive(Deserialize)]
struct Review {
    content: String,
}

#[derive(Deserialize)]
struct Job {
    id: u64,
    head_sha: String,
    conclusion: Option<String>,
}

#[derive(Default, Deserialize)]
struct Changes {
    added_labels: Option<Vec<Label>>,
    removed_labels: Option<Vec<Label>>,
    title: Option<Earlier>,
}

#[derive(Deserialize)]
struct Earlier {
    from: String,
}

fn parse(event: &str, body: &[u8]) -> serde_json::Result<Webhook> {
    let payload: Payload = serde_json::from_slice(body)?;
    let own: OwnParts = serde_json::from_slice(body)?;
    let changes = own.changes.unwrap_or_default();
    let sender = Person {
        login: payload.sender.login.clone(),
        // A webhook has the address that the user shows to anyone.
        email: payload.sender.email.clone(),
    };
    let event = match (event, payload.action.as_str()) {
        ("issues", "label_updated" | "label_cleared") => payload.labelled(changes.added()),
        ("pull_request", "edited") if changes.end_draft(&payload) => payload.marked_ready(&sender),
        ("pull_request", "synchronized" | "edited") => payload.changed(),
        ("pull_request_rejected", "reviewed") => payload.changed(),
        ("pull_request_approved" | "pull_request_comment", "reviewed") => {
            let text = own.review.map(|review| review.content);
            payload.plain_review(text.as_deref())
        }
        ("workflow_job", "completed") => own.workflow_job.and_then(Job::failure),
        _ => payload.common_event(event, &sender),
    };
    Ok(payload.into_webhook(sender, event))
}

impl Job {
    fn failure(self) -> Option<ForgeEvent> {
        (self.conclusion? == "failure").then_some(ForgeEvent::CheckFailed {
            commit: self.head_sha,
            job: Some(self.id),
        })
    }
}

impl Changes {
    /// Returns the added labels, or `None` if the changes say nothing of labels.
    fn added(&self) -> Option<&[Label]> {
        match (&self.added_labels, &self.removed_labels) {
            (Some(added), _) => Some(added),
            (None, Some(_)) => Some(&[]),
            (None, None) => None,
        }
    }

    /// Whether the pull request's title has lost the prefix of a draft.
    fn end_draft(&self, payload: &Payload) -> bool {
        let (Some(earlier), Some(now)) = (&self.title, &payload.pull_request) else {
            return false;
        };
        is_draft(&earlier.from) && !is_draft(&now.title)
    }
}

fn is_draft(title: &str) -> bool {
    let title = title.to_lowercase();
    DRAFT_PREFIXES.iter().any(|start| title.starts_with(start))
}
