//! Runs a phase that opens a pull request. It needs no sandbox, so it takes the place of the middle steps.

use connect_policy::{BranchName, RunBranch};
use connect_protocol::{Outcome, Reason};

use super::admit::Admitted;
use super::context::AttemptContext;
use super::error::Error;
use super::results::Results;
use crate::deadline::Deadline;
use crate::forge::{ForgeError, Repository, Tip, page};
use crate::journal::one_line;
use crate::repo::Repo;

const MOST_REVIEWERS: usize = 20;

/// Opens or updates the run's pull request, unless the branch has lost the run's work.
pub(super) async fn deliver(
    attempt: &AttemptContext<'_>,
    admitted: &Admitted<'_>,
    results: &mut Results,
) -> Result<Outcome, Reason> {
    attempt.draft.record_started();
    let delivering = async {
        let machine = attempt.machine;
        let forge =
            Repository::open(&machine.config, &machine.net, &attempt.request.repository).await;
        let forge = forge.map_err(failed)?;
        find_tip(attempt, admitted, &forge).await?;
        let base = find_base(attempt, admitted.branch(), &forge).await?;
        let address = open_pull_request(attempt, &forge, admitted.branch(), &base).await?;
        attempt.draft.record_base(&base);
        Ok::<_, Reason>(address)
    };
    let address = Deadline::of_fetching()
        .abandon(attempt.events, delivering)
        .await?;
    results.pull_request = Some(one_line(&address, 2000));
    Ok(Outcome::Completed)
}

/// Returns the tip of the run's branch. Fails if there is none, or it lacks the run's last commit.
async fn find_tip(
    attempt: &AttemptContext<'_>,
    admitted: &Admitted<'_>,
    forge: &Repository,
) -> Result<Tip, Reason> {
    let request = attempt.request;
    let branch = admitted.branch();
    let tip = forge.tip(branch).await.map_err(failed)?;

    if let Some(commit) = &request.must_contain
        && tip.as_ref().is_none_or(|tip| tip.commit != *commit)
    {
        // Someone else has moved the branch, and only git can say whether it still contains the commit.
        attempt.create_scratch()?;
        let mut repo = Repo::find(
            admitted.repo_context(attempt),
            request.base.as_ref(),
            branch,
        )
        .await?;
        repo.fetch().await?;
        repo.require(commit).await?;
    }
    tip.ok_or_else(|| Error::NothingToDeliver(branch.name().clone()).into())
}

/// Returns the branch to merge into. Fails if the run's own branch is that, or the default one.
async fn find_base(
    attempt: &AttemptContext<'_>,
    branch: &RunBranch,
    forge: &Repository,
) -> Result<BranchName, Error> {
    let default = forge.default_branch().await.map_err(failed)?;
    branch.apart_from(&default)?;
    let base = attempt.request.base.clone().unwrap_or(default);
    branch.apart_from(&base)?;
    Ok(base)
}

/// Opens the pull request, asks its reviewers, and returns its address.
async fn open_pull_request(
    attempt: &AttemptContext<'_>,
    forge: &Repository,
    branch: &RunBranch,
    base: &BranchName,
) -> Result<String, Error> {
    let AttemptContext {
        request, events, ..
    } = attempt;
    if !request.may_push().await {
        return Err(Error::LeaseEnded);
    }
    let delivery = request.delivery.as_ref();
    let title = page::title(delivery, branch);
    let body = page::pull_request(&request.run, delivery);
    let pull_request = forge
        .deliver(branch, base, &title, &body)
        .await
        .map_err(failed)?;
    events.note(format!("delivered {}", pull_request.html_url));

    // One at a time, because a forge refuses the whole list for one name that it does not know.
    let reviewers = &request.phase.reviewers;
    for reviewer in reviewers.iter().take(MOST_REVIEWERS) {
        if let Err(error) = forge.request_review(&pull_request, reviewer).await {
            events.note(format!("cannot ask {reviewer} to review: {error}"));
        }
    }
    if reviewers.len() > MOST_REVIEWERS {
        events.note(format!(
            "only the first {MOST_REVIEWERS} reviewers were asked"
        ));
    }
    Ok(pull_request.html_url)
}

fn failed(error: ForgeError) -> Error {
    Error::Forge(one_line(&error.to_string(), 600))
}
