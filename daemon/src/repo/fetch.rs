//! Finds the base and the run's branch on the remote, and fetches them.

use std::sync::Arc;

use connect_policy::{BranchName, RunBranch};

use super::context::RepoContext;
use super::error::{Error, Lack};
use super::git::{Oid, branch_ref};
use super::hold::commit::Hold;
use super::listing::Listing;
use super::local::repository::LocalRepo;
use super::mirror::wanted::Wanted;
use super::remote::client::{ALL_BRANCHES, Remote};
use super::source::Source;
use super::state::Repo;
use super::submodules::Submodules;

impl Repo {
    /// Finds the base and the run's branch on the remote, and fetches the base. [`Self::fetch`] comes next.
    ///
    /// Without `base`, the remote's default branch is the base.
    pub(crate) async fn find(
        context: RepoContext<'_>,
        base: Option<&BranchName>,
        branch: &RunBranch,
    ) -> Result<Self, Error> {
        if let Some(base) = base {
            branch.apart_from(base)?;
        }
        let (remote, listing) = list_for_run(context, base, branch).await?;

        let Some(base) = base.cloned().or(listing.default_branch()) else {
            return Err(explain_missing_base(context, remote, None).await);
        };
        let Some(listed_tip) = listing.tip(&base) else {
            let lack = Some(Lack::Branch(base));
            return Err(explain_missing_base(context, remote, lack).await);
        };
        let source = open_base(context, remote, &base, listed_tip, &listing).await?;
        Ok(Self::new(source, base, branch, listing))
    }

    /// Returns a repository whose base is the branch that the mirror of `source` holds.
    pub(super) fn new(
        source: Source,
        base: BranchName,
        branch: &RunBranch,
        listing: Listing,
    ) -> Self {
        Self {
            base,
            is_base_a_branch: true,
            base_tip: source.mirror.tip().clone(),
            source,
            branch: branch.clone(),
            tip: listing.tip(branch.name()).cloned(),
            hold: None,
            unpushed: None,
            listing: Arc::new(listing),
            stand_in: None,
            submodules: Submodules::default(),
            merge: None,
            abandoned_merge: None,
            merge_outcome: Arc::default(),
            resumed: None,
        }
    }

    /// Fetches the run's branch. Its objects stay out of the mirror, which other runs read.
    pub(crate) async fn fetch(&mut self) -> Result<(), Error> {
        if self.hold.is_none() && *self.start() == self.base_tip {
            return Ok(());
        }
        let source = &self.source;
        let fetching = source.remote.fetch_branch(&source.git, self.branch.name());
        let tip = source.within_disk_floor(fetching).await?;
        self.hold = Hold::at(&source.git, &tip).await?;
        self.tip = Some(self.hold.as_ref().map_or(tip, |hold| hold.work.clone()));
        Ok(())
    }

    /// Returns whether `commit` is in the history of the run's branch, or of the base if there is
    /// no such branch.
    pub(crate) async fn contains(&self, commit: &Oid) -> Result<bool, Error> {
        self.source.git.is_ancestor(commit, self.start()).await
    }

    /// Fails unless the attempt would build on `commit`, which an earlier attempt of the run pushed.
    pub(crate) async fn require(&self, commit: &str) -> Result<(), Error> {
        let required = Oid::parse(commit)?;
        if self.contains(&required).await? {
            return Ok(());
        }
        let branch = self.branch.name().clone();
        let commit = required.to_string();
        if self.tip.is_none() {
            return Err(
                match LocalRepo::working_copy(&self.source.remote.repository) {
                    Some(_) => Error::LocalBranchDeleted { branch, commit },
                    None => Error::BranchDeleted { branch, commit },
                },
            );
        }
        if self
            .source
            .git
            .is_ancestor(&required, &self.base_tip)
            .await?
        {
            let base = self.base.clone();
            return Err(Error::CommitOnlyInBase {
                branch,
                commit,
                base,
            });
        }
        Err(Error::BranchRewritten { branch, commit })
    }
}

/// Fetches the branch `base`, which is at `tip`. Of another run's branch, it leaves out the hold.
pub(super) async fn open_base(
    context: RepoContext<'_>,
    remote: Remote,
    base: &BranchName,
    tip: &Oid,
    listing: &Listing,
) -> Result<Source, Error> {
    let source = Source::open(context, remote, &Wanted::branch(base, tip, listing)).await?;
    let prefix = context.policy.git.branch_prefix.as_str();
    if !base.as_str().starts_with(prefix) {
        return Ok(source);
    }
    let Some(hold) = Hold::at(&source.git, source.mirror.tip()).await? else {
        return Ok(source);
    };
    let wanted = Wanted::commit(&hold.work, listing);
    Box::pin(Source::open(context, source.remote.clone(), &wanted)).await
}

/// Lists the run's branch and `others`, and fails unless the run's branch is one of its own.
pub(super) async fn list_for_run(
    context: RepoContext<'_>,
    others: impl IntoIterator<Item = &BranchName>,
    branch: &RunBranch,
) -> Result<(Remote, Listing), Error> {
    let mut asked: Vec<_> = others.into_iter().map(branch_ref).collect();
    asked.push(branch_ref(branch.name()));
    let mut remote = Remote::new(context.repository, context)?;
    let listing = remote.list(&context.scratch.root, &asked).await?;

    if let Some(default_branch) = listing.default_branch() {
        branch.apart_from(&default_branch)?;
    }
    if listing.is_alias(branch.name()) {
        return Err(Error::BranchIsAlias(branch.name().clone()));
    }
    Ok((remote, listing))
}

/// Says why the remote has no commit to start from. `named` is the base that it lacks, if one was named.
pub(super) async fn explain_missing_base(
    context: RepoContext<'_>,
    mut remote: Remote,
    named: Option<Lack>,
) -> Error {
    let all = [ALL_BRANCHES.to_owned()];
    let listing = match remote.list(&context.scratch.root, &all).await {
        Ok(listing) => listing,
        Err(error) => return error,
    };
    let lack = match named {
        None if listing.is_detached() => Lack::AttachedHead,
        _ if !listing.has_branches() => Lack::AnyCommit,
        None => Lack::DefaultBranch,
        Some(lack) => lack,
    };
    Error::NoBase {
        repository: context.repository.to_string(),
        lack,
    }
}
