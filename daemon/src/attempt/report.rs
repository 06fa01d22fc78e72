//! The receipt, which every attempt leaves.

use connect_protocol::{AttemptResult, Outcome, Reason, ReasonCode, Receipt};
use jiff::Timestamp;

use super::{Attempt, Finished, Order};
use crate::journal::{Journal, one_line};
use crate::outbox::SUMMARY;

/// What is known before anything has happened.
pub fn blank(order: &Order, journal: &Journal) -> Receipt {
    Receipt {
        connectd: env!("CARGO_PKG_VERSION").to_owned(),
        attempt: journal.id().clone(),
        run: order.run.clone(),
        phase: order.phase.name.clone(),
        repository: order.repository.clone(),
        started_at: Timestamp::now(),
        finished_at: Timestamp::now(),
        policy_sha256: None,
        image: order.phase.image.clone(),
        image_digest: None,
        model: order.phase.model.clone(),
        limits: None,
        start_commit: None,
        layers: Vec::new(),
        tool_calls: Vec::new(),
        connections: Vec::new(),
        omitted: 0,
        result: AttemptResult::failed(Reason::new(ReasonCode::Host, "the attempt was interrupted")),
    }
}

impl Attempt<'_> {
    /// Puts the commit on record before it can reach the remote.
    pub(super) fn before_push(&self, commit: &str, outcome: Outcome) -> Result<(), Reason> {
        std::fs::write(self.journal.folder().join("pushing"), format!("{commit} {outcome}"))
            .map_err(super::prepare::unwritable)
    }

    pub(super) fn report(mut self, outcome: Result<Outcome, Reason>) -> Finished {
        let result = &mut self.receipt.result;
        (result.outcome, result.reason) = match outcome {
            Ok(outcome) => (outcome, None),
            // A message may quote the phase, the remote or the provider.
            Err(Reason { code, message }) => {
                (Outcome::Failed, Some(Reason::new(code, one_line(&message, 1500))))
            }
        };
        let summary = summary(&self.receipt);
        self.events.note(summary.trim());
        if !self.artefacts.has(SUMMARY)
            && let Err(error) = self.artefacts.add(SUMMARY, summary.as_bytes())
        {
            tracing::warn!("cannot write {SUMMARY}: {error}");
        }

        let tally = self.events.tally();
        let result = AttemptResult {
            artefacts: self.artefacts.list,
            usage: tally.usage,
            denials: tally.denials,
            ..self.receipt.result
        };
        let receipt = Receipt {
            finished_at: Timestamp::now(),
            layers: tally.layers,
            tool_calls: tally.tool_calls,
            connections: tally.connections,
            omitted: tally.omitted,
            result,
            ..self.receipt
        };
        if let Err(error) = self.journal.finish(&receipt) {
            tracing::error!("cannot write the receipt: {error}");
        }
        Finished { receipt, started: self.started }
    }
}

fn summary(Receipt { phase, result, .. }: &Receipt) -> String {
    let ending = match (&result.reason, result.outcome) {
        (Some(Reason { code, message }), _) => format!("failed ({code}): {message}"),
        (None, Outcome::NeedsInput) => "has a question, in question.md".to_owned(),
        (None, _) => "completed".to_owned(),
    };
    let pushed = result
        .commit
        .as_ref()
        .zip(result.branch.as_ref())
        .map(|(commit, branch)| format!(" It pushed {commit:.12} to {branch}."));
    format!("Phase {phase} {ending}.{}\n", pushed.unwrap_or_default())
}
