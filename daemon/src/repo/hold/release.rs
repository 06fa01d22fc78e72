//! Drops the hold at the tip of a run's branch, so that the forge's CI runs on the work commit.

use std::time::Duration;

use tokio::time::sleep;

use super::commit::{Hold, tree_of};
use super::message::{self, is_hold};
use super::path_filters;
use crate::repo::context::RepoContext;
use crate::repo::error::Error;
use crate::repo::git::{Oid, records};
use crate::repo::state::Repo;

/// How long a rewind stays. Gitea reads a branch only when its queue gets to a push, up to two seconds later.
/// If it found the work commit there for both pushes, it would start each workflow twice.
const TIME_AT_REWIND: Duration = Duration::from_secs(3);

/// Another release moves the branch twice, so the third try finds it at rest.
const TRIES: usize = 3;

/// The marker that version 0.1.0 put in work commits.
const OLD_MARKER: &str = "[skip ci]";

/// A branch that has no hold any more.
pub(crate) struct Released {
    /// The work commit, which is now the tip.
    pub(crate) commit: Oid,
    /// False if there was nothing to drop.
    pub(crate) was_held: bool,
    /// Whether the work commit's own message keeps CI from running.
    pub(crate) skips_ci: bool,
}

/// Why a branch is still as it was.
pub(crate) enum NotReleased {
    NoBranch,
    /// This is the work commit, and another was asked for.
    MovedTo(Oid),
    /// A person has built on a hold. These are all the branch's holds, oldest first.
    BuiltOn(Vec<Oid>),
    /// This commit has a hold's message, and changes of its own.
    Amended(Oid),
    Git(Error),
}

impl From<Error> for NotReleased {
    fn from(error: Error) -> Self {
        Self::Git(error)
    }
}

impl Repo {
    /// Releases the run's branch, if the id of its work commit or its hold starts with `asked`. `None` takes any.
    pub(crate) async fn release(
        &mut self,
        context: RepoContext<'_>,
        asked: Option<&str>,
    ) -> Result<Released, NotReleased> {
        let commit = self.tip.clone().ok_or(NotReleased::NoBranch)?;
        // A forge shows the hold as the branch's last commit, so people name that too.
        let tip = self.hold.as_ref().map_or(&commit, |hold| &hold.id);
        let names = |id: &Oid| asked.is_none_or(|start| id.as_str().starts_with(start));
        if !names(&commit) && !names(tip) {
            return Err(NotReleased::MovedTo(commit));
        }
        self.refuse_buried_holds(&commit).await?;

        let was_held = self.hold.is_some();
        let mut tries = 0;
        while let Some(hold) = self.hold.clone() {
            let Err(error) = self.drop_hold(context, &hold).await else {
                break;
            };
            tries += 1;
            // The push may have landed without an answer, or somebody else may have moved the branch.
            self.fetch().await?;
            if *self.start() != commit {
                return Err(NotReleased::MovedTo(self.start().clone()));
            }
            let is_stuck = |now: &Hold| now.id == hold.id || tries == TRIES;
            if self.hold.as_ref().is_some_and(is_stuck) {
                return Err(error.into());
            }
        }

        let arguments = ["log", "-1", "--format=%B", commit.as_str(), "--"];
        let message = self.source.git.run(&arguments).await?;
        Ok(Released {
            commit,
            was_held,
            skips_ci: String::from_utf8_lossy(&message).contains(OLD_MARKER),
        })
    }

    /// Fails if `work` or a commit below it has a hold's message, which a merge would carry to the base.
    async fn refuse_buried_holds(&self, work: &Oid) -> Result<(), NotReleased> {
        let git = &self.source.git;
        let mut arguments = vec!["log", "-z", "--format=%H %B"];
        arguments.extend(["--topo-order", "--reverse", work.as_str()]);
        // What a base has is not this branch's, and the run's base may be another than the default branch.
        arguments.extend(["--not", self.base_tip.as_str()]);
        let merge_base = self.hold.as_ref().and_then(|hold| hold.merge_base.as_ref());
        arguments.extend(merge_base.map(Oid::as_str));
        arguments.push("--");
        let printed = git.run(&arguments).await?;

        let mut holds = Vec::new();
        for record in records(&printed) {
            let record = String::from_utf8_lossy(record);
            let (id, message) = record.split_once(' ').unwrap_or_default();
            if !is_hold(message) {
                continue;
            }
            let id = Oid::parse(id)?;
            if Hold::at(git, &id).await?.is_none() {
                return Err(NotReleased::Amended(id));
            }
            holds.push(id);
        }
        if holds.is_empty() {
            return Ok(());
        }
        if let Some(at_tip) = &self.hold {
            holds.push(at_tip.id.clone());
        }
        Err(NotReleased::BuiltOn(holds))
    }

    /// Moves the branch from `hold` to its work commit, by way of a rewind if a workflow needs that.
    async fn drop_hold(&self, context: RepoContext<'_>, hold: &Hold) -> Result<(), Error> {
        let git = &self.source.git;
        let remote = &self.source.remote;
        let swap = async |from: &Oid, to: &Oid| remote.swap(git, self.branch(), from, to).await;
        if hold.is_rewind || !path_filters::has_any(git, &hold.work).await? {
            return swap(&hold.id, &hold.work).await;
        }

        let merge_base = match &hold.merge_base {
            Some(named) => named.clone(),
            None => git.merge_base(&self.base_tip, &hold.work).await?,
        };
        let tree = tree_of(&merge_base);
        let message = message::of_rewind(merge_base.as_str());
        let rewind = self
            .source
            .commit_tree(context, &tree, &[&hold.work], &message)
            .await?;

        // This drops a commit too, so a remote that forbids that never gets a rewind that it would then keep.
        swap(&hold.id, &rewind).await?;
        sleep(TIME_AT_REWIND).await;
        let dropped = swap(&rewind, &hold.work).await;
        if dropped.is_err() {
            // So that the branch shows its changes again. If this fails too, the next release goes on.
            let _ = swap(&rewind, &hold.id).await;
        }
        dropped
    }
}
