//! Describes how an attempt ended. This is also what `connectd run --json` prints.

use std::fmt;
use std::ops::AddAssign;

use connect_policy::{ArtefactPath, BranchName, Id};
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::check::{CheckResult, Evidence};

/// The first words of the question of an attempt that a stop point held before anything ran.
pub const NOT_STARTED: &str = "The phase has not started.";

/// How an attempt ended, and what it produced.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AttemptResult {
    pub outcome: Outcome,
    /// Why it failed; null otherwise.
    pub reason: Option<Reason>,
    /// The commit that was pushed; null when nothing was.
    pub commit: Option<String>,
    /// A commit whose push a server has and has not answered, so that it may still land.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unconfirmed_commit: Option<String>,
    /// Present and true when an empty commit after `commit` holds the forge's CI.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ci_held: bool,
    /// The run's branch. It exists on the remote once an attempt has pushed to it.
    pub branch: Option<BranchName>,
    /// The branch that the run started from.
    pub base: Option<BranchName>,
    /// The word in `/outbox/verdict`. For a check that has passed, its gravest finding or `approved`.
    pub verdict: Option<String>,
    pub artefacts: Vec<Artefact>,
    pub usage: Usage,
    pub denials: Vec<Denial>,
    /// The paths whose changes were left out of the commit.
    pub discarded: Vec<String>,
    /// The address of the pull request that a delivering phase opened or updated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<String>,
    /// The stop points that hold the attempt, when its outcome is `needs_input` because of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stop_points: Vec<StopReached>,
    /// Each sub-agent's part of `usage`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sub_agents: Vec<SubAgent>,
    /// Present and true when the reason is `budget`, and it was the machine's daily budget that ran out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub daily_budget_spent: bool,
    /// Present and true when an agent that may edit ended without failing, and left no change to commit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub nothing_changed: bool,
    /// Present if the phase is a check, and its commit was found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<CheckResult>,
    /// Present if the phase is a check with `tests`, and its command has run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
}

/// A stop point that holds an attempt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StopReached {
    /// The same for as long as the stop point's wording is.
    pub id: Id,
    pub irreversible: bool,
}

/// What one sub-agent used.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SubAgent {
    pub name: String,
    pub usage: Usage,
}

impl AttemptResult {
    /// The result of an attempt that failed before it produced anything.
    pub fn failed(reason: Reason) -> Self {
        Self {
            outcome: Outcome::Failed,
            reason: Some(reason),
            commit: None,
            unconfirmed_commit: None,
            ci_held: false,
            branch: None,
            base: None,
            verdict: None,
            artefacts: Vec::new(),
            usage: Usage::default(),
            denials: Vec::new(),
            discarded: Vec::new(),
            pull_request: None,
            stop_points: Vec::new(),
            sub_agents: Vec::new(),
            daily_budget_spent: false,
            nothing_changed: false,
            check: None,
            evidence: None,
        }
    }

    /// Returns the commit that the attempt has pushed, may have pushed, or has checked.
    pub fn attested_commit(&self) -> Option<&str> {
        let checked = self.check.as_ref().map(|check| &check.commit);
        let pushed = self.commit.as_ref().or(self.unconfirmed_commit.as_ref());
        pushed.or(checked).map(String::as_str)
    }
}

/// The three ways in which an attempt ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Completed,
    NeedsInput,
    Failed,
}

/// Why an attempt failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reason {
    pub code: ReasonCode,
    /// One line: what happened, and the fix where there is one.
    pub message: String,
}

impl Reason {
    /// Makes a reason from its code and its one-line message.
    pub fn new(code: ReasonCode, message: impl fmt::Display) -> Self {
        Self {
            code,
            message: message.to_string(),
        }
    }
}

/// The upload that was refused for good. What it held stays on the device.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Undelivered {
    Artefacts,
    Log,
    Result,
}

impl Undelivered {
    /// How the reason's message begins. Earlier versions go by these words alone, so they must stay.
    pub fn opening(self) -> &'static str {
        match self {
            Self::Artefacts => "the artefacts were not delivered and stay on the device",
            Self::Log => "the log was not delivered in full and stays on the device",
            Self::Result => "the result was refused, and its receipt stays on the device",
        }
    }

    /// Finds the refused upload in a reason from an earlier daemon, which says it in no other way.
    pub fn named_by(reason: &Reason) -> Option<Self> {
        if reason.code != ReasonCode::Host {
            return None;
        }
        [Self::Artefacts, Self::Log, Self::Result]
            .into_iter()
            .find(|upload| reason.message.starts_with(upload.opening()))
    }
}

/// The kind of a failure, for programs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReasonCode {
    /// The command or the harness exited with an error.
    Exit,
    Timeout,
    Memory,
    Processes,
    Disk,
    /// The log outgrew its limit.
    Log,
    Budget,
    /// The model used up its requests.
    Turns,
    /// The grant exceeds the policy, or a protected path changed.
    Policy,
    /// The branch moved while the attempt ran.
    Conflict,
    /// A path outside the phase's `scope` changed.
    Scope,
    /// Something that the phase `requires` does not hold.
    Requires,
    /// What cannot be cut from the prompt exceeds `context_budget`.
    Context,
    /// What the phase left does not pass the checks of its method of working.
    Gate,
    /// The change holds a secret.
    Secret,
    /// The run's branch lacks a commit that an earlier attempt pushed.
    MissingCommit,
    /// An earlier attempt's unpublished work cannot be applied.
    Resume,
    Cancelled,
    /// The model's provider failed or is not set up.
    Provider,
    /// An MCP server is down, lacks a granted tool, or has other tools than the policy pins.
    Mcp,
    /// The repository or branch could not be fetched or pushed.
    Git,
    /// The shim died or broke its protocol.
    Sandbox,
    /// The machine itself: its engine, images, files or configuration.
    Host,
}

/// A file that an attempt left in its outbox.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Artefact {
    pub path: ArtefactPath,
    pub bytes: u64,
    pub sha256: String,
}

/// The tokens and the cost of model requests.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// Leaves out cached tokens.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub cost_usd: Decimal,
    /// Present and true when the provider did not report part of this, so that part is an estimate.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cache_read_tokens = self
            .cache_read_tokens
            .saturating_add(other.cache_read_tokens);
        self.cache_write_tokens = self
            .cache_write_tokens
            .saturating_add(other.cache_write_tokens);
        self.cost_usd = self.cost_usd.saturating_add(other.cost_usd).normalize();
        self.estimated = self.estimated || other.estimated;
    }
}

/// Something that a phase tried and did not get.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Denial {
    pub kind: DenialKind,
    /// What was refused: a tool, a program, `host:port`, a path.
    pub subject: String,
    /// The rule that refused it, or the one to add.
    pub rule: String,
    /// The sandbox that it came from: `phase`, `setup as root`, `setup`, `check N`, `trial NAME`, `service NAME` or `mcp NAME`.
    /// Absent in what version 0.1.0 recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<String>,
}

impl Denial {
    /// Describes a denial. The journal fills in its sandbox.
    pub fn new(kind: DenialKind, subject: impl fmt::Display, rule: impl fmt::Display) -> Self {
        Self {
            kind,
            subject: subject.to_string(),
            rule: rule.to_string(),
            sandbox: None,
        }
    }
}

/// The kind of thing that was denied.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DenialKind {
    Tool,
    Command,
    Egress,
    Git,
    Model,
    Outbox,
}

display_as_on_the_wire!(Outcome, ReasonCode, DenialKind);
