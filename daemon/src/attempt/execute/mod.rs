//! The fourth step: runs the phase in its sandbox, and reads what it left.

mod agent;
pub(super) mod collect;
mod worker;

use std::sync::Arc;

use connect_protocol::Reason;

use self::collect::Collected;
use self::worker::{Prepared, Worker};
use super::context::AttemptContext;
use super::gate::Go;
use super::resolve::Resolved;
use super::results::Results;
use crate::deadline::Deadline;
use crate::journal::Step;
use crate::mcp::{self, McpTools};
use crate::repo::Repo;
use crate::sandbox::{self, Role, SandboxSpec, Sandboxes, SetupResult, Stopped};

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
    let Go {
        workspace,
        setup,
        deadline,
    } = go;
    let spec = SandboxSpec {
        workspace: Some(workspace),
        inbox: Some(&attempt.inbox),
        setup: setup.as_ref(),
        variables: resolved.amendments.variables.clone(),
        files: resolved.skills.files(),
        ..SandboxSpec::new(Role::Phase)
    };
    let running =
        async |mcp| run_phase(attempt, sandboxes, resolved, spec, &deadline, mcp, results).await;
    let stopped = mcp::with_tools(sandboxes, &deadline, running).await?;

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
        setup,
    })
}

/// Runs the phase's worker in the sandbox of `spec`, until that is dead.
async fn run_phase(
    attempt: &AttemptContext<'_>,
    sandboxes: &Sandboxes<'_>,
    resolved: &Resolved<'_>,
    spec: SandboxSpec<'_>,
    deadline: &Deadline,
    mcp: Arc<McpTools>,
    results: &mut Results,
) -> Result<Stopped, Reason> {
    let image = sandboxes.find_images().await?;
    let Prepared {
        worker,
        extra_program,
        audit,
    } = Worker::prepare(attempt, resolved, mcp)?;
    let record_start = || attempt.record_start(image);
    let spec = SandboxSpec {
        extra_program,
        on_start: Some(&record_start),
        ..spec
    };
    let work = |shim| worker.run(shim, attempt.events, deadline);
    let stopped = sandbox::run(sandboxes, spec, deadline, work).await;
    worker.finish().await;
    if let Some(audit) = audit
        && attempt.draft.has_started()
    {
        results.owe_audit(audit);
    }
    Ok(stopped?)
}
