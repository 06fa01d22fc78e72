//! A phase that opens a pull request.

use connect_policy::RunBranch;
use connect_protocol::{AttemptResult, Reason, ReasonCode};

use super::{Machine, Order};
use crate::journal::Events;

/// The attempt fills in the result's usage, denials and branch, and adds a `summary.md`.
pub async fn run(
    _machine: &Machine,
    _order: &Order,
    _branch: &RunBranch,
    _events: &Events,
) -> Result<AttemptResult, Reason> {
    Err(Reason::new(ReasonCode::Host, "no forge is configured"))
}
