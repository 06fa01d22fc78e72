//! Describes *errands*: what a device does on a forge for the orchestrator, which has no credential.
//!
//! An errand needs no sandbox and takes no slot. Each is safe to do twice. A device does one only
//! for a repository that its policy lists, and writes only to branches under its `branch_prefix`
//! and to comments of its own.

use connect_policy::{BranchName, Id, RepoPattern, RepoUrl, Reviewer, Span};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::forge::{ChangedIssue, IssueReading, PullRequestReading};
use crate::status::RunStatus;
use crate::work::Profile;

/// How long a device has for an errand. It then falls due again, so the device gives up sooner.
pub const ERRAND_SECONDS: u64 = 180;

/// A device's request for an errand.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ErrandClaim {
    /// The errands that the device is doing now. Any other that it has been given falls due again.
    pub doing: Vec<Id>,
    pub profile: Profile,
}

/// The answer to a request for an errand.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ErrandOffer {
    /// Null if none came up in time; ask again.
    pub errand: Option<Errand>,
}

/// One errand.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Errand {
    pub id: Id,
    pub task: ErrandTask,
}

/// What an errand asks for.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ErrandTask {
    /// Lists the repositories that match, and that the credential reaches and the policy lists.
    FindRepositories { pattern: RepoPattern },
    /// Lists the issues and pull requests, open or closed, that have changed since a time.
    ListChanged {
        repository: RepoUrl,
        #[schemars(with = "String")]
        since: Timestamp,
    },
    /// Reads an issue, and what people have done there since a time.
    ReadIssue {
        repository: RepoUrl,
        number: u64,
        #[schemars(with = "String")]
        since: Timestamp,
    },
    /// Reads a run's pull request, and marks an open one to match its branch.
    ReadPullRequest(ReadPullRequest),
    /// Finds which of these teams a user belongs to.
    FindTeams {
        repository: RepoUrl,
        login: String,
        /// Each is `ORGANISATION/TEAM`.
        teams: Vec<Reviewer>,
    },
    /// Posts the status comment of an issue or a pull request, or rewrites the one that is there.
    PostStatus {
        repository: RepoUrl,
        number: u64,
        status: Box<RunStatus>,
    },
    /// Posts a comment, unless the device's account has posted one with this key there.
    PostReply {
        repository: RepoUrl,
        number: u64,
        key: Id,
        /// One paragraph of plain text, in which `code` may stand between backticks.
        text: String,
    },
    /// Puts a thumbs-up on a comment whose command has been carried out.
    Acknowledge { repository: RepoUrl, comment: u64 },
    /// Lets the forge's CI run on a branch, and makes its draft ready.
    Release(Release),
}

/// Asks for the state of a run's pull request.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReadPullRequest {
    pub repository: RepoUrl,
    pub number: u64,
    /// The run's branch. A pull request from any other is refused.
    pub branch: BranchName,
    /// What people did before this is left out.
    #[schemars(with = "String")]
    pub since: Timestamp,
    /// Failed checks are read only if the branch's tip is this commit.
    pub checks_of: Option<String>,
    /// The ids of the jobs that webhooks have reported as failed there. Gitea serves a job's log by
    /// its id, and lists the ids only for a repository's owners.
    #[serde(default)]
    pub failed_jobs: Vec<u64>,
}

/// Asks for a release of CI.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Release {
    pub repository: RepoUrl,
    pub branch: BranchName,
    /// The work commit that the person saw. The release is refused if the branch has moved on.
    pub commit: String,
    /// Null if the branch has none. The device then needs no forge.
    pub pull_request: Option<u64>,
}

/// How an errand ended.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ErrandResult {
    /// The answer to an errand that only writes.
    Done,
    Repositories {
        repositories: Vec<RepoUrl>,
    },
    Changed {
        changed: Vec<ChangedIssue>,
        /// The forge's clock before the list was read.
        #[schemars(with = "String")]
        read_at: Timestamp,
    },
    Issue(Box<IssueReading>),
    PullRequest(Box<PullRequestReading>),
    Teams {
        teams: Vec<Reviewer>,
    },
    /// It cannot be done by any device, and trying again will not help.
    Refused {
        /// One line, with the fix.
        why: String,
    },
    /// It may work later, or on another device.
    Failed {
        /// One line, with the fix.
        why: String,
        /// When the forge's rate limit ends, if that was the cause.
        retry_after: Option<Span>,
    },
}
