//! Marks a pull request to match its branch: a draft with a pending status while it has a hold.
//!
//! Only what differs is written, because each write causes a webhook, and that another reading.

use connect_policy::RunBranch;
use connect_protocol::forge::HOLD_STATUS;

use super::history::History;
use super::opened::Repository;
use super::statuses::NewStatus;
use crate::forge::error::ForgeError;
use crate::forge::github::app::Purpose;
use crate::forge::wire::{PullRequest, Status};

impl Repository {
    /// Marks the open pull request of a branch that has just been released at `commit`, and makes it ready.
    ///
    /// It stays a draft if the branch has moved on since, or has a hold all the same.
    pub(crate) async fn mark_released(
        &self,
        branch: &RunBranch,
        commit: &str,
    ) -> Result<(), ForgeError> {
        let found = self.find_pull_request(branch, &self.default_branch).await?;
        let Some(pull_request) = found.filter(PullRequest::is_open) else {
            return Ok(());
        };
        let history = self.history(&pull_request, branch).await?;
        self.mark(&pull_request, branch, &history).await?;
        if history.is_held() || history.tip.commit != commit {
            return Ok(());
        }
        self.make_ready(pull_request.number, branch).await
    }

    /// Marks an open pull request as [`Self::mark`] does, but only notes a lack of permission.
    ///
    /// It is the hold that holds CI. The marks only tell of it, and must not stop all else.
    pub(super) async fn mark_if_allowed(
        &self,
        pull_request: &PullRequest,
        branch: &RunBranch,
        history: &History,
    ) -> Result<(), ForgeError> {
        match self.mark(pull_request, branch, history).await {
            Err(error) if error.is_not_allowed() => {
                let number = pull_request.number;
                (self.api.session.notes)(format!("cannot mark pull request #{number}: {error}"));
                Ok(())
            }
            marked => marked,
        }
    }

    /// Sets the status of an open pull request's tip, and makes a held one a draft.
    ///
    /// A draft with no hold stays a draft, because a person may have made it one.
    async fn mark(
        &self,
        pull_request: &PullRequest,
        branch: &RunBranch,
        history: &History,
    ) -> Result<(), ForgeError> {
        let status_set = self.set_hold_status(history).await;
        if history.is_held() && !self.dialect.is_draft(pull_request) {
            self.set_draft(pull_request, true).await?;
            // A release may have come between the reading and this write, and have found no draft to end.
            if !self.history(pull_request, branch).await?.is_held() {
                self.make_ready(pull_request.number, branch).await?;
            }
        }
        status_set
    }

    async fn make_ready(&self, number: u64, branch: &RunBranch) -> Result<(), ForgeError> {
        let pull_request = self.pull_request(number, branch).await?;
        if pull_request.is_open() && self.dialect.is_draft(&pull_request) {
            self.set_draft(&pull_request, false).await?;
        }
        Ok(())
    }

    async fn set_draft(
        &self,
        pull_request: &PullRequest,
        is_draft: bool,
    ) -> Result<(), ForgeError> {
        let api = self.login.enter(Purpose::Drafts).await?;
        self.dialect.set_draft(&api, pull_request, is_draft).await
    }

    async fn set_hold_status(&self, history: &History) -> Result<(), ForgeError> {
        let (state, description) = if history.is_held() {
            ("pending", "CI waits until a person has read the changes")
        } else {
            ("success", "Nothing holds CI")
        };
        let commit = &history.tip.commit;
        let statuses = self.statuses(commit).await?;
        let is_wanted = |status: &Status| status.context == HOLD_STATUS && status.state == state;
        if statuses.iter().any(is_wanted) {
            return Ok(());
        }
        let status = NewStatus {
            context: HOLD_STATUS.to_owned(),
            state,
            description: description.to_owned(),
            target_url: None,
        };
        self.post_commit_status(commit, &status).await
    }
}
