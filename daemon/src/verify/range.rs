//! Reads the commits of `BASE..HEAD`, and tells the holds among them.

use anyhow::{Context, bail, ensure};
use connect_protocol::GitCommit;

use crate::repo::hold::is_hold;
use crate::repo::{ListedCommit, LocalRepo, Oid};

/// The most commits in a range.
const MAX_COMMITS: usize = 10_000;

const FETCH_HISTORY: &str =
    "this clone is shallow; fetch the whole history, as `fetch-depth: 0` does in a workflow";

/// The commits that a branch adds to its base.
pub(crate) struct Range {
    /// Each comes before its parents, so the first is the head. At least one is no hold.
    pub(crate) commits: Vec<RangeCommit>,
}

/// One commit of a range.
pub(crate) struct RangeCommit {
    pub(crate) listed: ListedCommit,
    /// Whether it only holds CI. Anyone can make such a commit, but none with a change in it.
    pub(crate) is_hold: bool,
}

impl Range {
    /// Reads the range that `text` names. Fails if it is empty, because nothing would be verified.
    pub(crate) async fn read(repository: &LocalRepo, text: &str) -> anyhow::Result<Self> {
        let is_shallow = repository.is_shallow().await?;
        let ends = text.split_once("..").filter(|(base, head)| {
            // With three dots, git would take the base's own commits too.
            !base.is_empty() && !head.starts_with('.')
        });
        let (base, head) = ends.context("write the range as BASE..HEAD, with two dots")?;
        let head = if head.is_empty() { "HEAD" } else { head };
        let base = commit_of(repository, base, is_shallow).await?;
        let head = commit_of(repository, head, is_shallow).await?;

        let listing = repository.commits_between(&base, &head, MAX_COMMITS + 1);
        let listed = listing.await?;
        ensure!(
            !listed.is_empty(),
            "{text} has no commits; name the base first, and then the branch"
        );
        ensure!(
            listed.len() <= MAX_COMMITS,
            "{text} has more than {MAX_COMMITS} commits; name the branch's own base"
        );
        // Where its history is cut, a commit seems to have no parents, and those would go unjudged.
        let is_cut = is_shallow && listed.iter().any(|it| it.commit.parents.is_empty());
        ensure!(!is_cut, FETCH_HISTORY);

        let mut commits = Vec::new();
        for listed in listed {
            let is_hold = is_empty_hold(repository, &listed).await?;
            commits.push(RangeCommit { listed, is_hold });
        }
        let has_work = commits.iter().any(|commit| !commit.is_hold);
        ensure!(
            has_work,
            "{text} has nothing but a hold; name the branch's base"
        );
        Ok(Self { commits })
    }

    /// Returns whether the range has the commit `id`.
    pub(super) fn contains(&self, id: &str) -> bool {
        self.commits.iter().any(|it| it.listed.commit.id == id)
    }

    /// Returns the last commit that is no hold.
    pub(crate) fn last_work(&self) -> &GitCommit {
        &self.work().next().expect("a range has work").commit
    }

    /// Returns the commits that are no holds, the newest first.
    pub(crate) fn work(&self) -> impl Iterator<Item = &ListedCommit> {
        let work = self.commits.iter().filter(|commit| !commit.is_hold);
        work.map(|commit| &commit.listed)
    }
}

async fn commit_of(
    repository: &LocalRepo,
    revision: &str,
    is_shallow: bool,
) -> anyhow::Result<Oid> {
    refuse_ambiguous(repository, revision).await?;
    match repository.commit_of(revision).await? {
        Some(commit) => Ok(commit),
        None if is_shallow => bail!("there is no commit {revision}, and {FETCH_HISTORY}"),
        None => bail!("the repository has no commit {revision}; fetch it, or name another"),
    }
}

/// Fails if a name stands for several commits. git would take the tag, which whoever may push can make.
async fn refuse_ambiguous(repository: &LocalRepo, revision: &str) -> anyhow::Result<()> {
    let name = revision.split(['~', '^']).next().unwrap_or_default();
    let mut first: Option<(String, Oid)> = None;
    for folder in ["refs", "refs/tags", "refs/heads", "refs/remotes"] {
        let reference = format!("{folder}/{name}");
        let Some(commit) = repository.commit_of(&reference).await? else {
            continue;
        };
        let (other, others_commit) = first.get_or_insert((reference.clone(), commit.clone()));
        ensure!(
            commit == *others_commit,
            "{name} could be {other} or {reference}; write the one that you mean"
        );
    }
    Ok(())
}

async fn is_empty_hold(repository: &LocalRepo, listed: &ListedCommit) -> anyhow::Result<bool> {
    let [parent] = &listed.commit.parents[..] else {
        return Ok(false);
    };
    if !is_hold(&listed.subject) {
        return Ok(false);
    }
    Ok(repository.tree_of(parent).await?.as_str() == listed.commit.tree)
}
