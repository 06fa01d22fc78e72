//! The fifth step: judges what the phase left, pushes it if it may be, and else leaves it for the next attempt.

mod hand_on;
mod lost_work;
mod message;
mod paths;
mod push;
mod review;

use connect_policy::{Grant, Tool, Work};
use connect_protocol::{Outcome, Reason, ReasonCode};

use self::review::{Review, Reviewed};
use super::context::AttemptContext;
use super::error::Error;
use super::execute::Executed;
use super::execute::collect::refuse_unreadable;
use super::resolve::Resolved;
use super::results::Results;
use super::stops;
use crate::journal::Step;
use crate::outbox::QUESTION;
use crate::sdd;
use crate::store::StateError;

/// Returns the attempt's outcome. A commit that was pushed is in `results`.
pub(super) async fn publish(
    attempt: &AttemptContext<'_>,
    resolved: Resolved<'_>,
    executed: Executed,
    results: &mut Results,
) -> Result<Outcome, Reason> {
    let Executed {
        ending,
        collected,
        repo,
        ..
    } = executed;
    let resolved = &Resolved { repo, ..resolved };
    let collected = match collected {
        Ok(collected) => collected,
        Err(cause) => return Err(fail_unread(attempt, resolved, ending, cause, results).await),
    };
    lost_work::name(
        attempt,
        resolved,
        collected.changes.as_ref(),
        ending.is_err(),
        results,
    );

    // Whatever the outcome, because a failed attempt's patch leaves the machine too.
    let review = review::review(attempt, resolved, collected.changes, results).await;
    // Even after a failure, so that one more attempt can mend all that is wrong.
    let findings = apply_findings(attempt, resolved, results).await;

    let outcome = match ending.and(findings) {
        Ok(()) => conclude(attempt, resolved, &review, &collected.questions, results).await,
        Err(reason) => Err(reason),
    };
    if outcome != Ok(Outcome::Completed) {
        hand_on::leave(attempt, resolved, &review, outcome.as_ref().err(), results).await;
    }
    outcome
}

/// Returns why an attempt fails whose workspace could not be read, because of `cause`.
async fn fail_unread(
    attempt: &AttemptContext<'_>,
    resolved: &Resolved<'_>,
    ending: Result<(), Reason>,
    cause: Reason,
    results: &mut Results,
) -> Reason {
    let failure = ending.err().unwrap_or_else(|| cause.clone());
    if failure != cause {
        attempt.events.note(format!(
            "the phase's changes could not be read: {}",
            cause.message
        ));
    }
    if cause.code != ReasonCode::Disk {
        hand_on::leave(
            attempt,
            resolved,
            &Review::Failed(cause),
            Some(&failure),
            results,
        )
        .await;
    }
    failure
}

/// Lets the phase's method of working, if it has one, add artefacts or fail the attempt.
async fn apply_findings(
    attempt: &AttemptContext<'_>,
    resolved: &Resolved<'_>,
    results: &mut Results,
) -> Result<(), Reason> {
    let findings = sdd::after(
        resolved.grant(),
        &resolved.repo,
        &attempt.inbox,
        &results.artefacts,
    )
    .await?;
    for (name, text) in findings.artefacts {
        let stored = match text {
            Some(text) => results.artefacts.put(name, &text),
            None => results.artefacts.discard(name),
        };
        stored.map_err(StateError)?;
    }
    for note in findings.notes {
        attempt.events.note(note);
    }
    findings.failure.map_or(Ok(()), Err)
}

/// Ends a phase whose own work went well.
async fn conclude(
    attempt: &AttemptContext<'_>,
    resolved: &Resolved<'_>,
    review: &Review,
    questions: &[String],
    results: &mut Results,
) -> Result<Outcome, Reason> {
    let reviewed = match review {
        Review::Failed(reason) => return Err(reason.clone()),
        Review::NoChanges => None,
        Review::Done(reviewed) => {
            reviewed.refuse_leaks()?;
            refuse_unreadable(&reviewed.changes, &results.artefacts)?;
            Some(reviewed)
        }
    };
    results.ask(questions)?;

    attempt.announce(Step::Publish);
    let outcome = if results.artefacts.has(QUESTION) {
        Outcome::NeedsInput
    } else {
        Outcome::Completed
    };
    match reviewed {
        Some(reviewed) => push_if_allowed(attempt, resolved, reviewed, outcome, results).await,
        None => {
            results.nothing_changed = is_editing_agent(resolved.grant());
            Ok(outcome)
        }
    }
}

fn is_editing_agent(grant: &Grant) -> bool {
    matches!(grant.work, Work::Agent { .. }) && grant.tools.contains(&Tool::Edit)
}

/// Pushes the changes, unless a conflict, a rule or a stop point keeps them back.
async fn push_if_allowed(
    attempt: &AttemptContext<'_>,
    resolved: &Resolved<'_>,
    reviewed: &Reviewed,
    outcome: Outcome,
    results: &mut Results,
) -> Result<Outcome, Reason> {
    let message = message::of_commit(attempt, resolved.admitted, &results.artefacts)?;

    if let Some(why) = reviewed.open_conflict(&resolved.repo).await? {
        let error = Error::Unresolved(why.clone());
        attempt.events.note(error.to_string());
        if outcome != Outcome::NeedsInput {
            return Err(error.into());
        }
        // The question is probably about that conflict, and must reach a person.
        results.ask(&[format!("Nothing was pushed, because {why}.")])?;
        return Ok(outcome);
    }

    let reached = paths::check(attempt, resolved, reviewed).await?;
    let holding = stops::before_push(&attempt.inbox, reached)?;
    if !holding.is_empty() {
        let state = format!(
            "Nothing was pushed; {}.",
            results.artefacts.fate_of_changes()
        );
        return stops::hold(attempt, &holding, &state, results);
    }

    push::commit_and_push(
        attempt,
        resolved,
        &reviewed.changes,
        &message,
        outcome,
        results,
    )
    .await?;
    Ok(outcome)
}
