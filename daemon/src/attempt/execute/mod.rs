//! The fourth step: runs the phase in its sandbox, and reads what it left.

mod agent;
pub(super) mod collect;
mod worker;

use connect_protocol::Reason;

use self::collect::Collected;
use self::worker::{Prepared, Worker};
use super::context::AttemptContext;
use super::gate::Go;
use super::resolve::Resolved;
use super::results::Results;
use crate::deadline::Deadline;
use crate::journal::Step;
use crate::repo::Repo;
use crate::sandbox::{self, Role, SandboxSpec, Sandboxes, SetupResult};

/// A phase that has run, well or badly.
pub(super) struct Executed {
    /// How its command or its agent ended.
    pub(super) ending: Result<(), Reason>,
    /// Its changes, or why they could not be read.
    pub(super) collected: Result<Collected, Reason>,
    /// The repository, which now also knows what the phase made of a merge.
    pub(super) repo: Repo,
    /// The folders that the set-up had filled for it.
    pub(super) setup: Option<SetupResult>,
}

/// Runs the phase, and stores its outbox and its patch in `results`.
///
/// It fails if the sandbox did not start or is not known to be dead, because then there is nothing to read.
pub(super) async fn execute(
    attempt: &AttemptContext<'_>,
    sandboxes: &Sandboxes<'_>,
    resolved: &Resolved<'_>,
    go: Go,
    results: &mut Results,
) -> Result<Executed, Reason> {
    let image = sandboxes.find_images().await?;
    let Prepared {
        worker,
        extra_program,
        audit,
    } = Worker::prepare(attempt, resolved)?;
    let record_start = || attempt.record_start(image);
    let spec = SandboxSpec {
        role: Role::Phase,
        workspace: Some(go.workspace),
        inbox: Some(&attempt.inbox),
        setup: go.setup.as_ref(),
        variables: resolved.amendments.variables.clone(),
        extra_program,
        on_start: Some(&record_start),
    };
    let work = |shim| worker.run(shim, attempt.events, &go.deadline);
    let stopped = sandbox::run(sandboxes, spec, &go.deadline, work).await;
    worker.finish().await;
    if let Some(audit) = audit
        && attempt.draft.has_started()
    {
        results.owe_audit(audit);
    }
    let stopped = stopped?;

    attempt.announce(Step::Collect);
    let ending = stopped.ending();
    let mut repo = resolved.repo.clone();
    let collecting = collect::collect(attempt, resolved.admitted, stopped, &mut repo, results);
    let collected = Deadline::of_collecting()
        .bound(attempt.events, collecting)
        .await;
    Ok(Executed {
        ending,
        collected,
        repo,
        setup: go.setup,
    })
}
