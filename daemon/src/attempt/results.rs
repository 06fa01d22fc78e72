//! Gathers what an attempt's steps leave for its result, however the attempt ends.

use std::io::Read;

use connect_protocol::check::Evidence;
use connect_protocol::{AttemptResult, StopReached, SubAgent, ToolCall};

use super::context::AttemptContext;
use crate::context::audit::{AUDIT, Audit, DECISIONS, NO_MODEL};
use crate::journal::{Events, PHASE_SANDBOX};
use crate::outbox::{Artefacts, QUESTION};
use crate::store::{StateError, blocking};

/// The parts of a result that come from the steps. The outcome is what they return, and the usage and the
/// denials come from the events.
pub(super) struct Results {
    pub(super) artefacts: Artefacts,
    pub(super) verdict: Option<String>,
    /// The paths whose changes were left out of the commit.
    pub(super) discarded: Vec<String>,
    /// Whether an agent that may edit has left no change to commit.
    pub(super) nothing_changed: bool,
    pub(super) stop_points: Vec<StopReached>,
    pub(super) commit: Option<String>,
    /// Whether a hold was pushed after `commit`.
    pub(super) ci_held: bool,
    /// A commit that a server has, and has not answered about.
    pub(super) unconfirmed_commit: Option<String>,
    pub(super) pull_request: Option<String>,
    pub(super) evidence: Option<Evidence>,
    sub_agents: Vec<SubAgent>,
    audit: AuditState,
}

/// Where the account of an agent's context stands.
enum AuditState {
    /// The phase has no model, or the audit has been written.
    NotOwed,
    /// The phase has a model, and its sandbox has not started.
    ModelUnused,
    Owed(Audit),
}

impl Results {
    /// Returns the results of an attempt that has done nothing yet.
    pub(super) fn new(attempt: &AttemptContext<'_>) -> Self {
        let has_model = attempt.request.model().is_some();
        Self {
            artefacts: Artefacts::new(attempt.journal.artefacts()),
            verdict: None,
            discarded: Vec::new(),
            nothing_changed: false,
            stop_points: Vec::new(),
            commit: None,
            ci_held: false,
            unconfirmed_commit: None,
            pull_request: None,
            evidence: None,
            sub_agents: Vec::new(),
            audit: if has_model {
                AuditState::ModelUnused
            } else {
                AuditState::NotOwed
            },
        }
    }

    /// Stores a large artefact, away from the threads that serve other attempts.
    pub(super) async fn store(
        &mut self,
        name: &'static str,
        content: impl Read + Send + 'static,
    ) -> Result<(), StateError> {
        let mut artefacts = self.artefacts.clone();
        let store = move || artefacts.add(name, content).map(|()| artefacts);
        self.artefacts = blocking(store).await?;
        Ok(())
    }

    /// Adds paragraphs to the phase's own question for a person.
    pub(super) fn ask(&mut self, questions: &[String]) -> Result<(), StateError> {
        if questions.is_empty() {
            return Ok(());
        }
        let mut paragraphs = Vec::from_iter(self.artefacts.text(QUESTION));
        paragraphs.extend_from_slice(questions);
        Ok(self
            .artefacts
            .put(QUESTION, &(paragraphs.join("\n\n") + "\n"))?)
    }

    /// Takes the audit of an agent whose sandbox has started, for [`Self::write_audit`].
    pub(super) fn owe_audit(&mut self, audit: Audit) {
        self.audit = AuditState::Owed(audit);
    }

    /// Writes an agent's context audit, and the decisions of its sub-agents. A second call does nothing.
    pub(super) fn write_audit(&mut self, events: &Events) {
        match std::mem::replace(&mut self.audit, AuditState::NotOwed) {
            AuditState::NotOwed => {}
            AuditState::ModelUnused => self.put_or_warn(AUDIT, NO_MODEL),
            AuditState::Owed(audit) => {
                self.sub_agents = audit.sub_agents();
                for SubAgent { name, usage } in &self.sub_agents {
                    events.note(format!("{name} cost ${}", usage.cost_usd));
                }
                self.put_or_warn(AUDIT, &audit.report(&tool_calls_of_phase(events)));
                if let Some(decisions) = audit.decisions() {
                    self.put_or_warn(DECISIONS, &decisions);
                }
            }
        }
    }

    /// Copies all of this into `result`.
    pub(super) fn fill(&self, result: &mut AttemptResult) {
        result.artefacts.clone_from(&self.artefacts.list);
        result.verdict.clone_from(&self.verdict);
        result.discarded.clone_from(&self.discarded);
        result.nothing_changed = self.nothing_changed;
        result.stop_points.clone_from(&self.stop_points);
        result.commit.clone_from(&self.commit);
        result.ci_held = self.ci_held;
        result
            .unconfirmed_commit
            .clone_from(&self.unconfirmed_commit);
        result.pull_request.clone_from(&self.pull_request);
        result.evidence.clone_from(&self.evidence);
        result.sub_agents.clone_from(&self.sub_agents);
    }

    /// Stores an artefact that is not worth failing the attempt for.
    pub(super) fn put_or_warn(&mut self, name: &str, text: &str) {
        if let Err(error) = self.artefacts.put(name, text) {
            tracing::warn!("cannot write {name}: {error}");
        }
    }
}

/// Returns the phase's tool calls, without the commands of its set-up and checks.
pub(super) fn tool_calls_of_phase(events: &Events) -> Vec<ToolCall> {
    let mut calls = events.tally().tool_calls;
    calls.retain(|call| call.sandbox.as_deref() == Some(PHASE_SANDBOX));
    calls
}
