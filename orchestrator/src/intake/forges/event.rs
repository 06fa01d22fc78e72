//! Defines what a forge's module offers, and the events that it makes of webhooks.

use connect_policy::RepoUrl;
use connect_protocol::forge::{Activity, Issue, Person, PullRequestState};
use jiff::Timestamp;

/// How one forge's webhooks are read.
pub struct Forge {
    /// The headers that name the event. One of them marks a webhook as this forge's.
    pub event_headers: &'static [&'static str],
    /// The headers that may have the HMAC-SHA256 of the body, in hexadecimal.
    pub signature_headers: &'static [&'static str],
    /// The events that can matter.
    pub events: &'static [&'static str],
    /// Parses the body of one of those events.
    pub parse: fn(event: &str, body: &[u8]) -> serde_json::Result<Webhook>,
}

/// A webhook that has been parsed.
pub struct Webhook {
    pub repository: RepoUrl,
    pub sender: Person,
    /// `None` if nothing follows from it.
    pub event: Option<ForgeEvent>,
}

/// Something that happened on a forge.
pub enum ForgeEvent {
    /// The labels of an issue changed.
    Labelled {
        issue: Issue,
        /// The new labels; `None` if the forge does not say which are new.
        added: Option<Vec<String>>,
    },
    /// An issue was closed or reopened.
    IssueState {
        number: u64,
        is_open: bool,
        at: Timestamp,
    },
    /// A person commented on an issue or a pull request, or marked a draft as ready.
    Acted { number: u64, activity: Activity },
    /// A pull request was merged, closed or reopened.
    PullRequestState {
        number: u64,
        state: PullRequestState,
    },
    /// A pull request has a new commit, a new title or a review that asks for changes.
    PullRequestChanged { number: u64 },
    /// A review that starts nothing has `/connect` in its text.
    CommandInReview { number: u64 },
    /// A check has failed on this commit.
    CheckFailed {
        commit: String,
        /// The id of its job, where a device could not find that out.
        job: Option<u64>,
    },
    /// A branch has moved.
    Pushed { branch: String },
}
