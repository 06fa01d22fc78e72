//! Picks out the checks among a run's attempts, for the page and the terminal.

use connect_protocol::check::{CheckResult, Evidence, Remark};
use connect_protocol::runs::Attempt;

/// The last attempt of a phase that is a check.
pub(crate) struct LatestCheck<'a> {
    pub attempt: &'a Attempt,
    pub check: &'a CheckResult,
    /// What its evidence shows, the warnings first.
    pub remarks: Vec<Remark<'a>>,
    /// Whether a later attempt has pushed, so that it says nothing of the run's last commit.
    pub is_outdated: bool,
}

/// Returns the last attempt of each check among `attempts`, which are in order.
pub(crate) fn latest(attempts: &[Attempt]) -> Vec<LatestCheck<'_>> {
    let mut checks: Vec<LatestCheck<'_>> = Vec::new();
    let mut is_outdated = false;
    for attempt in attempts.iter().rev() {
        let Some(result) = &attempt.result else {
            continue;
        };
        is_outdated |= result.commit.is_some();
        let is_superseded = checks.iter().any(|it| it.attempt.phase == attempt.phase);
        if let Some(check) = &result.check
            && !is_superseded
        {
            let remarks = result.evidence.iter().flat_map(Evidence::remarks);
            checks.push(LatestCheck {
                attempt,
                check,
                remarks: remarks.collect(),
                is_outdated,
            });
        }
    }
    checks.reverse();
    checks
}
