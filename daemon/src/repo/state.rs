//! Holds what an attempt knows of its repository, and names the commits that it works between.
//!
//! Each of these commits is the one before it, unless something comes between them:
//!
//! ```text
//! base_tip   the tip of the base
//! start      the tip of the run's branch, if that exists, or where an operator has it begin;
//!            the attempt's commit follows it
//! content    the merge of the base into that, if there is one; changes are measured from it
//! laid_out   that with an earlier attempt's patch, if one is resumed; the phase gets its files
//! ```
//!
//! None of them is a hold: the tip of a held branch is taken to be its work commit.

use std::sync::Arc;

use connect_policy::{BranchName, RunBranch};

use super::context::RepoContext;
use super::error::Error;
use super::git::Oid;
use super::hold::commit::Hold;
use super::listing::Listing;
use super::local::stand_in::ClosedBranch;
use super::merge::state::{Merge, MergeOutcome};
use super::source::Source;
use super::submodules::{Submodule, Submodules};

/// An attempt's repository. A clone shares the large parts, so it is cheap.
#[derive(Clone)]
pub(crate) struct Repo {
    pub(super) source: Source,
    /// The base's branch. A base that is only a commit has a made-up name, which the remote lacks.
    pub(crate) base: BranchName,
    pub(super) is_base_a_branch: bool,
    pub(super) base_tip: Oid,
    pub(super) listing: Arc<Listing>,
    /// What a set-up command runs on in a working copy whose default branch cannot serve.
    pub(super) stand_in: Option<ClosedBranch>,
    pub(super) submodules: Submodules,
    pub(super) branch: RunBranch,
    /// The work commit of the run's branch when the attempt began; `None` if there was no such branch.
    pub(super) tip: Option<Oid>,
    /// The commit after `tip` that held the forge's CI then.
    pub(super) hold: Option<Hold>,
    /// A commit that the attempt starts from and the run's branch lacks. It descends from `tip`, if there is one.
    pub(super) unpushed: Option<Oid>,
    /// The merge of the base that is under way.
    pub(super) merge: Option<Arc<Merge>>,
    /// The merge of the base, once the phase has abandoned it.
    pub(super) abandoned_merge: Option<Arc<Merge>>,
    /// Empty until [`Self::record_merge_outcome`].
    pub(super) merge_outcome: Arc<MergeOutcome>,
    /// A commit with an earlier attempt's unpublished changes. It is laid out, and never pushed.
    pub(super) resumed: Option<Oid>,
}

impl Repo {
    /// Returns the repository's copy on the host.
    pub(crate) fn source(&self) -> &Source {
        &self.source
    }

    /// Returns the name of the run's branch.
    pub(crate) fn branch(&self) -> &BranchName {
        self.branch.name()
    }

    /// Returns whether the remote had the run's branch when the attempt began.
    pub(crate) fn is_branch_on_remote(&self) -> bool {
        self.tip.is_some()
    }

    /// Returns whether the run's branch had a hold at its tip when the attempt began.
    pub(crate) fn is_held(&self) -> bool {
        self.hold.is_some()
    }

    /// Returns whether the phase starts from an earlier attempt's patch.
    pub(crate) fn is_resumed(&self) -> bool {
        self.resumed.is_some()
    }

    /// Returns whether the phase needs objects that the mirror of the base lacks.
    pub(crate) fn has_own_objects(&self) -> bool {
        self.tip.is_some() || self.unpushed.is_some() || self.is_resumed()
    }

    /// Returns the base's branch. `None` if the base is only a commit.
    pub(crate) fn base_branch(&self) -> Option<&BranchName> {
        self.is_base_a_branch.then_some(&self.base)
    }

    /// Returns the tip of the base.
    pub(crate) fn base_tip(&self) -> &Oid {
        &self.base_tip
    }

    /// Returns the commit that the attempt's own will follow.
    pub(crate) fn start(&self) -> &Oid {
        let of_branch = self.unpushed.as_ref().or(self.tip.as_ref());
        of_branch.unwrap_or(&self.base_tip)
    }

    /// Returns the commit that the attempt's changes are measured from.
    pub(crate) fn content(&self) -> &Oid {
        match &self.merge {
            Some(merge) => &merge.commit,
            None => self.start(),
        }
    }

    /// Returns the commit whose files the phase gets.
    pub(crate) fn laid_out(&self) -> &Oid {
        self.resumed.as_ref().unwrap_or(self.content())
    }

    /// Fetches the submodules of [`Self::laid_out`], and returns them with parents first.
    pub(crate) async fn fetch_submodules(
        &self,
        context: RepoContext<'_>,
    ) -> Result<Vec<Submodule>, Error> {
        self.submodules
            .of(context, &self.source, self.laid_out())
            .await
    }

    /// Returns the id of the file or folder that `commit` has at each of `paths`.
    pub(crate) async fn ids(
        &self,
        commit: &Oid,
        paths: &[&str],
    ) -> Result<Vec<Option<Oid>>, Error> {
        let entries = self.source.look_up(commit, paths).await?;
        Ok(entries.into_iter().map(|entry| Some(entry?.oid)).collect())
    }
}
