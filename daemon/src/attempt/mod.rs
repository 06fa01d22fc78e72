//! Runs one attempt, as a line of steps. `connectd run` and `connectd serve` both come here.
//!
//! Each step takes the last one's value. What they leave for the result is gathered in `Results`.

mod admit;
mod check;
mod context;
mod deliver;
mod devcontainer;
mod draft;
mod error;
mod execute;
mod gate;
mod listing;
mod machine;
mod prepare;
mod preview;
mod publish;
mod reloads;
pub(crate) mod report;
mod request;
mod resolve;
mod results;
mod shell;
mod stops;
mod sweep;
#[cfg(test)]
mod tests;
mod trash;

use connect_policy::{Tool, Work};
use connect_protocol::{NOT_STARTED, Outcome, Reason};

use self::admit::{Admitted, admit};
use self::check::OpenCheck;
use self::context::AttemptContext;
pub(crate) use self::error::Error;
use self::gate::{Gate, gate};
pub(crate) use self::machine::Machine;
pub(crate) use self::preview::Preview;
pub(crate) use self::report::Finished;
pub(crate) use self::request::{AttemptRequest, LeaseState};
use self::resolve::resolve;
use self::results::Results;
pub(crate) use self::shell::request::{Attach, ShellRequest};
pub(crate) use self::sweep::sweep;
use crate::config::Policies;
use crate::journal::{Events, Journal};

/// Runs an attempt to its end, whatever that is, and writes its receipt to the journal.
///
/// To cancel it, call [`Events::end`]; do not drop the future.
pub(crate) async fn run(
    machine: &Machine,
    policies: &Policies,
    request: &AttemptRequest,
    journal: &Journal,
    events: &Events,
) -> Finished {
    let attempt = AttemptContext::new(machine, request, journal, events);
    let mut results = Results::new(&attempt);
    let check = OpenCheck::default();
    let ending = match admit(&attempt, policies).await {
        Ok(admitted) => {
            let steps = Box::pin(steps(&attempt, &admitted, &check, &mut results));
            reloads::record_during(&attempt, &admitted, steps).await
        }
        Err(refusal) => Err(refusal),
    };
    Box::pin(check::conclude(&attempt, check, &ending, &mut results)).await;
    attempt.clean_up().await;
    report::report(attempt, results, ending)
}

async fn steps(
    attempt: &AttemptContext<'_>,
    admitted: &Admitted<'_>,
    check: &OpenCheck,
    results: &mut Results,
) -> Result<Outcome, Reason> {
    let grant = admitted.grant();
    if grant.work == Work::Deliver {
        return deliver::deliver(attempt, admitted, results).await;
    }
    if let Some(shell) = &attempt.request.shell {
        shell::announce(attempt.events, shell);
    }
    let sandboxes = admitted.sandboxes(attempt);
    let (resolved, gate) = prepare::run(attempt, &sandboxes, || async {
        let resolved = resolve(attempt, admitted).await?;
        if grant.tools.contains(&Tool::Edit) || grant.check.is_some() {
            // Work that could not be signed is not begun.
            attempt.machine.signing_key().await?;
        }
        Box::pin(check::begin(attempt, &resolved, check)).await?;
        let gate = gate(attempt, &sandboxes, &resolved).await?;
        Ok((resolved, gate))
    })
    .await?;
    let go = match gate {
        Gate::Go(go) => go,
        Gate::Hold(points) => return stops::hold(attempt, &points, NOT_STARTED, results),
    };
    if let Some(shell) = &attempt.request.shell {
        let running = shell::run(attempt, &sandboxes, &resolved, *go, shell, results);
        return Box::pin(running).await;
    }
    let executed = Box::pin(execute::execute(
        attempt, &sandboxes, &resolved, *go, results,
    ))
    .await?;
    Box::pin(check::judge(
        attempt, &sandboxes, &resolved, check, &executed, results,
    ))
    .await?;
    Box::pin(publish::publish(attempt, resolved, executed, results)).await
}

/// Takes the same first two steps, and returns what the phase would get. Nothing is started.
pub(crate) async fn dry_run(
    machine: &Machine,
    policies: &Policies,
    request: &AttemptRequest,
    journal: &Journal,
    events: &Events,
) -> Result<Preview, Reason> {
    let attempt = AttemptContext::new(machine, request, journal, events);
    let admitted = admit(&attempt, policies).await?;
    let resolved = resolve(&attempt, &admitted).await?;
    Preview::of(&attempt, resolved)
}
