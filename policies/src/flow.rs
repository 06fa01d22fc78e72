//! The values of the keys that steer a run from phase to phase. Only a design may have those keys.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::names::PhaseName;

/// What a run does when a phase has failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnFailure {
    Halt,
    Retry,
    Skip,
    Goto(PhaseName),
}

/// When a run waits for a person: before the phase, or after it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Approval {
    Before,
    After,
}

/// An event that starts a follow-up run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    /// A review that asks for changes, or a `/connect` comment with other text than a command.
    ReviewComment,
    /// A check of the forge's CI has failed on the run's last commit.
    CheckFailed,
    /// The base has moved, and the pull request has conflicts.
    Conflict,
}

impl Trigger {
    /// Returns its name in a design.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ReviewComment => "review_comment",
            Self::CheckFailed => "check_failed",
            Self::Conflict => "conflict",
        }
    }
}

/// The value of `on_event`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "`on_event` takes \"review_comment\", \"check_failed\", \"conflict\", or a list of them"
)]
pub enum Triggers {
    One(Trigger),
    Several(Vec<Trigger>),
}

impl Triggers {
    /// Returns the events as a list.
    pub fn as_slice(&self) -> &[Trigger] {
        match self {
            Self::One(trigger) => std::slice::from_ref(trigger),
            Self::Several(triggers) => triggers,
        }
    }
}
