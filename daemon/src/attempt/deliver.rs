//! Runs a phase that opens a pull request. It needs no sandbox, so it takes the place of the middle steps.

use connect_policy::{BranchName, Refusal, RunBranch};
use connect_protocol::{Outcome, Reason};

use super::admit::Admitted;
use super::context::AttemptContext;
use super::error::Error;
use super::results::Results;
use crate::deadline::Deadline;
use crate::forge::{ForgeError, NewPullRequest, Patience, PullRequest, Repository, Tip, page};
use crate::journal::one_line;
use crate::repo::Repo;

const MOST_REVIEWERS: usize = 20;

/// Why one try at a delivery ended.
enum NotDelivered {
    Forge(ForgeError),
    Other(Reason),
}

impl From<ForgeError> for NotDelivered {
    fn from(error: ForgeError) -> Self {
        Self::Forge(error)
    }
}

impl From<Reason> for NotDelivered {
    fn from(reason: Reason) -> Self {
        Self::Other(reason)
    }
}

impl From<Error> for NotDelivered {
    fn from(error: Error) -> Self {
        Self::Other(error.into())
    }
}

/// Opens or updates the run's pull request, unless that has ended, or the branch has lost the run's work.
pub(super) async fn deliver(
    attempt: &AttemptContext<'_>,
    admitted: &Admitted<'_>,
    results: &mut Results,
) -> Result<Outcome, Reason> {
    attempt.draft.record_started();
    let address = Deadline::of_fetching()
        .abandon(attempt.events, keep_trying(attempt, admitted))
        .await?;
    results.pull_request = Some(one_line(&address, 2000));
    Ok(Outcome::Completed)
}

/// Delivers, through rate limits and a short outage of the forge. It starts over after each wait,
/// because by then all that was read is stale.
async fn keep_trying(
    attempt: &AttemptContext<'_>,
    admitted: &Admitted<'_>,
) -> Result<String, Reason> {
    let mut patience = Patience::default();
    loop {
        let error = match try_to_deliver(attempt, admitted).await {
            Ok(address) => return Ok(address),
            Err(NotDelivered::Other(reason)) => return Err(reason),
            Err(NotDelivered::Forge(error)) => error,
        };
        let waited = patience.wait_out(error, attempt.events).await;
        waited.map_err(|error| Error::Forge(one_line(&error.to_string(), 600)))?;
    }
}

/// Opens or updates the pull request, asks its reviewers, and returns its address.
async fn try_to_deliver(
    attempt: &AttemptContext<'_>,
    admitted: &Admitted<'_>,
) -> Result<String, NotDelivered> {
    let AttemptContext {
        machine,
        request,
        events,
        ..
    } = attempt;
    let branch = admitted.branch();
    let delivery = request.delivery.as_ref();
    let forge =
        Repository::open_for_attempt(&machine.config, &machine.net, &request.repository, events)
            .await?;
    let base = find_base(attempt, branch, &forge).map_err(Error::from)?;
    // Before the tip, because a merge may have deleted the branch.
    let number = delivery.and_then(|delivery| delivery.pull_request);
    let existing = forge.existing(number, branch, &base).await?;
    let tip = find_tip(attempt, admitted, &forge).await?;

    if !request.may_push().await {
        return Err(Error::LeaseEnded.into());
    }
    let new = NewPullRequest {
        branch,
        tip: &tip,
        base: &base,
        title: &page::title(delivery, branch),
        body: &page::pull_request(&request.run, delivery),
    };
    let pull_request = forge.deliver(existing, &new).await?;
    events.note(format!("delivered {}", pull_request.html_url));
    ask_reviewers(attempt, &forge, &pull_request).await?;
    attempt.draft.record_base(&base);
    Ok(pull_request.html_url)
}

/// Returns the tip of the run's branch. Fails if there is none, or it lacks the run's last commit.
async fn find_tip(
    attempt: &AttemptContext<'_>,
    admitted: &Admitted<'_>,
    forge: &Repository,
) -> Result<Tip, NotDelivered> {
    let branch = admitted.branch();
    let tip = forge.tip(branch).await?;
    if let Some(commit) = &attempt.request.must_contain
        && tip.as_ref().is_none_or(|tip| tip.work != *commit)
    {
        // Someone else has moved the branch, and only git can say whether it still contains the commit.
        require_commit(attempt, admitted, commit).await?;
    }
    tip.ok_or_else(|| Error::NothingToDeliver(branch.name().clone()).into())
}

async fn require_commit(
    attempt: &AttemptContext<'_>,
    admitted: &Admitted<'_>,
    commit: &str,
) -> Result<(), Reason> {
    attempt.create_scratch()?;
    let base = attempt.request.base.as_ref();
    let mut repo = Repo::find(admitted.repo_context(attempt), base, admitted.branch()).await?;
    repo.fetch().await?;
    Ok(repo.require(commit).await?)
}

/// Returns the branch to merge into. Fails if the run's own branch is that, or the default one.
fn find_base(
    attempt: &AttemptContext<'_>,
    branch: &RunBranch,
    forge: &Repository,
) -> Result<BranchName, Refusal> {
    branch.apart_from(&forge.default_branch)?;
    let base = attempt
        .request
        .base
        .as_ref()
        .unwrap_or(&forge.default_branch);
    branch.apart_from(base)?;
    Ok(base.clone())
}

/// Asks the phase's reviewers. It notes those whom the forge refuses, and fails only at a rate limit.
async fn ask_reviewers(
    attempt: &AttemptContext<'_>,
    forge: &Repository,
    pull_request: &PullRequest,
) -> Result<(), ForgeError> {
    let events = attempt.events;
    // One at a time, because a forge refuses the whole list for one name that it does not know.
    let reviewers = &attempt.request.phase.reviewers;
    for reviewer in reviewers.iter().take(MOST_REVIEWERS) {
        match forge.request_review(pull_request, reviewer).await {
            Ok(()) => {}
            Err(limit) if limit.retry_after().is_some() => return Err(limit),
            Err(error) => events.note(format!("cannot ask {reviewer} to review: {error}")),
        }
    }
    if reviewers.len() > MOST_REVIEWERS {
        events.note(format!(
            "only the first {MOST_REVIEWERS} reviewers were asked"
        ));
    }
    Ok(())
}
