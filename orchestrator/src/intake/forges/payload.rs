//! Parses the parts of a webhook that GitHub has, and that Gitea and Forgejo have taken over.

use connect_policy::RepoUrl;
use connect_protocol::forge::{Act, Activity, COMMAND_PREFIX, Issue, Person, PullRequestState};
use jiff::Timestamp;
use serde::Deserialize;

use super::event::{ForgeEvent, Webhook};

/// The body of a webhook. Which of the optional parts it has depends on its event.
#[derive(Deserialize)]
pub(super) struct Payload {
    repository: Repository,
    pub sender: User,
    #[serde(default)]
    pub action: String,
    issue: Option<IssuePart>,
    pub pull_request: Option<PullRequest>,
    comment: Option<Comment>,
    /// The branch or tag of a push.
    #[serde(rename = "ref")]
    reference: Option<String>,
    /// The commit of a status.
    sha: Option<String>,
    /// The state of a status.
    state: Option<String>,
}

#[derive(Deserialize)]
struct Repository {
    clone_url: RepoUrl,
    html_url: Option<url::Url>,
}

/// A user of the forge.
#[derive(Default, Deserialize)]
pub(super) struct User {
    pub login: String,
    pub id: Option<i64>,
    pub email: Option<String>,
}

/// An issue. Forges also describe a pull request as one when somebody comments on it.
#[derive(Deserialize)]
struct IssuePart {
    number: u32,
    title: String,
    body: Option<String>,
    state: String,
    user: Option<User>,
    labels: Option<Vec<Label>>,
    #[serde(default = "Timestamp::now")]
    updated_at: Timestamp,
}

/// A label of an issue.
#[derive(Deserialize)]
pub(super) struct Label {
    pub name: String,
}

/// A pull request.
#[derive(Deserialize)]
pub(super) struct PullRequest {
    number: u32,
    #[serde(default)]
    pub title: String,
    user: Option<User>,
    merged: Option<bool>,
    #[serde(default = "Timestamp::now")]
    updated_at: Timestamp,
}

#[derive(Deserialize)]
struct Comment {
    id: u64,
    body: Option<String>,
    #[serde(default = "Timestamp::now")]
    created_at: Timestamp,
}

impl Payload {
    /// Returns the host of the repository's page.
    pub(super) fn host(&self) -> Option<&str> {
        let Repository {
            clone_url,
            html_url,
        } = &self.repository;
        html_url.as_ref().unwrap_or(clone_url.url()).host_str()
    }

    /// Returns the webhook that this payload is the body of.
    pub(super) fn into_webhook(self, sender: Person, event: Option<ForgeEvent>) -> Webhook {
        Webhook {
            repository: self.repository.clone_url,
            sender,
            event,
        }
    }

    /// Reads the events that all three forges send in the same form.
    pub(super) fn common_event(&self, event: &str, sender: &Person) -> Option<ForgeEvent> {
        match (event, self.action.as_str()) {
            ("issues", "closed" | "reopened") => self.issue_state(),
            ("issue_comment", "created") => self.commented(sender),
            ("pull_request", "closed" | "reopened") => self.pull_request_state(),
            ("status", _) => self.failed_status(),
            ("push", _) => {
                let branch = self.reference.as_ref()?.strip_prefix("refs/heads/")?;
                let branch = branch.to_owned();
                Some(ForgeEvent::Pushed { branch })
            }
            _ => None,
        }
    }

    /// Returns the event for a change of the issue's labels.
    pub(super) fn labelled(&self, added: Option<&[Label]>) -> Option<ForgeEvent> {
        let part = self.issue.as_ref()?;
        let author = part.user.as_ref().map(|user| user.login.clone());
        let issue = Issue {
            number: part.number.into(),
            title: part.title.clone(),
            body: part.body.clone().unwrap_or_default(),
            author: author.unwrap_or_default(),
            is_open: part.state == "open",
            labels: names(part.labels.as_deref().unwrap_or_default()),
            updated_at: part.updated_at,
        };
        let added = added.map(names);
        Some(ForgeEvent::Labelled { issue, added })
    }

    /// Returns the event that has the pull request read again.
    pub(super) fn changed(&self) -> Option<ForgeEvent> {
        let number = self.pull_request.as_ref()?.number.into();
        Some(ForgeEvent::PullRequestChanged { number })
    }

    /// Returns the event for a review with this text that asks for no changes.
    pub(super) fn plain_review(&self, text: Option<&str>) -> Option<ForgeEvent> {
        let number = self.pull_request.as_ref()?.number.into();
        let has_command = text?.lines().any(|line| line.starts_with(COMMAND_PREFIX));
        has_command.then_some(ForgeEvent::CommandInReview { number })
    }

    /// Returns the event for a draft that has been marked as ready.
    pub(super) fn marked_ready(&self, sender: &Person) -> Option<ForgeEvent> {
        let pull_request = self.pull_request.as_ref()?;
        // Its author is a daemon, which does this at the end of a release. If a team in `allow` has
        // that account, it must not release whatever has been pushed meanwhile.
        if pull_request.user.as_ref()?.login == sender.login {
            return self.changed();
        }
        Some(ForgeEvent::Acted {
            number: pull_request.number.into(),
            activity: Activity {
                by: sender.clone(),
                at: pull_request.updated_at,
                act: Act::MarkedReady,
            },
        })
    }

    fn issue_state(&self) -> Option<ForgeEvent> {
        let issue = self.issue.as_ref()?;
        Some(ForgeEvent::IssueState {
            number: issue.number.into(),
            is_open: self.action == "reopened",
            at: issue.updated_at,
        })
    }

    fn commented(&self, sender: &Person) -> Option<ForgeEvent> {
        let comment = self.comment.as_ref()?;
        let act = Act::Commented {
            comment: comment.id,
            text: comment.body.clone()?,
            is_edited: false,
        };
        Some(ForgeEvent::Acted {
            number: self.issue.as_ref()?.number.into(),
            activity: Activity {
                by: sender.clone(),
                at: comment.created_at,
                act,
            },
        })
    }

    fn pull_request_state(&self) -> Option<ForgeEvent> {
        let pull_request = self.pull_request.as_ref()?;
        let state = if self.action == "reopened" {
            PullRequestState::Open
        } else if pull_request.merged == Some(true) {
            PullRequestState::Merged
        } else {
            PullRequestState::Closed
        };
        let number = pull_request.number.into();
        Some(ForgeEvent::PullRequestState { number, state })
    }

    fn failed_status(&self) -> Option<ForgeEvent> {
        if !matches!(self.state.as_deref()?, "failure" | "error") {
            return None;
        }
        let commit = self.sha.clone()?;
        Some(ForgeEvent::CheckFailed { commit, job: None })
    }
}

fn names(labels: &[Label]) -> Vec<String> {
    labels.iter().map(|label| label.name.clone()).collect()
}
