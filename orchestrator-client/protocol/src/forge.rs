//! Describes what stands on a forge, and what people have done there, in the same way for every forge.
//!
//! All times are by the forge's clock.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The start of the name of each commit status that a daemon posts. A check's goes on with its phase.
pub const STATUS_PREFIX: &str = "connectd/";

/// The name of the commit status that is pending while CI is held.
pub const HOLD_STATUS: &str = "connectd/hold";

/// The first word of a comment that is a command.
pub const COMMAND_PREFIX: &str = "/connect";

/// A user of a forge.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Person {
    pub login: String,
    /// The address by which the forge links a commit to the user, and that it shows to anyone.
    pub email: Option<String>,
}

/// An issue or a pull request that has changed.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ChangedIssue {
    pub number: u64,
    pub is_pull_request: bool,
    pub labels: Vec<String>,
}

/// An issue as its page shows it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    /// Markdown, as it was typed.
    pub body: String,
    /// The login of the user who opened it.
    pub author: String,
    pub is_open: bool,
    pub labels: Vec<String>,
    #[schemars(with = "String")]
    pub updated_at: Timestamp,
}

/// An issue, and what people have lately done there.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct IssueReading {
    pub issue: Issue,
    /// Oldest first, without those of the device's own account.
    pub activities: Vec<Activity>,
    /// When the device's account last wrote a status comment there.
    #[schemars(with = "Option<String>")]
    pub status_written_at: Option<Timestamp>,
    /// The forge's clock before anything was read.
    #[schemars(with = "String")]
    pub read_at: Timestamp,
}

/// A pull request, and what people have lately done there.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PullRequestReading {
    pub state: PullRequestState,
    /// The last commit of its branch, or the one before it if the last is a hold.
    pub commit: String,
    pub hold: HoldPosition,
    /// Whether it cannot be merged because of conflicts. Null while the forge has yet to find out.
    pub has_conflicts: Option<bool>,
    /// The checks that have failed on the commit in `checks_of`, if that is the branch's tip.
    pub failed_checks: Vec<FailedCheck>,
    /// Oldest first, without those of the device's own account.
    pub activities: Vec<Activity>,
    /// The forge's clock before anything was read.
    #[schemars(with = "String")]
    pub read_at: Timestamp,
}

/// What has become of a pull request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PullRequestState {
    Open,
    Merged,
    /// Closed without a merge.
    Closed,
}

/// Where the empty commit that holds CI stands among a pull request's commits.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "at", rename_all = "snake_case")]
pub enum HoldPosition {
    /// There is none.
    Nowhere,
    /// The last commit is one, and no other.
    Tip,
    /// A person has built on these holds, oldest first. The last commit may be another.
    BuiltOn { holds: Vec<String> },
}

/// A check of the forge's CI that has failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FailedCheck {
    pub name: String,
    /// What the check says of itself, and then the end of its log, as far as the forge has them.
    pub output: String,
    /// Whether it has a log that could not be read. `output` then says why.
    #[serde(default)]
    pub lacks_log: bool,
    /// Whether the same check has failed on the last commit of the base.
    pub fails_on_base: bool,
}

/// Something that a person did on an issue or a pull request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Activity {
    pub by: Person,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub act: Act,
}

/// What a person did.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Act {
    /// Added a label to an issue.
    Labelled { label: String },
    /// Wrote a comment in the conversation. A reading has only those with `/connect` in them.
    Commented {
        /// The forge's id for it.
        comment: u64,
        text: String,
        /// Whether it has changed since. Others than its author can edit it.
        is_edited: bool,
    },
    /// Submitted a review that asks for changes, and that has not been dismissed.
    RequestedChanges {
        /// The forge's id for it.
        review: u64,
        text: String,
        line_comments: Vec<LineComment>,
    },
    /// Marked a draft as ready for review.
    MarkedReady,
}

/// A review's comment on a part of the diff.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LineComment {
    pub path: String,
    /// Null for a comment on the whole file. For one on several lines, the last.
    pub line: Option<u64>,
    /// The first line, for a comment on several.
    pub first_line: Option<u64>,
    /// Whether the line is one that the pull request removes, and so is counted in the base's file.
    pub is_on_removed_line: bool,
    pub text: String,
}

display_as_on_the_wire!(PullRequestState);
