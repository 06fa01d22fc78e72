//! Lets the forge's CI run on a run's branch, for an orchestrator's errand and for `connectd release`.
//!
//! It drops the branch's hold, and then tells the forge. Both steps are safe to do twice.

use connect_policy::{BranchName, RepoUrl, RunBranch, Span};

use crate::attempt::Machine;
use crate::config::Policies;
use crate::forge::page::drop_holds_command;
use crate::forge::{ForgeError, Repository};
use crate::git_job::GitJob;
use crate::repo::{NotReleased, Oid, Released, Repo, RepoContext};

/// How many digits of a commit's id name it.
const ID_DIGITS: std::ops::RangeInclusive<usize> = 7..=64;

/// The branch to release. Nothing in it has been admitted yet.
pub(crate) struct Request<'a> {
    pub repository: &'a RepoUrl,
    /// Whether the policy must list the repository. Only an operator's own `--repo` need not be.
    pub listed: bool,
    pub branch: &'a BranchName,
    /// The id of the work commit that the person saw, or its start. `None` is whichever the branch has.
    pub commit: Option<&'a str>,
}

/// Why a release is not complete. Each message is one line, with the fix.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// Trying again will not help.
    #[error("{0}")]
    Refused(String),
    /// It may work later, or on another device.
    #[error("{why}")]
    Failed {
        why: String,
        /// When the forge's rate limit ends, if that was the cause.
        retry_after: Option<Span>,
    },
}

/// Releases a branch. It succeeds also if there is no hold to drop.
pub(crate) async fn release(
    machine: &Machine,
    policies: &Policies,
    request: Request<'_>,
) -> Result<Released, Error> {
    let file = if request.listed {
        // Another device's policy may list it.
        policies.listing(request.repository).map_err(failed)?
    } else {
        policies.for_operator(request.repository).map_err(refused)?
    };
    let policy = &file.policy;
    let id = GitJob::new_id("release");
    let branch = policy.git.admit_branch(Some(request.branch), &id);
    let branch = branch.map_err(refused)?;
    if request.commit.is_some_and(|commit| !is_id(commit)) {
        return Err(refused(
            "that is no commit's id; give at least its first 7 digits, in lower case",
        ));
    }

    let job = GitJob::start(machine, id).await.map_err(failed)?;
    let context = job.context(machine, policy, request.repository);
    let dropped = Box::pin(drop_hold(context, &branch, request.commit)).await;
    job.end().await;

    let released = dropped.map_err(|cause| explain(cause, request.branch))?;
    Box::pin(tell_forge(
        machine,
        request.repository,
        &branch,
        &released.commit,
    ))
    .await?;
    Ok(released)
}

/// Passes the hold's status and makes the draft ready, if this machine has the repository's forge.
async fn tell_forge(
    machine: &Machine,
    repository: &RepoUrl,
    branch: &RunBranch,
    commit: &Oid,
) -> Result<(), Error> {
    let told = match Repository::open(&machine.config, &machine.net, repository).await {
        Ok(forge) => forge.mark_released(branch, commit.as_str()).await,
        Err(ForgeError::NotConfigured(_)) => Ok(()),
        Err(error) => Err(error),
    };
    let Err(error) = told else {
        return Ok(());
    };
    let why = format!("CI can run, but the pull request was not marked as ready: {error}");
    if error.is_final() {
        return Err(Error::Refused(why));
    }
    let retry_after = error.retry_after().map(Span);
    Err(Error::Failed { why, retry_after })
}

async fn drop_hold(
    context: RepoContext<'_>,
    branch: &RunBranch,
    commit: Option<&str>,
) -> Result<Released, NotReleased> {
    let releasing = async {
        // This refuses the default branch.
        let mut repo = Repo::find(context, None, branch).await?;
        repo.fetch().await?;
        repo.release(context, commit).await
    };
    let outcome = releasing.await;
    if matches!(&outcome, Err(NotReleased::Git(error)) if !error.is_forbidden()) {
        // So that the next try does not fail for the same reason.
        context.mirrors.discard_damaged().await;
    }
    outcome
}

fn explain(cause: NotReleased, branch: &BranchName) -> Error {
    match cause {
        NotReleased::NoBranch => refused(format!(
            "the repository has no branch {branch}; check the name, or restore it"
        )),
        NotReleased::MovedTo(commit) => refused(format!(
            "{branch} has moved on to {:.12}; read that commit, and release CI again",
            commit.as_str()
        )),
        NotReleased::BuiltOn(holds) => {
            let holds: Vec<String> = holds.iter().map(Oid::to_string).collect();
            let command = drop_holds_command(branch, &holds).replace('\n', " ");
            refused(format!(
                "{branch} has commits on top of one that holds CI, and a merge would carry that to the base; \
                 drop it with `{command}`, and release CI again"
            ))
        }
        NotReleased::Amended(commit) => refused(format!(
            "{:.12} on {branch} has the message of a commit that holds CI, and changes of its own; \
             give it another message, and release CI again",
            commit.as_str()
        )),
        NotReleased::Git(error) if error.is_forbidden() => refused(error),
        NotReleased::Git(error) => failed(error),
    }
}

fn is_id(text: &str) -> bool {
    let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    ID_DIGITS.contains(&text.len()) && text.bytes().all(is_digit)
}

fn refused(why: impl ToString) -> Error {
    Error::Refused(why.to_string())
}

fn failed(why: impl ToString) -> Error {
    Error::Failed {
        why: why.to_string(),
        retry_after: None,
    }
}
