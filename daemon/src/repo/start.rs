//! Starts an attempt where an operator has asked: on any commit, and with uncommitted changes.
//!
//! An orchestrator can ask for none of this. It names branches, and [`Repo::find`] finds them.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use connect_policy::{BranchName, PathSet, RunBranch};

use super::context::RepoContext;
use super::error::{Error, Lack};
use super::fetch::{explain_missing_base, list_for_run, open_base};
use super::git::{Oid, branch_ref};
use super::hold::commit::work_at;
use super::listing::Listing;
use super::local::repository::LocalRepo;
use super::local::snapshot::Snapshot;
use super::mirror::wanted::Wanted;
use super::remote::client::ALL_BRANCHES;
use super::review::Difference;
use super::source::Source;
use super::state::Repo;
use crate::secrets;
use crate::store::copy_into;

/// Where an operator wants an attempt to start.
///
/// A revision is a branch, a tag or a commit's full id. In a local repository it is also whatever else git
/// takes for a commit, such as `HEAD~1`.
#[derive(Clone, Default)]
pub(crate) struct Start {
    /// The revision that is the base. `None` is the repository's `HEAD`.
    pub(crate) base: Option<String>,
    /// The revision at which the run's branch begins, if there is no such branch yet. `None` is the base.
    pub(crate) branch_from: Option<String>,
    /// A person's uncommitted changes, to go on the run's branch below the attempt's commit.
    pub(crate) snapshot: Option<Snapshot>,
    /// Whether nothing will be pushed. `branch_from` then applies even if the branch exists.
    pub(crate) is_visit: bool,
}

/// What a revision stands for.
struct Found {
    commit: Oid,
    /// `None` unless the revision is a branch's name.
    branch: Option<BranchName>,
}

impl Repo {
    /// Does what [`Self::find`] and [`Self::fetch`] do, for an operator's `start`.
    pub(crate) async fn fetch_at(
        context: RepoContext<'_>,
        start: &Start,
        branch: &RunBranch,
    ) -> Result<Self, Error> {
        let mut repo = Box::pin(Self::find_at(context, start, branch)).await?;
        let prefix = &context.policy.git.branch_prefix;
        if let Some(local) = LocalRepo::working_copy(context.repository) {
            if repo.tip.is_some() && local.has_checked_out(branch.name()).await? {
                return Err(Error::BranchCheckedOut(branch.name().clone()));
            }
            if repo.closed_default_branch(prefix).is_none() {
                repo.stand_in = Box::pin(local.stand_in(prefix)).await?;
            }
        }

        repo.fetch().await?;
        if let Some(revision) = &start.branch_from {
            if start.is_visit {
                Box::pin(repo.visit(context, revision)).await?;
            } else if repo.tip.is_none() {
                Box::pin(repo.begin_at(context, revision)).await?;
            }
        }
        if let Some(snapshot) = &start.snapshot {
            Box::pin(repo.add_snapshot(context, snapshot)).await?;
        }
        Ok(repo)
    }

    async fn find_at(
        context: RepoContext<'_>,
        start: &Start,
        branch: &RunBranch,
    ) -> Result<Self, Error> {
        let revisions = [&start.base, &start.branch_from].into_iter().flatten();
        let names: Vec<BranchName> = revisions.filter_map(|text| text.parse().ok()).collect();
        let (mut remote, listing) = list_for_run(context, &names, branch).await?;

        let base = match &start.base {
            Some(revision) => look_up(context, &listing, revision).await?,
            None => listing.head().cloned().map(|commit| Found {
                commit,
                branch: listing.default_branch(),
            }),
        };
        let Some(base) = base else {
            let lack = start.base.clone().map(Lack::Revision);
            return Err(explain_missing_base(context, remote, lack).await);
        };
        if let Some(name) = base.branch {
            branch.apart_from(&name)?;
            let source = open_base(context, remote, &name, &base.commit, &listing).await?;
            return Ok(Self::new(source, name, branch, listing));
        }

        // The sandbox's git needs a branch for the base, and would warn of one that is named like an id.
        let name = format!("commit-{:.12}", base.commit.as_str());
        let name = name.parse().expect("a word and digits are a branch's name");
        branch.apart_from(&name)?;
        let every_branch = [ALL_BRANCHES.to_owned()];
        let every_branch = remote.list(&context.scratch.root, &every_branch).await?;
        let wanted = Wanted::commit(&base.commit, &every_branch);
        let source = Source::open(context, remote, &wanted).await?;
        Ok(Self {
            is_base_a_branch: false,
            ..Self::new(source, name, branch, listing)
        })
    }

