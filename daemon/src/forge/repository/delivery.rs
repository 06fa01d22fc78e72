//! Opens the pull request of a run's branch, or brings it up to date, and asks for reviews.

use connect_policy::{BranchName, Reviewer, RunBranch};
use serde::de::IgnoredAny;
use serde_json::json;

use super::history::Tip;
use super::opened::Repository;
use crate::forge::error::ForgeError;
use crate::forge::wire::PullRequest;

/// What a pull request is opened with.
pub(crate) struct NewPullRequest<'a> {
    pub branch: &'a RunBranch,
    pub tip: &'a Tip,
    pub base: &'a BranchName,
    pub title: &'a str,
    pub body: &'a str,
}

impl Repository {
    /// Returns the pull request that a branch already has. It fails if that was closed or merged.
    ///
    /// Without its `number`, it is looked for by the branch.
    pub(crate) async fn existing(
        &self,
        number: Option<u64>,
        branch: &RunBranch,
        base: &BranchName,
    ) -> Result<Option<PullRequest>, ForgeError> {
        let found = match number {
            Some(number) => Some(self.pull_request(number, branch).await?),
            None => self.find_pull_request(branch, base).await?,
        };
        match found {
            Some(ended) if !ended.is_open() => Err(ForgeError::Ended {
                number: ended.number,
                branch: branch.name().clone(),
                state: ended.state(),
            }),
            found => Ok(found),
        }
    }

    /// Opens a pull request, or rewrites the description of the `existing` one, and marks it.
    pub(crate) async fn deliver(
        &self,
        existing: Option<PullRequest>,
        new: &NewPullRequest<'_>,
    ) -> Result<PullRequest, ForgeError> {
        let pull_request = match existing {
            Some(existing) => {
                if existing.body.as_deref().map(str::trim_end) != Some(new.body.trim_end()) {
                    let path = self.api.path(&format!("pulls/{}", existing.number));
                    self.api
                        .session
                        .patch(&path, &json!({"body": new.body}))
                        .await?;
                }
                existing
            }
            None => self.open_pull_request(new).await?,
        };
        match self.history(&pull_request, new.branch).await {
            Ok(history) => {
                self.mark_if_allowed(&pull_request, new.branch, &history)
                    .await?
            }
            // It is delivered all the same, and its next reading marks it.
            Err(lagging @ ForgeError::Lagging(_)) => (self.api.session.notes)(lagging.to_string()),
            Err(error) => return Err(error),
        }
        Ok(pull_request)
    }

    /// Asks one person or team to review a pull request, unless they have been asked.
    pub(crate) async fn request_review(
        &self,
        pull_request: &PullRequest,
        reviewer: &Reviewer,
    ) -> Result<(), ForgeError> {
        if is_asked(pull_request, reviewer) {
            return Ok(());
        }
        let body = match reviewer.team() {
            Some(team) => json!({"team_reviewers": [team]}),
            None => json!({"reviewers": [reviewer.login()]}),
        };
        let number = pull_request.number;
        let path = self
            .api
            .path(&format!("pulls/{number}/requested_reviewers"));
        self.api.session.post::<IgnoredAny>(&path, &body).await?;
        Ok(())
    }

    async fn open_pull_request(&self, new: &NewPullRequest<'_>) -> Result<PullRequest, ForgeError> {
        let head = new.branch.name();
        let fields = json!({"title": new.title, "body": new.body, "head": head, "base": new.base});
        let opened = if new.tip.is_hold() {
            self.dialect.open_draft(&self.api, fields).await
        } else {
            self.api
                .session
                .post(&self.api.path("pulls"), &fields)
                .await
        };
        match opened {
            Ok(opened) => Ok(opened),
            // It may exist all the same: the answer was lost, or another attempt was quicker.
            Err(error) => self
                .existing(None, new.branch, new.base)
                .await?
                .ok_or(error),
        }
    }
}

fn is_asked(pull_request: &PullRequest, reviewer: &Reviewer) -> bool {
    let mut people = pull_request.requested_reviewers.iter().flatten().flatten();
    let mut teams = pull_request.requested_teams.iter().flatten().flatten();
    match reviewer.team() {
        Some(team) => teams.any(|asked| {
            asked
                .slug
                .as_ref()
                .unwrap_or(&asked.name)
                .eq_ignore_ascii_case(team)
        }),
        None => people.any(|asked| asked.login.eq_ignore_ascii_case(reviewer.login())),
    }
}
