//! Finds the pull request of a run's branch, and no other.

use connect_policy::{BranchName, RunBranch};

use super::opened::Repository;
use crate::forge::error::ForgeError;
use crate::forge::wire::PullRequest;

impl Repository {
    /// Reads a pull request. It fails unless that is from `branch`.
    pub(super) async fn pull_request(
        &self,
        number: u64,
        branch: &RunBranch,
    ) -> Result<PullRequest, ForgeError> {
        let path = self.api.path(&format!("pulls/{number}"));
        let found = self.api.session.get(&path).await;
        let found = found.map_err(|error| error.or_gone(format!("pull request #{number}")))?;
        if !self.is_from(&found, branch) {
            let branch = branch.name().clone();
            return Err(ForgeError::ForeignPullRequest { number, branch });
        }
        Ok(found)
    }

    /// Finds the open pull request from `branch`, or else one into `base` that was closed or merged.
    pub(super) async fn find_pull_request(
        &self,
        branch: &RunBranch,
        base: &BranchName,
    ) -> Result<Option<PullRequest>, ForgeError> {
        let listed = self
            .dialect
            .pull_requests(&self.api, branch.name(), base)
            .await?;
        let ours = listed
            .into_iter()
            .filter(|listed| self.is_from(listed, branch));
        Ok(ours.max_by_key(|listed| (listed.is_open(), listed.number)))
    }

    /// Whether a pull request comes from `branch` in the repository itself. Anyone can give a fork's
    /// branch the same name.
    fn is_from(&self, pull_request: &PullRequest, branch: &RunBranch) -> bool {
        let is_same_name = self.dialect.head_branch(pull_request) == branch.name().as_str();
        is_same_name && pull_request.head.repo == pull_request.base.repo
    }
}
