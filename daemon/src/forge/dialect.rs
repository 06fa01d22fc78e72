//! Defines the interface to all that differs between forges.

use async_trait::async_trait;
use connect_policy::BranchName;
use connect_protocol::forge::{Activity, Person};
use jiff::Timestamp;
use url::Url;

use super::api::address::FullName;
use super::api::session::Session;
use super::error::ForgeError;
use super::wire::{Commit, Listed, PullRequest, Status, User};

/// What one kind of forge does in its own way.
#[async_trait]
pub(super) trait Dialect: Send + Sync {
    // Access.

    /// Returns the usual address of the API of a forge at `origin`.
    fn usual_api(&self, origin: &str) -> String;

    /// Returns the parameter and the value that ask for the longest pages.
    fn page_size(&self) -> (&'static str, &'static str);

    /// Lists the repositories that a token reaches. It may leave out those that `owner` does not own.
    async fn repositories(
        &self,
        session: &Session,
        owner: Option<&str>,
    ) -> Result<Vec<Listed>, ForgeError>;

    /// Returns the `OWNER/NAME` of the repository whose old address redirects to `location`.
    async fn new_name(&self, session: &Session, location: &Url) -> Option<String>;

    // People.

    /// Returns the login of the token's account, for work on the issue or pull request `number`.
    async fn own_login(&self, api: &RepoApi, number: u64) -> Result<String, ForgeError>;

    /// Describes the author of a comment or an event.
    fn person(&self, api: &RepoApi, user: User) -> Person;

    /// Whether a user is in a team.
    async fn is_in_team(
        &self,
        session: &Session,
        team: Team<'_>,
        login: &str,
    ) -> Result<bool, ForgeError>;

    /// Lists what people have done on an issue or a pull request, apart from comments. It may leave out
    /// what they did before `since`.
    async fn events(
        &self,
        api: &RepoApi,
        subject: Subject,
        since: Timestamp,
    ) -> Result<Vec<Activity>, ForgeError>;

    // Pull requests.

    /// Returns a branch's last commit, or `None` if there is no such branch.
    async fn tip(&self, api: &RepoApi, branch: &str) -> Result<Option<Commit>, ForgeError>;

    /// Returns the name of the branch that a pull request is from, also after that has been deleted.
    fn head_branch<'a>(&self, pull_request: &'a PullRequest) -> &'a str;

    /// Lists pull requests among which are the open ones from `branch`, and an ended one into `base`.
    async fn pull_requests(
        &self,
        api: &RepoApi,
        branch: &BranchName,
        base: &BranchName,
    ) -> Result<Vec<PullRequest>, ForgeError>;

    /// Opens a pull request as a draft. `fields` are those of an ordinary one.
    async fn open_draft(
        &self,
        api: &RepoApi,
        fields: serde_json::Value,
    ) -> Result<PullRequest, ForgeError>;

    /// Whether a pull request is a draft.
    fn is_draft(&self, pull_request: &PullRequest) -> bool;

    /// Makes a pull request a draft, or ready.
    async fn set_draft(
        &self,
        api: &RepoApi,
        pull_request: &PullRequest,
        is_draft: bool,
    ) -> Result<(), ForgeError>;

    /// Lists a pull request's commits, in any order.
    async fn commits(&self, api: &RepoApi, number: u64) -> Result<Commits, ForgeError>;

    /// Returns what the forge says of an open pull request's conflicts.
    fn conflicts(&self, pull_request: &PullRequest) -> Conflicts;

    // Checks.

    /// Lists the checks that have failed on a commit, given its `statuses` that have.
    async fn failures(
        &self,
        api: &RepoApi,
        commit: &str,
        statuses: Vec<Status>,
    ) -> Result<Vec<Failure>, ForgeError>;

    /// Returns the end of the log that [`Failure::log`] names.
    async fn log(
        &self,
        api: &RepoApi,
        checked: Checked<'_>,
        log: &str,
    ) -> Result<String, ForgeError>;
}

/// A session, and the one repository that it is for.
pub(super) struct RepoApi {
    pub session: Session,
    pub full_name: FullName,
    /// The host in the repository's own address.
    pub host: String,
    /// The account's login, if logging in has told it.
    pub login: Option<String>,
}

impl RepoApi {
    /// Returns the API's path for something in this repository.
    pub(super) fn path(&self, rest: &str) -> String {
        format!("repos/{}/{rest}", self.full_name)
    }
}

/// A team of an organisation.
#[derive(Clone, Copy)]
pub(super) struct Team<'a> {
    pub organisation: &'a str,
    pub name: &'a str,
}

impl Team<'_> {
    /// Returns the error for a team whose members the account cannot see.
    pub(super) fn hidden(self, why: String, fix: &'static str) -> ForgeError {
        let team = format!("{}/{}", self.organisation, self.name);
        ForgeError::HiddenTeam { team, why, fix }
    }
}

/// An issue or a pull request. The two share their numbers.
#[derive(Clone, Copy)]
pub(super) struct Subject {
    pub number: u64,
    pub is_pull_request: bool,
}

/// The commits of a pull request.
pub(super) struct Commits {
    pub listed: Vec<Commit>,
    /// Whether the forge may have left out the newest.
    pub is_cut_short: bool,
}

/// What a forge says of a pull request's conflicts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Conflicts {
    None,
    Some,
    /// It is finding out, and will say.
    Pending,
    /// It cannot be merged now, and the forge does not say whether conflicts are the reason.
    Possible,
}

/// A commit whose checks are read.
#[derive(Clone, Copy)]
pub(super) struct Checked<'a> {
    pub commit: &'a str,
    /// The ids of jobs that are said to have failed on it.
    pub failed_jobs: &'a [u64],
}

/// A check that has failed.
pub(super) struct Failure {
    pub name: String,
    /// The same for this check on a pull request and on its base.
    pub key: String,
    /// What the check says of itself.
    pub summary: String,
    /// The dialect's own name for the check's log, if the forge has one.
    pub log: Option<String>,
}
