//! Picks out the checks among a run's attempts, for the page, the terminal and the pull request.

use connect_protocol::check::{CheckResult, Evidence, Remark};
use connect_protocol::runs::Attempt;
use connect_protocol::status::Ci;
use connect_protocol::{AttemptResult, ReasonCode};

/// The last attempt of a phase that is a check.
pub(crate) struct LatestCheck<'a> {
    pub attempt: &'a Attempt,
    pub check: &'a CheckResult,
    pub evidence: Option<&'a Evidence>,
    pub ending: Ending,
    /// Whether the branch has a later commit, of which it says nothing.
    pub is_outdated: bool,
}

/// How a check has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Passed,
    Failed,
    /// It was stopped, or its daemon died.
    Unfinished,
}

impl Ending {
    fn of(check: &CheckResult, result: &AttemptResult) -> Self {
        match &result.reason {
            _ if check.passed => Self::Passed,
            Some(reason) if reason.code == ReasonCode::Cancelled => Self::Unfinished,
            _ => Self::Failed,
        }
    }

    /// Returns it in the words that follow a check's name.
    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Unfinished => "did not finish",
        }
    }
}

impl LatestCheck<'_> {
    /// Returns what its evidence shows, the warnings first.
    pub(crate) fn remarks(&self) -> Vec<Remark<'_>> {
        self.evidence.map(Evidence::remarks).unwrap_or_default()
    }
}

/// Returns the last attempt of each check among `attempts`, which are in order.
///
/// `ci` knows the branch's last commit, also where another run or a person has pushed that.
pub(crate) fn latest<'a>(attempts: &'a [Attempt], ci: Option<&Ci>) -> Vec<LatestCheck<'a>> {
    let mut checks: Vec<LatestCheck<'a>> = Vec::new();
    for (index, attempt) in attempts.iter().enumerate() {
        let Some(result) = &attempt.result else {
            continue;
        };
        let Some(check) = &result.check else {
            continue;
        };
        let (earlier, later) = attempts.split_at(index);
        // A check can see a person's commit before the orchestrator has heard of it.
        let has_moved_on = ci.is_some_and(|ci| {
            ci.commit != check.commit && !pushed(earlier).any(|commit| commit == ci.commit)
        });
        checks.retain(|other| other.attempt.phase != attempt.phase);
        checks.push(LatestCheck {
            attempt,
            check,
            evidence: result.evidence.as_ref(),
            ending: Ending::of(check, result),
            is_outdated: has_moved_on || pushed(later).next().is_some(),
        });
    }
    checks
}

fn pushed(attempts: &[Attempt]) -> impl Iterator<Item = &str> {
    let results = attempts.iter().filter_map(|it| it.result.as_ref());
    results.filter_map(|result| result.commit.as_deref())
}