    /// Has the run's new branch begin at `revision`. Its objects stay out of the mirror, which other runs read.
    async fn begin_at(&mut self, context: RepoContext<'_>, revision: &str) -> Result<(), Error> {
        let mut found = look_up(context, &self.listing, revision).await?;
        if found.is_none() {
            // A clone has a run's branch only as a copy of its remote's.
            found = look_up(
                context,
                &self.listing,
                &format!("refs/remotes/origin/{revision}"),
            )
            .await?;
        }
        let Some(found) = found else {
            return Err(Error::NoStart {
                repository: context.repository.to_string(),
                revision: revision.to_owned(),
            });
        };
        if found.commit == self.base_tip {
            return Ok(());
        }
        let name = match &found.branch {
            Some(branch) => branch_ref(branch),
            None => found.commit.to_string(),
        };
        let source = &self.source;
        let fetching = source.remote.fetch_commit(&source.git, &name);
        let fetched = source.within_disk_floor(fetching).await?;
        self.unpushed = Some(work_at(&source.git, fetched).await?);
        Ok(())
    }

    /// Starts at `revision`, wherever the run's branch is.
    async fn visit(&mut self, context: RepoContext<'_>, revision: &str) -> Result<(), Error> {
        self.unpushed = self.fetched_commit(revision).await?;
        if self.unpushed.is_none() {
            self.begin_at(context, revision).await?;
        }
        // `begin_at` notes nothing for the base's own tip.
        self.unpushed.get_or_insert_with(|| self.base_tip.clone());
        Ok(())
    }

    /// Puts a person's uncommitted changes on the run's branch, unless an earlier attempt has pushed them.
    ///
    /// They are searched for secrets first, because they are about to enter a sandbox and a commit.
    async fn add_snapshot(
        &mut self,
        context: RepoContext<'_>,
        snapshot: &Snapshot,
    ) -> Result<(), Error> {
        if *self.start() != snapshot.parent {
            if self.contains(&snapshot.commit).await? {
                return Ok(());
            }
            return Err(Error::SnapshotElsewhere(self.branch.name().clone()));
        }
        self.source.add_pack(snapshot).await?;

        // The search reads the content of an LFS file only if that is here.
        let changed = self.differences(&snapshot.parent, &snapshot.commit).await?;
        let new_version = |entry: Difference| Some((entry.path, entry.new?));
        let versions = changed.into_iter().filter_map(new_version).collect();
        self.fetch_versions(context, &snapshot.commit, versions)
            .await?;

        let comparison = self.compare(&snapshot.commit).await?;
        let fixtures = PathSet::allowing(&context.policy.git.secret_fixtures);
        let inspection = self.inspect(&comparison, fixtures).await?;
        if let Some(leak) = inspection.leaks.first() {
            return Err(Error::SnapshotLeak {
                file: secrets::mask_all(&leak.path.to_string_lossy()),
                kind: leak.kind,
            });
        }
        self.unpushed = Some(snapshot.commit.clone());
        Ok(())
    }
}

impl Source {
    /// Gives the attempt's own repository the objects of `snapshot`.
    async fn add_pack(&self, snapshot: &Snapshot) -> Result<(), Error> {
        let pack = format!("objects/pack/pack-{}.pack", snapshot.commit);
        let file = self.git.folder().join(&pack);
        copy_into(&snapshot.pack, &file).await?;
        // A phase reads the objects as another user.
        fs_err::set_permissions(&file, Permissions::from_mode(0o644))?;
        self.git.run(&["index-pack", &pack]).await?;
        Ok(())
    }
}

/// Finds out what `revision` stands for. A branch prevails over a tag of the same name.
async fn look_up(
    context: RepoContext<'_>,
    listing: &Listing,
    revision: &str,
) -> Result<Option<Found>, Error> {
    if let Ok(branch) = revision.parse()
        && let Some(tip) = listing.tip(&branch)
    {
        return Ok(Some(Found {
            commit: tip.clone(),
            branch: Some(branch),
        }));
    }
    let commit = match LocalRepo::at(context.repository) {
        Some(local) => local.commit_of(revision).await?,
        None => {
            let as_id = Oid::parse(revision.to_lowercase()).ok();
            listing.tagged(revision).cloned().or(as_id)
        }
    };
    Ok(commit.map(|commit| Found {
        commit,
        branch: None,
    }))
}
