//! Describes what an attempt is asked to do.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use connect_policy::{BranchName, Id, ModelRef, Phase, RepoUrl, Usd};
use connect_protocol::forge::Person;
use connect_protocol::work::Delivery;
use tokio::sync::watch;

use super::shell::request::ShellRequest;
use crate::config::Policies;
use crate::mailbox::Mailbox;
use crate::repo::Start;

/// A phase to run, and where. Nothing in it has been admitted yet.
#[derive(Clone)]
pub(crate) struct AttemptRequest {
    pub run: Id,
    pub phase: Phase,
    pub repository: RepoUrl,
    /// Whether the policy must list the repository. Only an operator's own `--repo` need not be.
    pub listed: bool,
    /// `None` is the repository's default branch.
    pub base: Option<BranchName>,
    /// Where an operator wants the attempt to start, in place of `base`. `None` for an orchestrator's.
    pub start: Option<Start>,
    /// `None` is the policy's prefix followed by the run's id.
    pub branch: Option<BranchName>,
    /// A commit of the run's earlier work, which the branch must contain.
    pub must_contain: Option<String>,
    /// Lowers the phase's budget.
    pub budget_cap: Option<Usd>,
    /// What a pull request should say.
    pub delivery: Option<Delivery>,
    /// The people whom the commit credits.
    pub asked_by: Vec<Person>,
    /// The run's page, to which a check's status links.
    pub run_url: Option<String>,
    /// `None` when nobody else could be given the same work.
    pub lease: Option<watch::Receiver<LeaseState>>,
    /// The machine's policies, where they can be reloaded while the attempt runs.
    pub reloads: Option<watch::Receiver<Arc<Policies>>>,
    /// A person's shell, to run in place of the phase's work. Nothing is published then.
    pub shell: Option<Arc<ShellRequest>>,
    /// Where people can send messages to the agent while it runs.
    pub mailbox: Option<Mailbox>,
}

/// Whether the attempt is still this machine's.
#[derive(Debug, Clone, Copy)]
pub(crate) enum LeaseState {
    Unconfirmed,
    /// By two clocks: the steady one stands still while the machine sleeps, and the other can be set back.
    Until(Instant, SystemTime),
    Ended,
}

impl LeaseState {
    /// Returns a lease that lasts for `length` from a moment on the steady clock and the wall clock.
    pub(crate) fn new((steady, wall): (Instant, SystemTime), length: Duration) -> Self {
        Self::Until(steady + length, wall + length)
    }

    /// Returns whether the lease is known to be good now.
    pub(crate) fn holds(&self) -> bool {
        match *self {
            Self::Until(steady, wall) => Instant::now() < steady && SystemTime::now() < wall,
            Self::Unconfirmed | Self::Ended => false,
        }
    }

    fn has_ended(&self) -> bool {
        matches!(self, Self::Ended)
    }
}

impl AttemptRequest {
    /// Returns a request with every choice left to its default.
    pub(crate) fn new(run: Id, phase: Phase, repository: RepoUrl) -> Self {
        Self {
            run,
            phase,
            repository,
            listed: true,
            base: None,
            start: None,
            branch: None,
            must_contain: None,
            budget_cap: None,
            delivery: None,
            asked_by: Vec::new(),
            run_url: None,
            lease: None,
            reloads: None,
            shell: None,
            mailbox: None,
        }
    }

    /// Returns the model that the attempt is to use.
    pub(super) fn model(&self) -> Option<&ModelRef> {
        self.phase.model.as_ref().filter(|_| self.shell.is_none())
    }

    /// Returns whether the attempt may still change the remote. While that is unknown, it waits.
    pub(crate) async fn may_push(&self) -> bool {
        let Some(mut lease) = self.lease.clone() else {
            return true;
        };
        let known = lease
            .wait_for(|lease| lease.holds() || lease.has_ended())
            .await;
        known.is_ok_and(|lease| !lease.has_ended())
    }
}
