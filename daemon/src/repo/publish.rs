//! Makes the attempt's one commit and its hold, and pushes them to the run's branch.

use connect_protocol::{GitCommit, Reason};

use super::changes::Changes;
use super::context::RepoContext;
use super::error::Error;
use super::git::Oid;
use super::hold::message;
use super::lfs;
use super::remote::push::Push;
use super::state::Repo;

/// What an attempt pushes.
pub(crate) struct Commits {
    pub(crate) work: Oid,
    /// The same commit, as a receipt has it.
    pub(crate) described: GitCommit,
    /// The empty commit after it that holds the forge's CI.
    pub(crate) hold: Option<Oid>,
}

impl Repo {
    /// Makes a commit of `changes`. In a merge, the base is its second parent.
    ///
    /// It gets a hold, unless the policy lets CI run or the repository is local and so has none.
    pub(crate) async fn commit(
        &self,
        context: RepoContext<'_>,
        changes: &Changes,
        message: &str,
    ) -> Result<Commits, Error> {
        let source = &self.source;
        let tree = changes.tree().as_str();
        let mut parents = vec![self.start()];
        if self.merge.is_some() {
            parents.push(&self.base_tip);
        }
        let work = source.commit_tree(context, tree, &parents, message).await?;
        let described = GitCommit {
            id: work.to_string(),
            tree: tree.to_owned(),
            parents: parents.iter().map(ToString::to_string).collect(),
        };
        let mut commits = Commits {
            work,
            described,
            hold: None,
        };
        if context.policy.git.run_ci || context.repository.is_local() {
            return Ok(commits);
        }

        let merge_base = match self.merge {
            Some(_) => self.base_tip.clone(),
            None => self.fork_point().await,
        };
        let message = message::of_hold(merge_base.as_str());
        let parents = [&commits.work];
        let hold = source.commit_tree(context, tree, &parents, &message);
        commits.hold = Some(hold.await?);
        Ok(commits)
    }

    /// Pushes `commits`, and succeeds exactly if they land on the run's branch. They replace its last hold.
    ///
    /// It fails with [`Error::BranchMoved`] if the branch's work commit is not the one that the attempt found.
    /// To cut it short, let `end` finish; do not drop the future.
    pub(crate) async fn push(
        &self,
        changes: &Changes,
        commits: &Commits,
        end: impl Future<Output = Reason>,
    ) -> Result<(), Error> {
        let mut end = std::pin::pin!(end);
        tokio::select! {
            biased;
            reason = &mut end => return Err(Error::NotPushed(reason)),
            uploaded = Box::pin(lfs::upload(&self.source, &changes.large_files)) => uploaded?,
        }
        let old_hold = self.hold.as_ref().map(|hold| &hold.id);
        let push = Push {
            remote: &self.source.remote,
            git: &self.source.git,
            branch: self.branch.name(),
            tip: old_hold.or(self.tip.as_ref()).cloned(),
            old_work: self.tip.as_ref(),
            commit: &commits.work,
            hold: commits.hold.as_ref(),
        };
        Box::pin(push.run(end)).await
    }
}
