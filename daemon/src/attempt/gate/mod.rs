//! The third step: decides whether the phase may start. Stop points come first, then set-up and prerequisites.

mod as_root;
mod prerequisites;
mod setup;

use connect_policy::StopPoint;
use connect_protocol::Reason;

use super::context::AttemptContext;
use super::resolve::Resolved;
use super::stops;
use crate::deadline::Deadline;
use crate::sandbox::{Layout, Sandboxes, SetupResult};

/// Whether the phase may start.
pub(super) enum Gate {
    Go(Box<Go>),
    /// A person must approve these first.
    Hold(Vec<StopPoint>),
}

/// What the phase starts with, now that it may.
pub(super) struct Go {
    pub(super) workspace: Layout,
    pub(super) setup: Option<SetupResult>,
    /// The phase shares it with its prerequisites, so its clock may be running.
    pub(super) deadline: Deadline,
}

/// Holds the phase, or runs what must come before it and lays out its files.
pub(super) async fn gate(
    attempt: &AttemptContext<'_>,
    sandboxes: &Sandboxes<'_>,
    resolved: &Resolved<'_>,
) -> Result<Gate, Reason> {
    let holding = stops::at_start(&attempt.inbox, resolved)?;
    if !holding.is_empty() {
        return Ok(Gate::Hold(holding));
    }
    if let Some(news) = resolved.earlier.news() {
        attempt.events.note(news);
    }

    let grant = resolved.grant();
    let has_prerequisites = grant
        .requires
        .iter()
        .any(|requirement| requirement.run.is_some());
    if has_prerequisites || grant.as_root.is_some() || grant.setup.is_some() {
        attempt.draft.record_image(sandboxes.find_images().await?)?;
    }
    let timeout = grant.limits.timeout;
    Deadline::around_setup(timeout)
        .enforce(attempt.events, as_root::run_or_reuse(attempt, sandboxes))
        .await?;
    let setting_up = setup::run_or_reuse(attempt, sandboxes, resolved);
    let setup = Deadline::around_setup(timeout)
        .enforce(attempt.events, setting_up)
        .await?;

    let timed = if has_prerequisites {
        "the phase and its checks"
    } else {
        "the phase"
    };
    let deadline = Deadline::of_limit(timed, timeout);
    prerequisites::run_all(attempt, sandboxes, resolved, setup.as_ref(), &deadline).await?;

    let workspace = Box::pin(sandboxes.lay_out_for_phase(&resolved.repo, setup.as_ref())).await?;
    Ok(Gate::Go(Box::new(Go {
        workspace,
        setup,
        deadline,
    })))
}
