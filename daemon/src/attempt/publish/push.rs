//! Commits changes that have passed their checks, and pushes the commit.

use std::time::Duration;

use connect_policy::Span;
use connect_protocol::{Outcome, Reason, ReasonCode};

use crate::attempt::context::AttemptContext;
use crate::attempt::error::Error;
use crate::attempt::report;
use crate::attempt::resolve::Resolved;
use crate::attempt::results::Results;
use crate::deadline::Deadline;
use crate::journal::Events;
use crate::repo::{self, Changes};

/// A commit and a push each get this long, even if `limits.timeout` is shorter.
const LEAST_TIME: Duration = Duration::from_secs(30);

/// Succeeds once the commit is on the remote, even if the attempt was stopped meanwhile.
///
/// `outcome` is what the attempt comes to if the commit lands.
pub(super) async fn commit_and_push(
    attempt: &AttemptContext<'_>,
    resolved: &Resolved<'_>,
    changes: &Changes,
    message: &str,
    outcome: Outcome,
    results: &mut Results,
) -> Result<(), Reason> {
    let events = attempt.events;
    let repo = &resolved.repo;
    let time = Span(resolved.grant().limits.timeout.0.max(LEAST_TIME));

    // Signing runs a program that can hang.
    let commits = tokio::select! {
        biased;
        reason = end_of("making the commit", time, events) => return Err(reason),
        commits = repo.commit(resolved.admitted.repo_context(attempt), changes, message) => commits?,
    };
    let commit = &commits.work;
    let ci_held = commits.hold.is_some();

    // No clock runs while this waits for the orchestrator.
    let asking = async { Ok::<_, Reason>(attempt.request.may_push().await) };
    if !events.unless_ended(asking).await? {
        return Err(Error::LeaseRanOut.into());
    }
    attempt.draft.record_commit(commits.described.clone());
    report::before_push(attempt, results, commit, ci_held, outcome)?;

    let error = match repo
        .push(changes, &commits, end_of("the push", time, events))
        .await
    {
        Ok(()) => {
            results.commit = Some(commit.to_string());
            results.ci_held = ci_held;
            return Ok(());
        }
        Err(error) => error,
    };
    if matches!(error, repo::Error::Unconfirmed(_)) {
        results.unconfirmed_commit = Some(commit.to_string());
    }
    let is_hold_kept = error.is_forbidden() && repo.is_held();
    let cause = Reason::from(error);
    if cause.code != ReasonCode::Conflict && !is_hold_kept {
        return Err(cause);
    }
    let fix = format!(
        "{}; run the phase again",
        results.artefacts.fate_of_changes()
    );
    Err(Error::WithFix { cause, fix }.into())
}

/// Waits until the attempt is ended, or `step` has had its time.
async fn end_of(step: &'static str, time: Span, events: &Events) -> Reason {
    let deadline = Deadline::of_limit(step, time);
    tokio::select! {
        reason = events.ended() => reason,
        reason = deadline.passed() => reason,
    }
}
