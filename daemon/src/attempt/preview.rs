//! Shows what a phase would get, for `--dry-run`.

use connect_policy::{Grant, PathPattern, RunBranch, StopPoint};
use connect_protocol::{DevContainerUse, Reason};

use super::context::AttemptContext;
use super::resolve::Resolved;
use super::stops;
use crate::agent::prompt::Briefing;

/// An attempt as far as it goes without starting anything.
pub(crate) struct Preview {
    /// The name of the policy's file.
    pub policy: String,
    pub grant: Grant,
    /// The dev container that is part of the grant, if any.
    pub devcontainer: Option<DevContainerUse>,
    pub branch: RunBranch,
    /// The grant's scope, with what `scope_from` adds.
    pub scope: Option<Vec<PathPattern>>,
    /// `None` for a phase without a model.
    pub briefing: Option<Briefing>,
    /// A sentence on each skill that the agent would not get.
    pub skills_left_out: Vec<String>,
    /// Those that would hold the phase before it starts.
    pub stops: Vec<StopPoint>,
}

impl Preview {
    /// Describes an attempt that has been resolved.
    pub(super) fn of(attempt: &AttemptContext<'_>, resolved: Resolved<'_>) -> Result<Self, Reason> {
        Ok(Self {
            stops: stops::at_start(&attempt.inbox, &resolved)?,
            policy: resolved.admitted.policy().name.clone(),
            grant: resolved.grant().clone(),
            devcontainer: attempt.draft.receipt().devcontainer,
            branch: resolved.admitted.branch().clone(),
            scope: resolved.write_rules.scope,
            briefing: resolved.briefing,
            skills_left_out: resolved.skills.left_out,
        })
    }
}
