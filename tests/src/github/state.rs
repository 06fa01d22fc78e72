//! Holds all that the stand-in stores.

use std::collections::BTreeMap;
use std::sync::mpsc::Sender;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::git::Git;
use super::transcript::{Transcript, Webhook};

/// The repository's id, which a rename keeps.
pub(super) const REPOSITORY_ID: u64 = 1;
/// The name that the repository has at first.
pub(super) const FIRST_NAME: &str = "acme/app";

/// Permissions by their names, such as `issues`. Each is `read` or `write`.
pub(super) type Permissions = BTreeMap<String, String>;

/// What a test may change of the stand-in's behaviour.
pub struct Settings {
    /// The repository's name. Calls for its first name are redirected, once that has changed.
    pub name: String,
    /// What the App's installation may do.
    pub app_permissions: BTreeMap<String, String>,
    /// The members of the organisation's one team, `core`.
    pub team: Vec<String>,
    /// The checks and statuses that must have passed before a merge.
    pub required_checks: Vec<String>,
    /// Whether the repository's plan allows drafts.
    pub has_drafts: bool,
    /// Whether webhooks are sent. One that is not is lost.
    pub sends_webhooks: bool,
    /// The App's calls are refused until this ends.
    pub rate_limit: Option<RateLimit>,
    /// The next call of this operation is carried out, and answered with 502 all the same.
    pub loses_answer_to: Option<&'static str>,
    /// How long a new token of the installation is said to last.
    pub token_life: SignedDuration,
}

/// A rate limit, with the time at which it ends.
#[derive(Debug, Clone, Copy)]
pub enum RateLimit {
    /// The hourly limit: 403, with `x-ratelimit-reset`.
    Primary(Timestamp),
    /// The limit on bursts: 429, with `retry-after`.
    Secondary(Timestamp),
}

pub(super) struct State {
    pub settings: Settings,
    /// The server's address, with no slash at its end.
    pub origin: String,
    pub git: Git,
    /// The last commit of each branch, as of the last push that has been announced.
    pub branches: BTreeMap<String, String>,
    /// Issues and pull requests, which share their numbers.
    pub issues: Vec<Issue>,
    pub comments: Vec<Comment>,
    pub statuses: Vec<Status>,
    pub jobs: Vec<Job>,
    pub installation_tokens: BTreeMap<String, Permissions>,
    /// The App's public key, in DER.
    pub app_key: Vec<u8>,
    pub outbox: Option<Sender<Webhook>>,
    pub transcript: Transcript,
    last_id: u64,
}

pub(super) struct Issue {
    pub number: u64,
    pub title: String,
    pub body: Option<String>,
    pub author: String,
    pub labels: Vec<String>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub closed_at: Option<Timestamp>,
    pub events: Vec<Value>,
    pub pull: Option<Pull>,
}

/// What a pull request has beyond an issue.
#[derive(Default)]
pub(super) struct Pull {
    pub branch: String,
    pub head: String,
    pub is_from_fork: bool,
    pub base_branch: String,
    /// The base's last commit. It stays as it is once the pull request is closed.
    pub base: String,
    pub is_draft: bool,
    /// `None` until it has been read once since the head or the base moved.
    pub is_mergeable: Option<bool>,
    pub merge_commit: Option<String>,
    pub reviewers: Vec<String>,
    pub teams: Vec<String>,
    pub reviews: Vec<Value>,
    pub line_comments: Vec<Value>,
}

pub(super) struct Comment {
    pub id: u64,
    pub issue: u64,
    pub author: String,
    pub body: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub reactions: Vec<Value>,
}

/// A commit status.
pub(super) struct Status {
    pub id: u64,
    pub commit: String,
    pub context: String,
    pub state: String,
    pub description: Option<String>,
    pub creator: String,
    pub target_url: Option<String>,
    pub created_at: Timestamp,
}

/// A job of GitHub Actions, which is also a check run with the same id.
pub(super) struct Job {
    pub id: u64,
    pub commit: String,
    pub started_at: Timestamp,
    pub ending: Option<Ending>,
}

pub(super) struct Ending {
    pub at: Timestamp,
    pub has_passed: bool,
    pub log: String,
}

impl Default for Settings {
    fn default() -> Self {
        let permissions = [
            ("metadata", "read"),
            ("contents", "write"),
            ("issues", "write"),
            ("pull_requests", "write"),
            ("statuses", "write"),
            ("checks", "read"),
            ("actions", "read"),
            ("members", "read"),
        ];
        let owned = permissions.map(|(name, level)| (name.to_owned(), level.to_owned()));
        Self {
            name: FIRST_NAME.to_owned(),
            app_permissions: owned.into(),
            team: Vec::new(),
            required_checks: Vec::new(),
            has_drafts: true,
            sends_webhooks: true,
            rate_limit: None,
            loses_answer_to: None,
            token_life: SignedDuration::from_hours(1),
        }
    }
}

impl State {
    pub(super) fn new(git: Git, app_key: Vec<u8>) -> Self {
        Self {
            settings: Settings::default(),
            origin: String::new(),
            branches: git.branches(),
            git,
            issues: Vec::new(),
            comments: Vec::new(),
            statuses: Vec::new(),
            jobs: Vec::new(),
            installation_tokens: BTreeMap::new(),
            app_key,
            outbox: None,
            transcript: Transcript::default(),
            // GitHub's ids no longer fit in 32 bits.
            last_id: 5_000_000_000,
        }
    }

    pub(super) fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// Returns the address of the repository in the API.
    pub(super) fn api_url(&self) -> String {
        format!("{}/api/v3/repos/{}", self.origin, self.settings.name)
    }

    /// Returns the address of the repository's page.
    pub(super) fn html_url(&self) -> String {
        format!("{}/{}", self.origin, self.settings.name)
    }

    /// Adds an open issue, and returns its number.
    pub(super) fn add_issue(&mut self, author: &str, title: &str, body: Option<&str>) -> u64 {
        let number = self.issues.last().map_or(1, |last| last.number + 1);
        self.issues.push(Issue {
            number,
            title: title.to_owned(),
            body: body.map(str::to_owned),
            author: author.to_owned(),
            labels: Vec::new(),
            created_at: now(),
            updated_at: now(),
            closed_at: None,
            events: Vec::new(),
            pull: None,
        });
        number
    }

    pub(super) fn find_issue(&self, number: u64) -> Option<&Issue> {
        self.issues.iter().find(|issue| issue.number == number)
    }

    /// Returns an issue that exists.
    pub(super) fn issue(&self, number: u64) -> &Issue {
        self.find_issue(number).unwrap()
    }

    /// Returns an issue that exists, and notes that it has changed.
    pub(super) fn change_issue(&mut self, number: u64) -> &mut Issue {
        let mut issues = self.issues.iter_mut();
        let issue = issues.find(|issue| issue.number == number).unwrap();
        issue.updated_at = now();
        issue
    }

    /// Returns a pull request that exists.
    pub(super) fn pull(&self, number: u64) -> &Pull {
        self.issue(number).pull.as_ref().unwrap()
    }

    /// Returns a pull request that exists, and notes that it has changed.
    pub(super) fn change_pull(&mut self, number: u64) -> &mut Pull {
        self.change_issue(number).pull.as_mut().unwrap()
    }
}

/// Returns the time in whole seconds, which is all that GitHub keeps.
pub(super) fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap()
}
