//! Chooses what does a phase's work: a command or an agent.

use std::sync::Arc;

use connect_policy::Work;
use connect_protocol::Reason;

use super::agent::Agent;
use crate::attempt::context::AttemptContext;
use crate::attempt::resolve::Resolved;
use crate::context::audit::Audit;
use crate::deadline::Deadline;
use crate::harness::Harness;
use crate::journal::Events;
use crate::mcp::McpTools;
use crate::model::Model;
use crate::sandbox::{ExtraProgram, Shim, script};

/// What runs in the phase's sandbox.
pub(super) enum Worker<'a> {
    Command(&'a str),
    Agent(Agent<'a>),
}

/// A worker that is ready to start.
pub(super) struct Prepared<'a> {
    pub(super) worker: Worker<'a>,
    /// What its sandbox needs beside the image.
    pub(super) extra_program: Option<ExtraProgram>,
    /// `None` for a command.
    pub(super) audit: Option<Audit>,
}

impl<'a> Worker<'a> {
    /// Returns the worker for the phase.
    ///
    /// It refuses, before the container starts, whatever would keep a model from running.
    pub(super) fn prepare(
        attempt: &AttemptContext<'_>,
        resolved: &'a Resolved<'_>,
        mcp: Arc<McpTools>,
    ) -> Result<Prepared<'a>, Reason> {
        let grant = resolved.grant();
        let (model, harness, briefing) = match (&grant.work, &resolved.briefing) {
            (Work::Agent { model, harness, .. }, Some(briefing)) => (model, harness, briefing),
            (Work::Command(command), _) => {
                let worker = Self::Command(command);
                return Ok(Prepared {
                    worker,
                    extra_program: None,
                    audit: None,
                });
            }
            _ => unreachable!("an agent has a briefing, and a delivery is never executed"),
        };
        let config = &attempt.machine.config;
        let events = attempt.events;
        let model = Model::open(
            config,
            &attempt.machine.net,
            model,
            grant,
            attempt.journal,
            events,
        )?;
        let audit = Audit {
            measures: briefing.measures(),
            budget: grant.context_budget,
            trail: model.trail().clone(),
            is_outside: harness.is_some(),
        };

        let (agent, program) = match harness {
            None => (
                Agent::Builtin {
                    model: Box::new(model),
                    briefing,
                    tools: &grant.tools,
                    mcp,
                    mailbox: attempt.request.mailbox.clone(),
                },
                None,
            ),
            Some(name) => {
                let prompt = briefing.prompt();
                let (harness, program) =
                    Harness::prepare(name, config, grant, model, prompt, mcp, events)?;
                (Agent::Outside(harness), Some(program))
            }
        };
        Ok(Prepared {
            worker: Self::Agent(agent),
            extra_program: program,
            audit: Some(audit),
        })
    }

    /// Does the work in the sandbox of `shim`.
    pub(super) async fn run(
        &self,
        shim: Shim,
        events: &Events,
        deadline: &Deadline,
    ) -> Result<(), Reason> {
        match self {
            Self::Command(command) => script::run(command, shim, events).await,
            Self::Agent(agent) => agent.run(&shim, events, deadline).await,
        }
    }

    /// Waits until all spending has been reported. Call it once the container is dead.
    pub(super) async fn finish(self) {
        if let Self::Agent(Agent::Outside(harness)) = self {
            harness.finish().await;
        }
    }
}
