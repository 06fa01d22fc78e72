//! Finds out with git whether a branch is in conflict with its base.
//!
//! Gitea says "not mergeable" alike of a conflict, of a draft, and of a pull request that it is still
//! checking. A repair costs money, so it must not start on a guess.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use connect_policy::{Policy, RepoUrl, RunBranch};
use tokio::time::timeout;

use crate::attempt::Machine;
use crate::forge::PossibleConflict;
use crate::git_job::GitJob;
use crate::repo::{self, Repo, RepoContext};
use crate::serve::error::brief;

const TIME_FOR_GIT: Duration = Duration::from_secs(75);
const MOST_ANSWERS: usize = 1000;

/// The latest answers, oldest first. A pull request is read far more often than either branch moves.
static ANSWERS: Mutex<VecDeque<(Question, bool)>> = Mutex::new(VecDeque::new());

fn answers() -> MutexGuard<'static, VecDeque<(Question, bool)>> {
    ANSWERS.lock().expect("no panic while it is locked")
}

/// A branch and its base, each at one commit.
#[derive(PartialEq)]
pub(super) struct Question {
    pub repository: RepoUrl,
    pub branch: RunBranch,
    pub possible: PossibleConflict,
}

/// Returns whether there are conflicts, or `None` if git cannot say now.
pub(super) async fn ask_git(
    machine: &Machine,
    policy: &Policy,
    question: Question,
) -> Option<bool> {
    if let Some((_, answer)) = answers().iter().find(|(asked, _)| *asked == question) {
        return Some(*answer);
    }
    let answer = match merge_in_scratch(machine, policy, &question).await {
        Ok(answer) => answer?,
        Err(error) => {
            tracing::warn!("cannot look for conflicts: {}", brief(&error));
            return None;
        }
    };
    let mut answers = answers();
    if answers.len() == MOST_ANSWERS {
        answers.pop_front();
    }
    answers.push_back((question, answer));
    Some(answer)
}

async fn merge_in_scratch(
    machine: &Machine,
    policy: &Policy,
    question: &Question,
) -> anyhow::Result<Option<bool>> {
    let job = GitJob::start(machine, GitJob::new_id("merge")).await?;
    let context = job.context(machine, policy, &question.repository);
    let answer = timeout(TIME_FOR_GIT, Box::pin(merge(context, question))).await;
    job.end().await;
    Ok(answer??)
}

/// Merges the base into the branch, and keeps nothing. It returns `None` if either has moved on.
async fn merge(context: RepoContext<'_>, question: &Question) -> Result<Option<bool>, repo::Error> {
    let possible = &question.possible;
    let mut repo = Repo::find(context, Some(&possible.base), &question.branch).await?;
    repo.fetch().await?;
    if repo.start().as_str() != possible.commit || repo.base_tip().as_str() != possible.base_commit
    {
        return Ok(None);
    }
    repo.merge_in_base(context).await?;
    Ok(Some(
        repo.conflicts().is_some_and(|paths| !paths.is_empty()),
    ))
}
