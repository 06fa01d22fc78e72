//! Describes the answers that have the same shape on GitHub, Gitea and Forgejo.

use connect_protocol::forge::PullRequestState;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

/// A user or an app's bot.
#[derive(Deserialize)]
pub(super) struct User {
    pub id: i64,
    pub login: String,
    pub email: Option<String>,
}

/// A label or a team.
#[derive(Deserialize)]
pub(super) struct Named {
    pub name: String,
    /// How GitHub spells a team's name in addresses and mentions.
    pub slug: Option<String>,
}

/// A repository.
#[derive(Deserialize)]
pub(super) struct Listed {
    pub clone_url: String,
    #[serde(default)]
    pub archived: bool,
}

/// An issue, or a pull request as the list of issues has it.
#[derive(Deserialize)]
pub(super) struct Issue {
    pub number: u64,
    pub title: String,
    pub body: Option<String>,
    /// Null once the account is deleted.
    pub user: Option<User>,
    pub state: String,
    pub labels: Option<Vec<Named>>,
    pub updated_at: Timestamp,
    pub pull_request: Option<IgnoredAny>,
}

/// A comment in the conversation of an issue or a pull request.
#[derive(Deserialize)]
pub(super) struct Comment {
    pub id: u64,
    pub user: Option<User>,
    #[serde(default)]
    pub body: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

/// A pull request.
#[derive(Deserialize)]
pub(crate) struct PullRequest {
    pub number: u64,
    pub html_url: String,
    /// GitHub's name for it in GraphQL.
    pub(super) node_id: Option<String>,
    pub(super) title: String,
    pub(super) body: Option<String>,
    state: String,
    merged_at: Option<Timestamp>,
    #[serde(default)]
    pub(super) draft: bool,
    /// Each forge means something else by it.
    pub(super) mergeable: Option<bool>,
    /// Only Gitea tells it.
    pub(super) merge_base: Option<String>,
    pub(super) head: Side,
    pub(super) base: Side,
    pub(super) requested_reviewers: Option<Vec<Option<User>>>,
    #[serde(alias = "requested_reviewers_teams")]
    pub(super) requested_teams: Option<Vec<Option<Named>>>,
}

impl PullRequest {
    /// Returns what has become of it.
    pub(super) fn state(&self) -> PullRequestState {
        if self.state == "open" {
            PullRequestState::Open
        } else if self.merged_at.is_some() {
            PullRequestState::Merged
        } else {
            PullRequestState::Closed
        }
    }

    /// Whether it is neither merged nor closed.
    pub(super) fn is_open(&self) -> bool {
        self.state() == PullRequestState::Open
    }
}

/// The head or the base of a pull request.
#[derive(Deserialize)]
pub(super) struct Side {
    #[serde(rename = "ref")]
    pub branch: String,
    #[serde(default)]
    pub label: String,
    pub sha: String,
    /// Null once a fork is deleted.
    pub repo: Option<RepositoryId>,
}

/// What tells one repository from another.
#[derive(Deserialize, PartialEq)]
pub(super) struct RepositoryId {
    id: u64,
}

/// A commit of a pull request.
#[derive(Deserialize)]
pub(super) struct Commit {
    pub sha: String,
    pub commit: CommitText,
    pub parents: Vec<Parent>,
}

/// What a commit's author wrote.
#[derive(Deserialize)]
pub(super) struct CommitText {
    pub message: String,
}

/// A commit's parent.
#[derive(Deserialize)]
pub(super) struct Parent {
    pub sha: String,
}

/// The latest commit status of one name.
#[derive(Deserialize)]
pub(super) struct Status {
    pub context: String,
    #[serde(alias = "status")]
    pub state: String,
    pub description: Option<String>,
    pub target_url: Option<String>,
}

impl Status {
    /// Whether it is red.
    pub(super) fn has_failed(&self) -> bool {
        matches!(self.state.as_str(), "failure" | "error")
    }
}
