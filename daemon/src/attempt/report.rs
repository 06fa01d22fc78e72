//! The last step: writes the receipt, which every attempt leaves, and has it signed.
//!
//! A receipt has three sources. The draft says what the attempt ran under, the steps' results say what it
//! left, and the events say what it did. If the process dies, another finishes the draft in the journal.

use std::io;
use std::path::Path;

use connect_protocol::{Artefact, Outcome, Reason, ReasonCode, Receipt};
use fs_err::File;
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::context::AttemptContext;
pub(crate) use super::draft::blank;
use super::error::Error;
use super::results::Results;
use crate::attestation;
use crate::journal::{Events, Journal, Step, one_line};
use crate::outbox::{Artefacts, SUMMARY};
use crate::repo::Oid;
use crate::store::StateError;

/// An attempt that has ended.
pub(crate) struct Finished {
    pub receipt: Receipt,
    /// False when the attempt was turned down before the phase's own work began.
    pub started: bool,
}

/// What became of the commit of a process that died.
pub(crate) enum Fate {
    Landed,
    /// There was no commit, or it cannot land any more.
    NotPushed,
    /// It may still land, and this tells a person what to look for.
    Unconfirmed(String),
}

/// Writes the receipt of an attempt that came to `ending`.
pub(super) fn report(
    attempt: AttemptContext<'_>,
    mut results: Results,
    ending: Result<Outcome, Reason>,
) -> Finished {
    attempt.announce(Step::Report);
    results.write_audit(attempt.events);
    let mut receipt = attempt.draft.receipt();
    results.fill(&mut receipt.result);

    let ending = match ending {
        Err(cause) if cause.code == ReasonCode::Budget => {
            let is_daily = attempt.events.tally().daily_budget_spent;
            receipt.result.daily_budget_spent = is_daily;
            let in_force = receipt.limits.as_ref().map(|limits| limits.budget_usd);
            let is_capped = attempt
                .request
                .budget_cap
                .is_some_and(|cap| Some(cap) == in_force);
            let fix = how_to_raise_budget(is_daily, is_capped).to_owned();
            Err(Error::WithFix { cause, fix }.into())
        }
        other => other,
    };
    let receipt = finish(
        receipt,
        results.artefacts,
        ending,
        attempt.journal,
        attempt.events,
    );
    Finished {
        receipt,
        started: attempt.draft.has_started(),
    }
}

/// Puts a commit on record before it can reach the remote, with the result that holds if it does.
pub(super) fn before_push(
    attempt: &AttemptContext<'_>,
    results: &mut Results,
    commit: &Oid,
    ci_held: bool,
    outcome: Outcome,
) -> Result<(), StateError> {
    // Now, so that a result which is recovered after a crash has it too.
    results.write_audit(attempt.events);
    let mut draft = attempt.draft.receipt();
    results.fill(&mut draft.result);
    draft.result.outcome = outcome;
    draft.result.reason = None;
    draft.result.commit = Some(commit.to_string());
    draft.result.ci_held = ci_held;
    Ok(attempt.journal.save_draft(&draft)?)
}

/// Returns why an attempt ends whose process was killed. Its run tries again.
pub(crate) fn interruption() -> Reason {
    Error::Died.into()
}

/// Finishes the draft that a dead process left.
pub(crate) fn conclude_draft(
    mut draft: Receipt,
    fate: Fate,
    journal: &Journal,
    events: &Events,
) -> Receipt {
    let result = &mut draft.result;
    let mut artefacts = Artefacts::new(journal.artefacts());
    // One may have been replaced since the draft, and an orchestrator refuses a result that misdescribes any.
    for listed in std::mem::take(&mut result.artefacts) {
        if let Ok(artefact) = as_it_is_now(listed, &journal.artefacts()) {
            artefacts.list.push(artefact);
        }
    }
    result.ci_held &= matches!(fate, Fate::Landed);
    let ending = match fate {
        Fate::Landed => Ok(result.outcome),
        Fate::NotPushed => {
            result.commit = None;
            Err(interruption())
        }
        Fate::Unconfirmed(message) => {
            result.unconfirmed_commit = result.commit.take();
            Err(Error::Unconfirmed(message).into())
        }
    };
    finish(draft, artefacts, ending, journal, events)
}

