//! What an attempt is asked to do.

use connect_policy::{BranchName, Id, Phase, RepoUrl, Usd};

#[derive(Debug, Clone)]
pub struct Order {
    pub run: Id,
    pub phase: Phase,
    pub repository: RepoUrl,
    /// Whether the policy must list the repository. Only an operator's own `--repo` need not be.
    pub listed: bool,
    /// `None` is the repository's default branch.
    pub base: Option<BranchName>,
    /// `None` is the policy's prefix followed by the run's id.
    pub branch: Option<BranchName>,
    /// Lowers the phase's budget.
    pub budget_cap: Option<Usd>,
}

impl Order {
    pub fn new(run: Id, phase: Phase, repository: RepoUrl) -> Self {
        Self { run, phase, repository, listed: true, base: None, branch: None, budget_cap: None }
    }

    /// Asked just before the push.
    pub async fn may_push(&self) -> bool {
        true
    }
}
