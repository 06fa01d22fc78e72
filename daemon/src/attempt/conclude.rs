//! From what a phase left to its outcome.

use connect_policy::Work;
use connect_protocol::{Outcome, Reason, ReasonCode};

use super::Attempt;
use super::collect::Collected;
use super::terms::Terms;
use crate::context::audit::{AUDIT, Audit, DECISIONS, NO_MODEL};
use crate::journal::Step;
use crate::outbox::QUESTION;
use crate::workspace::{Host, Workspace};

impl Attempt<'_> {
    pub(super) async fn conclude(
        &mut self,
        host: Host<'_>,
        terms: &Terms,
        workspace: &mut Workspace,
        driven: Result<(), Reason>,
        collected: Collected,
    ) -> Result<Outcome, Reason> {
        let outcome = self.judge(host, terms, workspace, driven, &collected).await;
        // A command starts over, and so does work that filled the disk.
        let is_unfinished = match &outcome {
            Ok(outcome) => *outcome == Outcome::NeedsInput,
            Err(reason) => reason.code != ReasonCode::Disk,
        };
        if is_unfinished
            && matches!(terms.grant.work, Work::Agent { .. })
            && let Err(why) =
                self.hand_on(terms, workspace, collected.changes.as_ref(), outcome.as_ref().err()).await
        {
            self.events.note(format!("the next attempt cannot resume this one: {}", why.message));
        }
        outcome
    }

    async fn judge(
        &mut self,
        host: Host<'_>,
        terms: &Terms,
        workspace: &mut Workspace,
        mut driven: Result<(), Reason>,
        Collected { changes, questions }: &Collected,
    ) -> Result<Outcome, Reason> {
        if let Some(method) = &terms.method {
            // Even after a failure, so that one re-prompt can mend all that is wrong.
            let checked = method.conclude(&terms.grant, workspace, &mut self.artefacts, self.events).await;
            driven = driven.and(checked);
        }
        driven?;
        self.ask(questions)?;

        self.step(Step::Publish);
        let outcome = if self.artefacts.has(QUESTION) { Outcome::NeedsInput } else { Outcome::Completed };
        match changes {
            Some(changes) => self.publish(host, terms, workspace, changes, outcome).await,
            None => Ok(outcome),
        }
    }

    /// Only for an agent, and only once.
    pub(super) fn leave_audit(&mut self) {
        if self.order.phase.model.is_none() || std::mem::replace(&mut self.audited, true) {
            return;
        }
        let audit = self.audit.as_ref();
        let report = audit.map_or(NO_MODEL.to_owned(), |audit| audit.report(&self.events.tally().tool_calls));
        self.receipt.result.sub_agents = audit.map(Audit::sub_agents).unwrap_or_default();
        for sub_agent in &self.receipt.result.sub_agents {
            self.events.note(format!("{} cost ${}", sub_agent.name, sub_agent.usage.cost_usd));
        }
        for (name, text) in [(AUDIT, Some(report)), (DECISIONS, audit.and_then(Audit::decisions))] {
            if let Some(Err(error)) = text.map(|text| self.artefacts.put(name, &text)) {
                tracing::warn!("cannot write {name}: {error}");
            }
        }
    }
}
