//! Describes where a run and its branch's CI stand, and what a status comment says of that.

use connect_policy::{BranchName, Id, PhaseName, Usd};
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::forge::PullRequestState;

/// Where a run stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Running,
    Paused,
    NeedsInput,
    Shipped,
    Failed,
    Stopped,
}

impl Status {
    /// Whether the run goes on only once a person acts.
    pub fn waits_for_person(self) -> bool {
        matches!(self, Self::NeedsInput | Self::Paused)
    }

    /// Whether the run has shipped, failed or been stopped.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Shipped | Self::Failed | Self::Stopped)
    }
}

/// What the status comment of an issue or a pull request says of its current run. The daemon writes
/// the comment, and treats all of this as text.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RunStatus {
    pub run: Id,
    pub run_url: String,
    pub status: Status,
    /// Whether a running run's attempt has yet to be taken by a device.
    pub is_queued: bool,
    pub phase: PhaseName,
    /// What the run waits for, such as an agent's question, or why it ended as it did. Markdown.
    pub reason: Option<String>,
    /// Of all runs on the branch.
    pub cost_usd: Decimal,
    /// Of this run.
    pub budget_usd: Option<Usd>,
    pub branch: Option<BranchName>,
    pub pull_request: Option<PullRequestStatus>,
    pub ci: Option<Ci>,
    /// Further facts, such as why red CI is not repaired. Each is a sentence or two of plain text,
    /// in which `code` may stand between backticks.
    pub remarks: Vec<String>,
    /// The commands that work now.
    pub commands: Vec<OfferedCommand>,
}

/// A run's pull request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PullRequestStatus {
    pub number: u64,
    pub state: PullRequestState,
}

/// Whether the forge's CI may run on a run's branch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Ci {
    pub state: CiState,
    /// The branch's last commit, apart from a hold. A release covers this one.
    pub commit: String,
    /// The holds that a person has built on, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub built_on: Vec<String>,
    /// Why the last release was refused, or has not worked yet.
    pub problem: Option<String>,
}

impl Ci {
    /// Whether it is held, and a release could drop the hold.
    pub fn can_be_released(&self) -> bool {
        self.state == CiState::Held && self.built_on.is_empty()
    }
}

/// The states of a branch's CI.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CiState {
    /// It waits for a person. Once the pull request is merged, this says that a hold was merged too.
    Held,
    /// A person has asked for it, and a device has yet to drop the hold.
    Releasing,
    /// Nothing holds it.
    Released,
}

/// A `/connect` command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OfferedCommand {
    /// `/connect answer TEXT`
    Answer,
    /// `/connect approve`
    Approve,
    /// `/connect reject`
    Reject,
    /// `/connect stop`
    Stop,
    /// `/connect retry`
    Retry,
    /// `/connect ci`
    Ci,
    /// `/connect TEXT`, which is a message to the run's agent.
    Tell,
    /// `/connect TEXT`, which starts a follow-up.
    FollowUp,
}

display_as_on_the_wire!(Status, CiState);
