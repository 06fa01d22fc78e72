//! Takes people's requests to let the forge's CI run, and records what came of them.

use connect_policy::Id;
use connect_protocol::errands::Release;
use connect_protocol::status::{Ci, CiState};

use super::branches::{Branch, load_branch, read_pull_request, save_branch};
use super::errands::ask;
use super::handle::Store;
use super::lock::LockedRun;
use super::runs::{Origin, refuse_redelivery};
use super::sql::Tx;
use super::wishes::{Thread, Wish};
use crate::engine::Event;
use crate::error::{Error, Result};

/// The fewest characters that name a commit.
const SHORTEST_COMMIT: usize = 7;

/// How far a device has come with a release.
pub(crate) enum ReleaseOutcome {
    Done,
    /// It will be tried again.
    Delayed(String),
    Refused(String),
}

impl Store {
    /// Asks a device to drop the hold on the run's branch.
    ///
    /// `seen` is the commit that the person means, or its start. Without it, they mean the one that
    /// was last when they asked.
    pub(crate) async fn release(
        &self,
        run: &Id,
        seen: Option<&str>,
        asked_on: Option<Thread>,
        origin: &Origin,
    ) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        let mut locked = self.lock(&mut tx, run).await?;
        refuse_redelivery(&mut tx, origin).await?;
        let mut branch = load_branch(&mut tx, &locked.lineage).await?;
        let mut ci = releasable(&branch, seen, origin)?.clone();

        if ci.state != CiState::Released {
            ci.state = CiState::Releasing;
            ci.problem = None;
        }
        let commit = ci.commit.clone();
        branch.ci = Some(ci);
        save_branch(&mut tx, &locked, &branch).await?;
        ask_for_release(&mut tx, &locked, &branch, &commit, asked_on).await?;
        let released = Event::Released { commit };
        self.apply(&mut tx, &mut locked, &released, &origin.by)
            .await?;
        Ok(tx.commit().await?)
    }

    /// Records what has come of the release of `commit`, unless the branch has moved on.
    pub(crate) async fn note_release(
        &self,
        lineage: &Id,
        commit: &str,
        outcome: ReleaseOutcome,
    ) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        let locked = self.lock(&mut tx, lineage).await?;
        let mut branch = load_branch(&mut tx, lineage).await?;
        if let Some(ci) = branch.ci.as_mut().filter(|ci| ci.commit == commit) {
            match outcome {
                ReleaseOutcome::Done => {
                    ci.state = CiState::Released;
                    ci.problem = None;
                }
                ReleaseOutcome::Delayed(why) => ci.problem = Some(why),
                ReleaseOutcome::Refused(why) => {
                    if ci.state == CiState::Releasing {
                        ci.state = CiState::Held;
                    }
                    ci.problem = Some(why);
                }
            }
            save_branch(&mut tx, &locked, &branch).await?;
        }
        read_pull_request(&mut tx, &locked, &branch).await?;
        Ok(tx.commit().await?)
    }
}

/// Returns the branch's CI, if the person may release it as it is.
fn releasable<'a>(branch: &'a Branch, seen: Option<&str>, origin: &Origin) -> Result<&'a Ci> {
    let refuse = |why: &str| Err(Error::Conflict(why.to_owned()));
    if let Some(why) = branch.why_finished() {
        return refuse(why);
    }
    let Some(ci) = &branch.ci else {
        return refuse("the run has pushed nothing that holds CI");
    };
    if !ci.built_on.is_empty() {
        return refuse(
            "a person has built on the commit that holds CI; \
             the status comment on the pull request has the command that drops it",
        );
    }
    if seen.is_some_and(|seen| seen.len() < SHORTEST_COMMIT) {
        let why = format!("name the commit by at least {SHORTEST_COMMIT} characters");
        return Err(Error::Invalid(why));
    }
    let is_another = seen.is_some_and(|seen| !ci.commit.starts_with(&seen.to_lowercase()));
    if is_another || origin.is_older_than(branch.commit_since) {
        let commit = &ci.commit;
        return refuse(&format!(
            "the branch has moved on to {commit}; read that, and then ask again"
        ));
    }
    Ok(ci)
}

/// Asks a device to drop any hold after `commit`, and to make the draft ready.
pub(super) async fn ask_for_release(
    tx: &mut Tx,
    locked: &LockedRun,
    branch: &Branch,
    commit: &str,
    asked_on: Option<Thread>,
) -> Result<()> {
    let Some(name) = locked.run.branch() else {
        return Err(Error::Conflict("the run has no branch yet".to_owned()));
    };
    let release = Release {
        repository: locked.repository.clone(),
        branch: name.clone(),
        commit: commit.to_owned(),
        pull_request: branch.open_pull_request(),
    };
    let wish = Wish::Release {
        lineage: locked.lineage.clone(),
        release,
        asked_on,
    };
    ask(tx, &wish).await
}
