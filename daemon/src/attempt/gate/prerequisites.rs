//! Runs the commands that a phase `requires`. Each gets a sandbox of its own, and nothing that it does is kept.

use connect_policy::Requirement;
use connect_protocol::{Reason, ReasonCode};

use crate::attempt::context::AttemptContext;
use crate::attempt::error::Error;
use crate::attempt::resolve::{Resolved, requirements};
use crate::deadline::Deadline;
use crate::journal::one_line;
use crate::sandbox::{self, Role, SandboxSpec, Sandboxes, SetupResult, script};

/// Runs the commands in order, and fails at the first that does not succeed.
pub(super) async fn run_all(
    attempt: &AttemptContext<'_>,
    sandboxes: &Sandboxes<'_>,
    resolved: &Resolved<'_>,
    setup: Option<&SetupResult>,
    deadline: &Deadline,
) -> Result<(), Reason> {
    let mut number = 0;
    for requirement in &resolved.grant().requires {
        let Some(command) = &requirement.run else {
            continue;
        };
        number += 1;
        let role = Role::Prerequisite(number);
        let events = sandboxes.context().in_role(&role).events;
        events.note(format!("checking `{command}`"));

        let check = async {
            // A prerequisite judges the branch, not what an earlier attempt left unfinished.
            let repo = resolved.repo.without_resumed();
            let spec = SandboxSpec {
                workspace: Some(sandboxes.lay_out_to_discard(&repo, setup).await?),
                inbox: Some(&attempt.inbox),
                setup,
                variables: resolved.amendments.variables.clone(),
                ..SandboxSpec::new(role)
            };
            let work = |shim| script::run(command, shim, &events);
            sandbox::run(sandboxes, spec, deadline, work)
                .await?
                .ending()
        };
        let ending = deadline.enforce(&events, check).await;
        ending.map_err(|cause| explain(cause, requirement, command))?;
    }
    Ok(())
}

/// Says which command it was that failed.
fn explain(cause: Reason, requirement: &Requirement, command: &str) -> Reason {
    let command = one_line(command, 200);
    if cause.code == ReasonCode::Exit {
        let what = format!("`{command}` to succeed, and it failed");
        return requirements::unmet(requirement, what, &cause.message);
    }
    Error::Prerequisite { command, cause }.into()
}
