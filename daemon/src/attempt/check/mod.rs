//! Adds to the steps of a phase that is a check. For any other phase, these functions do nothing.
//!
//! ```text
//! resolve → begin → gate → execute → judge → publish → conclude
//! ```
//!
//! A check has no `edit`, so `publish` finds nothing to push. The commit's own code runs in its sandbox, so
//! nothing in the outbox may speak for the check: the daemon writes its verdict and its summary.

mod evidence;
mod status;
mod summary;

use std::sync::{Mutex, MutexGuard};

use connect_policy::{APPROVED, Work};
use connect_protocol::check::{CheckResult, Evidence};
use connect_protocol::{Outcome, Reason, ReasonCode};

use self::evidence::Trials;
use super::context::AttemptContext;
use super::execute::Executed;
use super::resolve::Resolved;
use super::results::Results;
use crate::forge::page::CheckState;
use crate::outbox::{QUESTION, SUMMARY, VERDICT};
use crate::repo::Oid;
use crate::sandbox::Sandboxes;
use crate::secrets;
use crate::store::StateError;

/// A check whose commit is known.
struct BegunCheck {
    result: CheckResult,
    /// The commit that `result` names as its base, and that the evidence compares with.
    merge_base: Oid,
    /// Whether the forge is to get its status.
    has_status: bool,
}

/// Carries a check from [`begin`] to [`conclude`], whichever step between them fails.
#[derive(Default)]
pub(super) struct OpenCheck(Mutex<Option<BegunCheck>>);

impl OpenCheck {
    fn lock(&self) -> MutexGuard<'_, Option<BegunCheck>> {
        self.0.lock().expect("no panic while it is locked")
    }

    /// Returns the check's merge base. `None` unless a check has begun.
    fn merge_base(&self) -> Option<Oid> {
        self.lock().as_ref().map(|begun| begun.merge_base.clone())
    }
}

/// Records which commit is checked, and tells the forge that the check has begun.
pub(super) async fn begin(
    attempt: &AttemptContext<'_>,
    resolved: &Resolved<'_>,
    open: &OpenCheck,
) -> Result<(), Reason> {
    let grant = resolved.grant();
    let (Some(check), Work::Command(command)) = (&grant.check, &grant.work) else {
        return Ok(());
    };
    // A person's shell takes the command's place.
    if attempt.request.shell.is_some() {
        return Ok(());
    }
    let repo = &resolved.repo;
    let commit = attempt.events.unless_ended(repo.describe_start()).await?;
    let merge_base = repo.fork_point().await;
    let has_devcontainer = !attempt.request.phase.devcontainer.is_off();
    if has_devcontainer || grant.setup.is_some() {
        let asking = repo.require_trusted_apart(&grant.git, &merge_base);
        attempt.events.unless_ended(asking).await?;
    }

    let result = CheckResult {
        commit: commit.id.clone(),
        merge_base: merge_base.to_string(),
        command: secrets::masker().text(command),
        pinned: check.is_pinned,
        passed: false,
        status_problem: None,
    };
    attempt.draft.record_commit(commit);
    attempt.draft.record_check(result.clone());

    let has_status = status::is_due(attempt, repo);
    // Before the forge is told, because this future is dropped if an image cannot be found meanwhile.
    *open.lock() = Some(BegunCheck {
        result: result.clone(),
        merge_base,
        has_status,
    });
    if has_status {
        status::post_unfinished(attempt, &result).await;
    }
    Ok(())
}

/// Takes out of the artefacts what would speak for the check, and gathers its evidence.
pub(super) async fn judge(
    attempt: &AttemptContext<'_>,
    sandboxes: &Sandboxes<'_>,
    resolved: &Resolved<'_>,
    open: &OpenCheck,
    executed: &Executed,
    results: &mut Results,
) -> Result<(), Reason> {
    let grant = resolved.grant();
    let (Some(merge_base), Work::Command(command)) = (open.merge_base(), &grant.work) else {
        return Ok(());
    };
    results.verdict = None;
    for name in [QUESTION, SUMMARY, VERDICT] {
        results.artefacts.discard(name).map_err(StateError)?;
    }
    // An attempt that has been ended starts no more work.
    if grant.compared_tests().is_empty() || attempt.events.end_reason().is_some() {
        return Ok(());
    }
    let trials = Trials {
        attempt,
        sandboxes,
        resolved,
        setup: executed.setup.as_ref(),
        command,
    };
    let has_passed = executed.ending.is_ok() && executed.collected.is_ok();
    results.evidence = Some(trials.gather_evidence(merge_base, has_passed).await?);
    Ok(())
}

/// Gives the check its verdict and its summary, and tells the forge how it has ended.
pub(super) async fn conclude(
    attempt: &AttemptContext<'_>,
    open: OpenCheck,
    ending: &Result<Outcome, Reason>,
    results: &mut Results,
) {
    let Some(begun) = open.lock().take() else {
        return;
    };
    let mut result = begun.result;
    let findings = results.evidence.iter().flat_map(Evidence::findings);
    let findings: Vec<_> = findings.collect();
    let state = match ending {
        Ok(Outcome::Completed) => {
            let verdict = findings.first().map_or(APPROVED, |first| first.as_str());
            results.verdict = Some(verdict.to_owned());
            results.put_or_warn(VERDICT, &format!("{verdict}\n"));
            result.passed = true;
            CheckState::Passed(findings)
        }
        Err(reason) if reason.code != ReasonCode::Cancelled => CheckState::Failed(reason.code),
        Err(_stopped) => return,
        // A stop point has held it, so there is nothing to sign.
        Ok(_) => return attempt.draft.forget_check(),
    };

    let summary = summary::of(&result, ending.as_ref().err(), results.evidence.as_ref());
    for line in summary.lines().filter(|line| !line.is_empty()) {
        attempt.events.note(line);
    }
    results.put_or_warn(SUMMARY, &summary);
    if begun.has_status {
        result.status_problem = status::post_ending(attempt, &result, &state).await.err();
    }
    attempt.draft.record_check(result);
}
