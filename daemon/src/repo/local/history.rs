//! Reads a stretch of a local repository's history.

use super::repository::LocalRepo;
use crate::repo::described::{LIST_FORMAT, ListedCommit, parse_listed};
use crate::repo::error::Error;
use crate::repo::git::Oid;

impl LocalRepo {
    /// Lists up to `most` of the commits that `head` has and `base` lacks, each before its parents.
    pub(crate) async fn commits_between(
        &self,
        base: &Oid,
        head: &Oid,
        most: usize,
    ) -> Result<Vec<ListedCommit>, Error> {
        let most = format!("--max-count={most}");
        let range = format!("{base}..{head}");
        let mut arguments = vec!["rev-list", "--topo-order", &most];
        arguments.extend(LIST_FORMAT);
        arguments.extend([&range, "--"]);
        parse_listed(&self.run(&arguments).await?)
    }

    /// Returns whether two commits have one in common that is not in the history of `base`.
    pub(crate) async fn share_more_than(
        &self,
        one: &Oid,
        other: &Oid,
        base: &Oid,
    ) -> Result<bool, Error> {
        let arguments = ["merge-base", "--all", one.as_str(), other.as_str()];
        let Some(shared) = self.ask(&arguments).await? else {
            return Ok(false);
        };
        let mut arguments = vec!["rev-list", "--max-count=1"];
        arguments.extend(shared.lines());
        arguments.extend(["--not", base.as_str(), "--"]);
        Ok(!self.run(&arguments).await?.is_empty())
    }

    /// Returns the id of a commit's files.
    pub(crate) async fn tree_of(&self, commit: &str) -> Result<Oid, Error> {
        let tree = format!("{commit}^{{tree}}");
        Oid::parse(self.run(&["rev-parse", "--verify", &tree]).await?)
    }

    /// Returns whether it has only the latest part of its history. Fails if it is no repository.
    pub(crate) async fn is_shallow(&self) -> Result<bool, Error> {
        let printed = self.run(&["rev-parse", "--is-shallow-repository"]).await?;
        Ok(printed.trim_ascii() == b"true")
    }
}
