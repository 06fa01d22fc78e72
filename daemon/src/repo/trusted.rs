//! Chooses the commit that a set-up command runs on. It is never one that an agent could have pushed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use connect_policy::{BranchName, BranchPrefix, GitRules};
use serde::{Deserialize, Serialize};

use super::browser::Browser;
use super::context::RepoContext;
use super::error::Error;
use super::git::{Oid, branch_ref};
use super::local::repository::LocalRepo;
use super::local::stand_in::ClosedBranch;
use super::mirror::history::History;
use super::mirror::wanted::Wanted;
use super::source::Source;
use super::state::Repo;
use super::submodules::Submodule;

/// The tip of a branch that is closed to agents, with its submodules.
#[derive(Clone)]
pub(crate) struct Trusted {
    pub(crate) source: Source,
    pub(crate) branch: BranchName,
    pub(crate) submodules: Vec<Submodule>,
}

/// The commits that a set-up command ran on.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Pins {
    pub(crate) commit: Oid,
    submodules: BTreeMap<PathBuf, Pin>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Pin {
    commit: Oid,
    history: String,
}

impl Pins {
    /// Returns whether the command ran on this commit of the submodule.
    pub(crate) fn has(&self, submodule: &Submodule) -> bool {
        self.submodules
            .get(&submodule.path)
            .is_some_and(|pin| pin.commit == submodule.commit)
    }
}

impl Repo {
    /// Fetches the commit for a set-up command. `None` if no branch that could serve is closed to agents.
    ///
    /// It is the tip of the base if that is the default branch or among `setup_bases`, and otherwise that of
    /// the default branch or its stand-in.
    pub(crate) async fn trusted(
        &self,
        context: RepoContext<'_>,
        rules: &GitRules,
    ) -> Result<Option<Trusted>, Error> {
        let Some(closed) = self.closed_branch(rules) else {
            return Ok(None);
        };
        let source = self.source_of(context, &closed).await?;
        let branch = closed.name;
        let commit = source.mirror.tip();
        let submodules = self.submodules.of(context, &source, commit).await?;
        Ok(Some(Trusted {
            source,
            branch,
            submodules,
        }))
    }

    /// Fetches the same commit as [`Self::trusted`] without its submodules, and opens it for reading.
    pub(crate) async fn browse_trusted(
        &self,
        context: RepoContext<'_>,
        rules: &GitRules,
    ) -> Result<Option<Browser>, Error> {
        let Some(closed) = self.closed_branch(rules) else {
            return Ok(None);
        };
        let source = self.source_of(context, &closed).await?;
        Browser::new(source).map(Some)
    }

    /// Returns the source whose tip is that of `closed`.
    async fn source_of(
        &self,
        context: RepoContext<'_>,
        closed: &ClosedBranch,
    ) -> Result<Source, Error> {
        if self.base_branch().map(branch_ref).as_ref() == Some(&closed.reference) {
            return Ok(self.source.clone());
        }
        // In a mirror of its own, which the phase does not get.
        let wanted = Wanted::reference(closed.reference.clone(), &closed.tip, &self.listing);
        Source::open(context, self.source.remote.clone(), &wanted).await
    }

    /// Returns the branch whose tip [`Self::trusted`] fetches.
    pub(crate) fn trusted_branch(&self, rules: &GitRules) -> Option<BranchName> {
        Some(self.closed_branch(rules)?.name)
    }

    /// Fails if the commit of [`Self::trusted`] has some of the change since `merge_base`, though no person
    /// has merged that. It can in a working copy, where a reviewer has checked the change out.
    pub(crate) async fn require_trusted_apart(
        &self,
        rules: &GitRules,
        merge_base: &Oid,
    ) -> Result<(), Error> {
        let working_copy = LocalRepo::working_copy(self.source.url());
        let (Some(local), Some(closed)) = (working_copy, self.closed_branch(rules)) else {
            return Ok(());
        };
        if local
            .share_more_than(&closed.tip, self.start(), merge_base)
            .await?
        {
            return Err(Error::TrustedHasChange(closed.name));
        }
        Ok(())
    }

    fn closed_branch(&self, rules: &GitRules) -> Option<ClosedBranch> {
        let prefix = &rules.branch_prefix;
        let listed_base = self
            .base_branch()
            .filter(|base| rules.setup_bases.contains(base));
        listed_base
            .and_then(|base| self.if_closed(base.clone(), prefix))
            .or_else(|| self.closed_default_branch(prefix))
            .or_else(|| self.stand_in.clone())
    }

    /// Returns the default branch, if it is closed to agents. In a working copy it is whatever is checked out.
    pub(super) fn closed_default_branch(&self, prefix: &BranchPrefix) -> Option<ClosedBranch> {
        self.if_closed(self.listing.default_branch()?, prefix)
    }

    fn if_closed(&self, name: BranchName, prefix: &BranchPrefix) -> Option<ClosedBranch> {
        if name.as_str().starts_with(prefix.as_str()) {
            return None;
        }
        Some(ClosedBranch {
            reference: branch_ref(&name),
            tip: self.listing.tip(&name)?.clone(),
            name,
        })
    }
}

impl Trusted {
    /// Returns the commit.
    pub(crate) fn commit(&self) -> &Oid {
        self.source.mirror.tip()
    }

    /// Returns the history that a set-up's result belongs to.
    pub(crate) fn history(&self) -> &History {
        &self.source.mirror.history
    }

    /// Runs `work`, whose size the repository decides, and gives it up before it fills the disk.
    pub(crate) fn within_disk_floor<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> impl Future<Output = Result<T, Error>> {
        self.source.within_disk_floor(work)
    }

    /// Returns the id of the file or folder at each of `paths`, which may lead into submodules.
    pub(crate) async fn ids(&self, paths: &[&str]) -> Result<Vec<Option<Oid>>, Error> {
        let mut entries = self.source.look_up(self.commit(), paths).await?;
        for (path, entry) in paths.iter().zip(&mut entries) {
            // The deepest submodule comes last.
            let inside = self.submodules.iter().rev().find_map(|submodule| {
                let below = Path::new(path).strip_prefix(&submodule.path).ok()?;
                Some((submodule, below))
            });
            if let Some((submodule, below)) = inside {
                let Submodule { source, commit, .. } = submodule;
                *entry = source.look_up_one(commit, below).await?;
            }
        }
        Ok(entries.into_iter().map(|entry| Some(entry?.oid)).collect())
    }

    /// Returns the commits of the repository and its submodules, to be stored with a set-up's result.
    pub(crate) fn pins(&self) -> Pins {
        let mut submodules = BTreeMap::new();
        for submodule in &self.submodules {
            let pin = Pin {
                commit: submodule.commit.clone(),
                history: submodule.source.mirror.history.id().to_owned(),
            };
            submodules.insert(submodule.path.clone(), pin);
        }
        Pins {
            commit: self.commit().clone(),
            submodules,
        }
    }

    /// Returns whether each submodule of `earlier` is unchanged or has only moved forward. Otherwise its
    /// remote may have dropped what the set-up command saw.
    pub(crate) async fn follows(&self, earlier: &Pins) -> Result<bool, Error> {
        for (path, pin) in &earlier.submodules {
            let Some(now) = self
                .submodules
                .iter()
                .find(|submodule| submodule.path == *path)
            else {
                return Ok(false);
            };
            let follows = if now.commit == pin.commit {
                now.source.mirror.history.id() == pin.history
            } else {
                now.source.git.is_ancestor(&pin.commit, &now.commit).await?
            };
            if !follows {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