fn as_it_is_now(artefact: Artefact, folder: &Path) -> io::Result<Artefact> {
    let mut file = File::open(folder.join(artefact.path.as_str()))?;
    let mut hash = Sha256::new();
    let bytes = io::copy(&mut file, &mut hash)?;
    Ok(Artefact {
        bytes,
        sha256: hex::encode(hash.finalize()),
        ..artefact
    })
}

fn how_to_raise_budget(is_daily: bool, is_capped_by_run: bool) -> &'static str {
    if is_daily {
        "wait for the next day (UTC), or raise `limits.daily_budget_usd`"
    } else if is_capped_by_run {
        "that was all that the run's or the environment's budget had left, so raise that"
    } else {
        "raise `limits.budget_usd`"
    }
}

/// Adds the ending, a summary and the events' totals to `receipt`, writes it to the journal, and signs it.
fn finish(
    mut receipt: Receipt,
    mut artefacts: Artefacts,
    ending: Result<Outcome, Reason>,
    journal: &Journal,
    events: &Events,
) -> Receipt {
    match ending {
        Ok(outcome) => {
            receipt.result.outcome = outcome;
            receipt.result.reason = None;
        }
        Err(mut reason) => {
            // A message may quote the phase, the remote or the provider.
            reason.message = one_line(&reason.message, 1500);
            receipt.result.outcome = Outcome::Failed;
            receipt.result.reason = Some(reason);
        }
    }

    let summary = summary(&receipt);
    events.note(summary.trim());
    if !artefacts.has(SUMMARY)
        && let Err(error) = artefacts.add(SUMMARY, summary.as_bytes())
    {
        tracing::warn!("cannot write {SUMMARY}: {error}");
    }
    receipt.result.artefacts = artefacts.list;
    // A commit that was made and could not be pushed gets no attestation.
    if receipt.result.attested_commit().is_none() {
        receipt.git_commit = None;
    }

    let tally = events.tally();
    receipt.result.usage = tally.usage();
    receipt.result.denials = tally.denials;
    receipt.layers = tally.layers;
    receipt.tool_calls = tally.tool_calls;
    receipt.connections = tally.connections;
    receipt.reloaded_policies = tally.reloaded_policies;
    receipt.omitted = tally.omitted;
    receipt.finished_at = Timestamp::now();

    if let Err(error) = journal.finish(&receipt) {
        tracing::error!("cannot write the receipt: {error}");
    }
    if let Err(error) = attestation::attest(journal.state_dir(), &receipt) {
        tracing::error!("the attempt has no attestation: {error}");
    }
    receipt
}

/// Says in a sentence or two how the attempt ended.
fn summary(receipt: &Receipt) -> String {
    let result = &receipt.result;
    let ending = match (&result.reason, result.outcome) {
        (Some(reason), _) => format!("failed ({}): {}", reason.code, reason.message),
        (None, Outcome::NeedsInput) => "has a question, in question.md".to_owned(),
        (None, _) => "completed".to_owned(),
    };
    let pushed = match (&result.commit, &result.branch) {
        (Some(commit), Some(branch)) => format!(" It pushed {commit:.12} to {branch}."),
        _ if !result.nothing_changed => String::new(),
        _ if result.discarded.is_empty() => {
            " The agent changed nothing, so nothing was pushed.".to_owned()
        }
        _ => " All that the agent changed was left out, so nothing was pushed.".to_owned(),
    };
    format!("Phase {} {ending}.{pushed}\n", receipt.phase)
}
