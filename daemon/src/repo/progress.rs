//! Reads what the run's branch has that its base lacks: its commits and its changed files.

use super::error::Error;
use super::git::{Oid, records};
use super::state::Repo;

/// A commit of the run's branch.
pub(crate) struct RunCommit {
    pub(crate) id: String,
    /// As its author wrote it, so it is not trusted.
    pub(crate) subject: String,
}

impl Repo {
    /// Returns the `most` latest commits of the run's branch that the base lacks, newest first.
    pub(crate) async fn commits_of_run(&self, most: usize) -> Result<Vec<RunCommit>, Error> {
        if *self.start() == self.base_tip {
            return Ok(Vec::new());
        }
        let count = format!("--max-count={most}");
        let range = format!("{}..{}", self.base_tip, self.start());
        let arguments = ["log", "-z", "--format=%H %s", &count, &range, "--"];
        let printed = self.source.git.run(&arguments).await?;

        let mut commits = Vec::new();
        for record in records(&printed) {
            if let Some((id, subject)) = String::from_utf8_lossy(record).split_once(' ') {
                commits.push(RunCommit {
                    id: id.to_owned(),
                    subject: subject.to_owned(),
                });
            }
        }
        Ok(commits)
    }

    /// Returns the files that the run's commits have changed, each with git's letter for how.
    pub(crate) async fn committed_in_run(&self) -> Result<Vec<(char, String)>, Error> {
        let fork = self.fork_point().await;
        self.changed_between(&fork, self.start()).await
    }

    /// Returns the files in which `tree` differs from where the run left its base, each with git's
    /// letter for how.
    pub(crate) async fn changed_in_run(&self, tree: &Oid) -> Result<Vec<(char, String)>, Error> {
        let git = &self.source.git;
        let fork = git.merge_base(&self.base_tip, self.content()).await?;
        self.changed_between(&fork, tree).await
    }

    /// Returns the commit at which the run's branch left the base.
    pub(crate) async fn fork_point(&self) -> Oid {
        let git = &self.source.git;
        match git.merge_base(&self.base_tip, self.start()).await {
            Ok(fork) => fork,
            // The two have no history in common.
            Err(_) => self.base_tip.clone(),
        }
    }

    /// Returns the files in which two commits differ, each with git's letter for how.
    pub(crate) async fn changed_between(
        &self,
        from: &Oid,
        to: &Oid,
    ) -> Result<Vec<(char, String)>, Error> {
        let git = &self.source.git;
        let printed = git.diff_tree(&["--name-status"], from, to).await?;

        let mut changed = Vec::new();
        let mut records = records(&printed);
        while let (Some(status), Some(path)) = (records.next(), records.next()) {
            let path = String::from_utf8_lossy(path).into_owned();
            changed.push((char::from(status[0]), path));
        }
        Ok(changed)
    }
}
