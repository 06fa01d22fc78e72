//! Posts a check's commit status.
//!
//! The daemon that has run the check posts it. No errand does, so an orchestrator cannot have one made up.
//! A status that cannot be posted fails no check: without it, a branch that requires it stays closed.

use connect_protocol::check::CheckResult;

use crate::attempt::context::AttemptContext;
use crate::deadline::Deadline;
use crate::forge::page::{CheckState, CheckStatus};
use crate::forge::{self, ForgeError, Patience, Repository};
use crate::journal::one_line;
use crate::repo::Repo;

/// The most characters of the reason why a status was not posted.
const PROBLEM_LENGTH: usize = 600;

/// Returns whether the forge is to get the status of the commit at which `repo` starts. If not, and a
/// person might expect one, the log says why.
pub(super) fn is_due(attempt: &AttemptContext<'_>, repo: &Repo) -> bool {
    let request = attempt.request;
    if request.repository.is_local() {
        return false;
    }
    let obstacle = if !forge::is_set_up(&attempt.machine.config, &request.repository) {
        "connectd.toml has no [forges.NAME] for the repository"
    } else if request.listed && !repo.is_branch_on_remote() {
        // An operator may have any commit checked. An orchestrator reaches only its runs' branches.
        "no phase has pushed to the run's branch"
    } else {
        return true;
    };
    let note = format!("the check gets no commit status, because {obstacle}");
    attempt.events.note(note);
    false
}

/// Posts that the check has begun. It tries once, because the check does not wait for that.
pub(super) async fn post_unfinished(attempt: &AttemptContext<'_>, check: &CheckResult) {
    let posted = tokio::select! {
        biased;
        _ = attempt.events.ended() => return,
        posted = post(attempt, check, &CheckState::Unfinished) => posted,
    };
    if let Err(error) = posted {
        let note = format!("cannot tell the forge that the check has begun: {error}");
        attempt.events.note(note);
    }
}

/// Posts how the check has ended, through rate limits and a short outage. Returns why it could not.
pub(super) async fn post_ending(
    attempt: &AttemptContext<'_>,
    check: &CheckResult,
    state: &CheckState,
) -> Result<(), String> {
    let events = attempt.events;
    let keep_trying = async {
        let mut patience = Patience::default();
        while let Err(error) = post(attempt, check, state).await {
            patience.wait_out(error, events).await?;
        }
        Ok::<_, ForgeError>(())
    };
    let deadline = Deadline::of_fetching();
    // A limit may have ended the attempt, and that is to be posted too.
    let problem = tokio::select! {
        biased;
        reason = events.cancelled() => reason.message,
        _ = deadline.passed() => "the forge's rate limit lasted for hours".to_owned(),
        posted = keep_trying => match posted {
            Ok(()) => return Ok(()),
            Err(error) => error.to_string(),
        },
    };
    let problem = one_line(&problem, PROBLEM_LENGTH);
    events.note(format!("the check's status was not posted: {problem}"));
    Err(problem)
}

async fn post(
    attempt: &AttemptContext<'_>,
    check: &CheckResult,
    state: &CheckState,
) -> Result<(), ForgeError> {
    let AttemptContext {
        machine,
        request,
        events,
        ..
    } = attempt;
    let opening =
        Repository::open_for_attempt(&machine.config, &machine.net, &request.repository, events);
    let forge = Box::pin(opening).await?;
    // Another device may be checking the same commit by now, and its status must stand.
    if !request.may_push().await {
        return Err(ForgeError::LeaseEnded);
    }
    let status = CheckStatus {
        phase: &request.phase.name,
        command: &check.command,
        attempt: attempt.journal.id(),
        run_url: request.run_url.as_deref(),
    };
    let status = status.when(state);
    Box::pin(forge.post_commit_status(&check.commit, &status)).await
}
