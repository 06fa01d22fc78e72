//! An attempt's repository: fetched, laid out for the sandbox, and turned back into one commit.

mod baseline;
mod changes;
mod checkout;
mod error;
mod git;
mod layout;
mod mirror;
mod remote;
mod scan;
mod scratch_git;
mod snapshot;
mod trees;

use std::fs;
use std::path::Path;

use connect_policy::{BranchName, RepoUrl, RunBranch};
use connect_protocol::ReasonCode;

pub use self::changes::Changes;
pub use self::error::Error;
use self::git::Git;
pub use self::git::Oid;
pub use self::layout::Layout;
use self::mirror::Mirror;
use self::remote::{Remote, full};
use crate::config::Config;
use crate::net::Net;
use crate::store::{Cache, Scratch};

/// The parts of the machine that a workspace uses.
#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub config: &'a Config,
    pub net: &'a Net,
    pub cache: &'a Cache,
}

pub struct Workspace {
    remote: Remote,
    mirror: Mirror,
    /// The attempt's own repository on the host. It borrows the mirror's objects, and takes all new ones.
    git: Git,
    pub base: BranchName,
    base_tip: Oid,
    branch: RunBranch,
    /// Where the run's branch was when the attempt began; `None` if it did not exist.
    tip: Option<Oid>,
}

impl Workspace {
    /// Finds the base and the run's branch on the remote. [`Self::fetch`] comes next.
    pub async fn find(
        host: Host<'_>,
        scratch: &Scratch,
        repository: &RepoUrl,
        base: Option<&BranchName>,
        branch: &RunBranch,
    ) -> Result<Self, Error> {
        base.map(|base| branch.apart_from(base)).transpose()?;
        let mut remote = Remote::new(repository, host.config, host.net)?;
        let asked: Vec<_> = base.into_iter().chain([branch.name()]).collect();
        let listing = remote.list(&scratch.root, &asked).await?;
        listing.default_branch().map(|default| branch.apart_from(&default)).transpose()?;
        if listing.is_alias(branch.name()) {
            let message =
                format!("{} stands for another branch on the remote; use another name", branch.name());
            return Err(Error::new(ReasonCode::Policy, message));
        }

        let lacks = |what: String| {
            Error::new(
                ReasonCode::Git,
                format!("{repository} has no {what}; name a branch that it has with --base"),
            )
        };
        let base = base
            .cloned()
            .or(listing.default_branch())
            .ok_or_else(|| lacks("default branch with a commit".into()))?;
        let base_tip = listing.tip(&base).ok_or_else(|| lacks(format!("branch `{base}`")))?.clone();
        let mirror = Mirror::open(host.cache, repository, &base_tip).await?;
        let git = Git::create(&scratch.fresh("git"), &base_tip)?.borrowing(&mirror.git);
        let tip = listing.tip(branch.name()).cloned();
        Ok(Self { remote, mirror, git, base, base_tip, branch: branch.clone(), tip })
    }

    pub async fn fetch(&mut self) -> Result<(), Error> {
        self.base_tip = self.mirror.update(&self.remote, &full(&self.base), &self.base_tip).await?;
        if let Some(shallow) = self.mirror.shallow() {
            fs::write(self.git.folder().join("shallow"), shallow)?;
        }
        if self.tip.as_ref().is_some_and(|tip| *tip != self.base_tip) {
            self.tip =
                Some(self.remote.fetch(&self.git, &full(self.branch.name()), "refs/run", false).await?);
        }
        Ok(())
    }

    /// After a failure: whether the mirror was damaged. If so, the next [`Self::find`] starts a new one.
    pub async fn discard_if_damaged(&self) -> bool {
        self.mirror.discard_if_damaged().await.unwrap_or(false)
    }

    /// The commit that the attempt starts from.
    pub fn start(&self) -> &Oid {
        self.tip.as_ref().unwrap_or(&self.base_tip)
    }

    /// Whether the starting commit has a file or a folder at `path`.
    pub async fn has(&self, path: &Path) -> bool {
        self.git.run(&["cat-file", "-e", &format!("{}:{}", self.start(), path.display())]).await.is_ok()
    }

    pub async fn commit(&self, changes: &Changes, message: &str) -> Result<Oid, Error> {
        let git = self.git.with([
            ("GIT_AUTHOR_NAME", "connectd"),
            ("GIT_AUTHOR_EMAIL", "agent@connectd.invalid"),
            ("GIT_COMMITTER_NAME", "connectd"),
            ("GIT_COMMITTER_EMAIL", "agent@connectd.invalid"),
        ]);
        Oid::parse(
            git.feed(
                &["commit-tree", "-p", self.start().as_str(), changes.tree.as_str()],
                message.as_bytes(),
            )
            .await?,
        )
    }

    /// Fails with `conflict` unless the branch is still where the attempt found it.
    pub async fn push(&mut self, commit: &Oid) -> Result<(), Error> {
        self.remote.push(&self.git, &self.branch, self.tip.as_ref(), commit).await
    }
}
