//! Holds what `connectd do` carries from one attempt at a task to the next.

use std::collections::BTreeSet;
use std::path::PathBuf;

use connect_policy::{BranchName, Id, Phase, RepoUrl, Usd};
use connect_protocol::{Outcome, Receipt, Usage};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::phase::Chosen;
use super::place::Place;
use super::replies::Replies;
use crate::attempt::AttemptRequest;
use crate::cli::run::request::operators_request;
use crate::repo::{Oid, Start};

/// One task, over all its attempts.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Task {
    /// The id of the run, and of its first attempt.
    pub(super) id: Id,
    pub(super) repository: RepoUrl,
    pub(super) phase: Phase,
    /// The absolute path of the design that the phase is from, and the value of `--phase`.
    pub(super) design: Option<(PathBuf, Option<String>)>,
    /// The most that all attempts together may spend.
    pub(super) budget: Option<Usd>,
    /// The absolute path of `--policy`.
    pub(super) policy: Option<PathBuf>,
    /// The absolute path of `--out`.
    pub(super) out: Option<PathBuf>,
    pub(super) place: Place,
    pub(super) progress: Progress,
    pub(super) replies: Replies,
    /// The stop points that a person has approved, and whose approval is not spent.
    pub(super) approved: BTreeSet<Id>,
}

/// What the attempts have come to so far.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    pub(super) attempts: u32,
    pub(super) usage: Usage,
    /// Whether the latest attempt has failed.
    has_failed: bool,
    /// The commit that the agent's first one follows.
    pub(super) from: Option<Oid>,
    pub(super) pushed: Option<Pushed>,
    /// The stop points whose approval is known to last for the whole task.
    reversible: BTreeSet<Id>,
}

/// The agent's latest commit.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Pushed {
    pub(super) branch: BranchName,
    pub(super) commit: Oid,
    /// Whether a hold after it keeps the forge's CI back.
    #[serde(default)]
    pub(super) ci_held: bool,
    /// The files that differ from [`Progress::from`], each with git's letter for how. `None` if unknown.
    pub(super) files: Option<Vec<(char, String)>>,
}

impl Task {
    /// Returns the request for the next attempt.
    pub(super) fn request(&self) -> AttemptRequest {
        let place = self.place.clone();
        let pushed = self.progress.pushed.as_ref();
        AttemptRequest {
            start: Some(Start {
                base: place.base,
                branch_from: place.branch_from.as_ref().map(Oid::to_string),
                snapshot: place.snapshot,
                is_visit: false,
            }),
            branch: place.branch,
            must_contain: pushed.map(|pushed| pushed.commit.to_string()),
            budget_cap: self.budget_left(),
            ..operators_request(self.id.clone(), self.phase.clone(), self.repository.clone())
        }
    }

    /// Returns what is left of the task's budget, if it has one.
    fn budget_left(&self) -> Option<Usd> {
        let left = self.budget?.get() - self.progress.usage.cost_usd;
        Usd::try_from(left.max(Decimal::ZERO)).ok()
    }

    /// Takes in how an attempt has ended.
    pub(super) fn record(&mut self, receipt: &Receipt) {
        let result = &receipt.result;
        self.progress.attempts += 1;
        self.progress.usage += result.usage;
        self.progress.has_failed = result.outcome == Outcome::Failed;
        if let Some(Ok(start)) = receipt.start_commit.as_ref().map(Oid::parse) {
            self.place.settle(result, &start);
            self.progress.from.get_or_insert(start);
        }

        let commit = result.commit.as_ref().and_then(|id| Oid::parse(id).ok());
        if let (Some(commit), Some(branch)) = (commit, result.branch.clone()) {
            self.progress.pushed = Some(Pushed {
                branch,
                commit,
                ci_held: result.ci_held,
                files: None,
            });
        }

        let reached = result.stop_points.iter();
        let reversible = reached.filter(|point| !point.irreversible);
        let reversible = reversible.map(|point| point.id.clone());
        self.progress.reversible.extend(reversible);
        // An image is on record once any program may have run.
        if receipt.image_digest.is_some() {
            self.spend_approvals();
        }
    }

    /// After a failure, takes the limits and the scope anew from the design, where a person may have widened them.
    pub(super) fn reread_limits(&mut self) -> anyhow::Result<()> {
        let Some((file, name)) = self.design.as_ref().filter(|_| self.progress.has_failed) else {
            return Ok(());
        };
        // A design that is committed may not be on the branch that is checked out now.
        if file.exists() {
            let chosen = Chosen::read(file, name.as_deref())?;
            self.budget = chosen.budget;
            chosen.give_limits_to(&mut self.phase);
        }
        Ok(())
    }

    /// Forgets the approvals that hold for one attempt only.
    pub(super) fn spend_approvals(&mut self) {
        let points = self.phase.stop_points.iter();
        let reversible = points.filter(|point| !point.irreversible);
        let mut lasting: BTreeSet<Id> = reversible.map(|point| point.id()).collect();
        lasting.extend(self.progress.reversible.iter().cloned());
        self.approved.retain(|id| lasting.contains(id));
    }
}
