//! A phase that opens a pull request.

use connect_policy::{Refusal, RunBranch};
use connect_protocol::{AttemptResult, Outcome, Reason, ReasonCode};

use super::{Machine, Order};
use crate::forge::{ForgeError, Repository, page};
use crate::journal::{Events, one_line};

const MAX_REVIEWERS: usize = 20;

/// The attempt fills in the result's usage, denials and branch, and adds a `summary.md`.
pub async fn run(
    machine: &Machine,
    order: &Order,
    branch: &RunBranch,
    events: &Events,
) -> Result<AttemptResult, Reason> {
    let failed = |error: ForgeError| Reason::new(ReasonCode::Git, one_line(&error.to_string(), 600));
    let refused = |refusal: Refusal| Reason::new(ReasonCode::Policy, refusal);
    let repository =
        Repository::open(&machine.config, &machine.net, &order.repository).await.map_err(failed)?;
    let default = repository.default_branch().await.map_err(failed)?;
    let base = order.base.clone().unwrap_or_else(|| default.clone());
    branch.apart_from(&default).and_then(|()| branch.apart_from(&base)).map_err(refused)?;
    let Some(tip_message) = repository.tip_message(branch).await.map_err(failed)? else {
        let message = format!("there is nothing to deliver: no phase has pushed to {}", branch.name());
        return Err(Reason::new(ReasonCode::Git, message));
    };
    if !order.may_push().await {
        return Err(Reason::new(ReasonCode::Cancelled, "the attempt's lease has ended"));
    }

    let delivery = order.delivery.as_ref();
    let title = delivery.map(|delivery| one_line(&delivery.title, 200)).filter(|title| !title.is_empty());
    let title = title.unwrap_or_else(|| branch.name().to_string());
    let body = page::pull_request(&order.run, delivery, branch, tip_message.contains("[skip ci]"));
    let pull_request = repository.deliver(branch, &base, &title, &body).await.map_err(failed)?;
    events.note(format!("delivered {}", pull_request.html_url));
    // One at a time, because a forge refuses the whole list for one name that it does not know.
    for (number, reviewer) in order.phase.reviewers.iter().enumerate() {
        if number >= MAX_REVIEWERS {
            events.note(format!("only the first {MAX_REVIEWERS} reviewers were asked"));
            break;
        }
        if let Err(error) = repository.request_review(&pull_request, reviewer).await {
            events.note(format!("cannot ask {reviewer} to review: {error}"));
        }
    }
    Ok(AttemptResult {
        outcome: Outcome::Completed,
        reason: None,
        base: Some(base),
        pull_request: Some(one_line(&pull_request.html_url, 2000)),
        ..AttemptResult::failed(Reason::new(ReasonCode::Git, ""))
    })
}
