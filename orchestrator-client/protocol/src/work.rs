//! Describes what a device asks for, what it is given and what it reports.

use std::collections::{BTreeMap, BTreeSet};

use connect_policy::{
    BranchName, Id, ImagePattern, ModelPattern, Name, RepoPattern, RepoUrl, Size, Span, Tool, Usd,
};
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::bundle::Bundle;
use crate::check::{CheckResult, Evidence};
use crate::forge::Person;
use crate::phase::EncodedPhase;
use crate::receipt::Receipt;
use crate::result::{AttemptResult, Undelivered};

/// The most bytes of a log in one request or response.
pub const LOG_CHUNK: usize = 1 << 20;

/// The error code for a device's call that arrived without a token. A proxy may have dropped the
/// header, so it says nothing of the device.
pub const NO_TOKEN: &str = "no_token";

/// What a device says of itself. It guides placement; the device's own admission decides.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Profile {
    pub version: String,
    pub labels: BTreeSet<Name>,
    pub slots: u16,
    pub policies: Vec<Allowance>,
    /// The hosts on which it can open pull requests and comment.
    pub forges: BTreeSet<String>,
    /// The model providers that it has set up.
    pub providers: BTreeSet<Name>,
}

/// The outline of one policy file.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Allowance {
    pub sha256: String,
    pub repositories: Vec<RepoPattern>,
    pub images: Vec<ImagePattern>,
    pub models: Vec<ModelPattern>,
    pub tools: BTreeSet<Tool>,
    /// Per attempt.
    pub budget_usd: Usd,
    /// Per day. The devices of a pool share it. An older daemon sends none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub daily_budget_usd: Option<Usd>,
    /// The policy's other keys, such as `egress` or `git.run_ci`, for people to read and compare.
    /// Nothing is decided by them. An older daemon sends none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, Setting>,
}

/// The value of one key of a policy, in words.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Setting {
    One(String),
    /// A long list is cut, and its last entry then says how much is left out.
    List(Vec<String>),
}

/// A device's request for work.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    /// Kept until the attempt that it yields is on record. A repeated claim gets the same attempt.
    pub key: Id,
    pub free_slots: u16,
    pub profile: Profile,
    /// The attempts whose results the device has yet to deliver. It gets no other attempt of their runs
    /// meanwhile, so that a late result can still count.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unreported: BTreeSet<Id>,
    /// The public half of the key that signs its attestations, as PEM. An older daemon sends none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signing_key: Option<String>,
}

/// The answer to a claim.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Job {
    /// Nothing came up in time; ask again.
    Idle,
    Attempt(Box<Assignment>),
}

/// An attempt for a device to run.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Assignment {
    pub attempt: Id,
    pub run: Id,
    pub phase: EncodedPhase,
    pub repository: RepoUrl,
    pub base: Option<BranchName>,
    /// Null until an attempt has named the run's branch.
    pub branch: Option<BranchName>,
    /// The last commit that the run pushed. The attempt does not start unless the branch contains it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub must_contain: Option<String>,
    /// What is left of the run's and the environment's budgets.
    pub budget_cap: Option<Usd>,
    /// The most that the orchestrator takes of artefacts.
    pub max_upload: Size,
    /// For a phase that delivers.
    pub delivery: Option<Delivery>,
    /// The people who asked for the run on the forge. Its commits credit them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub asked_by: Vec<Person>,
    /// For a check: the run's page, to which its commit status links.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_url: Option<String>,
}

/// What a pull request says. The daemon writes the page and treats all of this as text.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Delivery {
    pub title: String,
    /// All of `changes` as one text, each under its phase's name.
    pub summary: String,
    /// The summaries of the attempts that committed, oldest first. Markdown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
    /// The checks, and the other command phases that ran on the last commit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<TestRun>,
    /// What the latest reviewing phase found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
    pub cost_usd: Decimal,
    /// The issue that started the run, in the same repository.
    pub issue: Option<u64>,
    pub run_url: String,
    /// The number of the pull request that the branch already has. No other is opened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<u64>,
}

/// A command phase that has tested a pull request's branch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TestRun {
    pub phase: String,
    /// The phase's `run`, if that is one short line.
    pub command: Option<String>,
    pub passed: bool,
    /// Present if the phase is a check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<CheckResult>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
    /// Whether it is a check that has not run since a later commit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_outdated: bool,
}

/// What an agent found when it reviewed a branch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    pub phase: String,
    pub verdict: Option<String>,
    /// The attempt's summary. Markdown.
    pub findings: String,
    /// Whether an attempt has committed since.
    pub is_outdated: bool,
}

/// Hands an attempt back unstarted, for another device to take.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Decline {
    pub reason: String,
}

/// A request to renew an attempt's lease.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Renewal {
    /// Holds the response for up to a quarter of the lease, or until the attempt is cancelled.
    pub wait: bool,
}

/// Whether an attempt is still the device's.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Lease {
    /// Counted from when the request was sent, so the two clocks need not agree.
    Held {
        length: Span,
    },
    /// The run no longer wants the attempt.
    Cancelled,
    Lost,
}

/// A position in a log or an upload.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct LogOffset {
    /// Bytes from the start of the log.
    #[serde(default)]
    pub offset: u64,
}

/// A device's account of an attempt that has ended.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub result: AttemptResult,
    /// Null when the daemon died during the attempt.
    pub receipt: Option<Receipt>,
    /// Present if the attempt has pushed or checked a commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attestation: Option<Bundle>,
    /// The device cut the attempt short, through no fault of the phase. The run tries again.
    pub interrupted: bool,
    /// Present when the attempt failed because an upload was refused. It may have done its work all
    /// the same, so the run waits for a person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undelivered: Option<Undelivered>,
    /// The number of the last message that the agent was given while it ran, if there was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_message: Option<u32>,
}

impl Report {
    /// Returns the upload whose refusal failed the attempt, also if an earlier daemon sent the report.
    pub fn undelivered(&self) -> Option<Undelivered> {
        let reason = self.result.reason.as_ref()?;
        self.undelivered.or_else(|| Undelivered::named_by(reason))
    }
}

/// The answer to a device that asks whether its token is due for replacement.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Rotation {
    /// Null unless it is due. The old token works until one lease after the first use of this one, so
    /// a device saves this one before it uses it, and may lose it until then.
    pub access_token: Option<String>,
    /// When to ask again.
    pub ask_again: Span,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::result::{Reason, ReasonCode};

    fn failure(code: ReasonCode, message: &str) -> Report {
        Report {
            result: AttemptResult::failed(Reason::new(code, message)),
            receipt: None,
            attestation: None,
            interrupted: false,
            undelivered: None,
            last_message: None,
        }
    }

    #[test]
    fn a_refused_upload_is_known_whatever_the_message_says() {
        let mut report = failure(ReasonCode::Host, "other words");
        assert_eq!(report.undelivered(), None);
        report.undelivered = Some(Undelivered::Log);
        assert_eq!(report.undelivered(), Some(Undelivered::Log));
    }

    #[test]
    fn an_earlier_daemons_refused_upload_is_known_by_its_words() {
        let words = "the artefacts were not delivered and stay on the device: status 413";
        let from_the_daemon = failure(ReasonCode::Host, words);
        assert_eq!(from_the_daemon.undelivered(), Some(Undelivered::Artefacts));
        assert_eq!(failure(ReasonCode::Exit, words).undelivered(), None);
    }
}
