//! One attempt, from top to bottom. `connectd run` and `connectd serve` both come here.

pub mod agent;
mod collect;
mod command;
pub mod deliver;
pub mod egress;
mod machine;
mod order;
mod prepare;
mod publish;
mod report;

use connect_policy::{Grant, RunBranch, Work};
use connect_protocol::{Outcome, Reason, ReasonCode, Receipt};

pub use self::machine::{CLAIM, Machine, sweep};
pub use self::order::*;
use self::prepare::Stage;
use crate::config::Policies;
use crate::journal::{Event, Events, Journal, Step};
use crate::outbox::{Artefacts, QUESTION};
use crate::sandbox::DiskWatch;

pub struct Finished {
    pub receipt: Receipt,
    /// False when the attempt was turned down before anything ran.
    pub started: bool,
}

struct Attempt<'a> {
    machine: &'a Machine,
    order: &'a Order,
    journal: &'a Journal,
    events: &'a Events,
    /// Filled in step by step.
    receipt: Receipt,
    artefacts: Artefacts,
    started: bool,
    /// Whether the engine may have a container of this attempt's.
    containers: bool,
    disk: Option<DiskWatch>,
}

/// Runs an attempt to its end, whatever that is, and writes its receipt to the journal.
/// To cancel it, call [`Events::end`]; do not drop the future.
pub async fn run(
    machine: &Machine,
    policies: &Policies,
    order: &Order,
    journal: &Journal,
    events: &Events,
) -> Finished {
    let (receipt, artefacts) = (report::blank(order, journal), Artefacts::new(journal.artefacts()));
    let mut attempt = Attempt {
        machine,
        order,
        journal,
        events,
        receipt,
        artefacts,
        started: false,
        containers: false,
        disk: None,
    };
    let outcome = Box::pin(attempt.steps(policies)).await;

    attempt.step(Step::Remove);
    if journal.scratch().exists() {
        machine.discard_scratch(journal, attempt.containers);
    }
    attempt.step(Step::Report);
    attempt.report(outcome)
}

impl Attempt<'_> {
    async fn steps(&mut self, policies: &Policies) -> Result<Outcome, Reason> {
        self.step(Step::Admit);
        let (grant, branch) =
            self.admit(policies).map_err(|refusal| Reason::new(ReasonCode::Policy, refusal))?;
        if grant.work == Work::Deliver {
            self.started = true;
            let result =
                self.unless_ended(deliver::run(self.machine, self.order, &branch, self.events)).await?;
            self.receipt.result =
                connect_protocol::AttemptResult { branch: Some(branch.name().clone()), ..result };
            return self.receipt.result.reason.take().map_or(Ok(self.receipt.result.outcome), Err);
        }

        self.step(Step::Prepare);
        let (mut workspace, mut stage) = self.prepare_and_start(&grant, &branch).await?;

        self.step(Step::Drive);
        let driven = self.drive(&grant, &mut stage).await;

        self.step(Step::Stop);
        let Stage { mut sandbox, agent, egress, remains } = stage;
        let stopped = sandbox.stop().await;
        if let Some(agent) = agent {
            agent.finish().await;
        }
        egress.finish().await;
        // Nothing is read while a process could still be writing.
        stopped?;

        // The engine removes the container meanwhile.
        let (removed, outcome) = tokio::join!(sandbox.remove(), async {
            self.step(Step::Collect);
            let within_limit = self.check_disk(driven).await;
            let collected = self.collect(&grant, &workspace, remains).await;
            let changes = within_limit.and(collected)?;

            self.step(Step::Publish);
            if let Some(changes) = changes {
                self.publish(&grant, &mut workspace, &changes).await?;
            }
            Ok(if self.artefacts.has(QUESTION) { Outcome::NeedsInput } else { Outcome::Completed })
        });
        self.containers = removed.is_err();
        outcome
    }

    fn admit(&mut self, policies: &Policies) -> Result<(Grant, RunBranch), connect_policy::Refusal> {
        let Order { repository, phase, run, .. } = self.order;
        let file =
            if self.order.listed { policies.listing(repository) } else { policies.for_operator(repository) }?;
        self.receipt.policy_sha256 = Some(file.sha256.clone());
        let mut grant = file.policy.admit(phase)?;
        grant.limits.budget_usd =
            grant.limits.budget_usd.min(self.order.budget_cap.unwrap_or(grant.limits.budget_usd));
        let branch = grant.git.admit_branch(self.order.branch.as_ref(), run)?;

        self.events.limit_log(grant.limits.log);
        self.receipt.limits = Some(grant.limits.clone());
        self.receipt.result.branch = Some(branch.name().clone());
        Ok((grant, branch))
    }

    /// Runs the phase until it is done, or a limit or a person ends it.
    async fn drive(&self, grant: &Grant, stage: &mut Stage) -> Result<(), Reason> {
        let shim = stage.sandbox.shim();
        let work = async {
            stage.remains.open_view(shim).await?;
            stage.egress.serve(shim).await?;
            match (&mut stage.agent, &grant.work) {
                (Some(agent), _) => agent.drive(shim).await,
                (None, Work::Command(line)) => command::run(line, shim, self.events).await,
                (None, _) => Ok(()),
            }
        };
        let driven = tokio::select! {
            driven = work => driven,
            reason = self.events.ended() => Err(reason),
            Some(reason) = async { Some(self.disk.as_ref()?.run(shim).await) } => Err(reason),
            () = tokio::time::sleep(grant.limits.timeout.0) => {
                let message = format!("the phase ran for more than {}; raise `limits.timeout`", grant.limits.timeout);
                Err(Reason::new(ReasonCode::Timeout, message))
            }
        };
        // A limit that was hit is the cause of whatever else went wrong, or seemed to go well.
        self.events.end_reason().map_or(driven, Err)
    }

    /// Gives up `work` if the attempt is ended first.
    async fn unless_ended<T>(&self, work: impl Future<Output = Result<T, Reason>>) -> Result<T, Reason> {
        tokio::select! {
            biased;
            reason = self.events.ended() => Err(reason),
            done = work => done,
        }
    }

    fn step(&self, step: Step) {
        self.events.emit(Event::Step(step));
    }
}

/// `serve` spawns attempts, so this must keep compiling.
const _: () = {
    fn _is_send(
        machine: &Machine,
        policies: &Policies,
        order: &Order,
        journal: &Journal,
        events: &Events,
    ) -> impl Send {
        async {
            (
                run(machine, policies, order, journal, events).await,
                sweep(machine).await,
                machine.ready().await,
            )
        }
    }
};
