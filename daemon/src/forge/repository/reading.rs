//! Reads the whole state of a run's pull request.

use std::time::Duration;

use connect_policy::{BranchName, RunBranch};
use connect_protocol::errands::ReadPullRequest;
use connect_protocol::forge::PullRequestReading;

use super::history::History;
use super::opened::Repository;
use crate::forge::dialect::{Checked, Conflicts, Subject};
use crate::forge::error::ForgeError;
use crate::forge::wire::PullRequest;

/// The pauses between looks at a pull request whose conflicts the forge is finding out, in milliseconds.
/// GitHub begins only when it is asked, and sends no webhook when it is done.
const PAUSES: [u64; 3] = [200, 800, 2000];

/// What the forge says of a pull request.
pub(crate) struct PullRequestReport {
    pub reading: PullRequestReading,
    /// Present if the forge will not say whether there are conflicts, so that only git can.
    pub possible_conflict: Option<PossibleConflict>,
}

/// A base that a pull request may be in conflict with.
#[derive(Clone, PartialEq)]
pub(crate) struct PossibleConflict {
    pub base: BranchName,
    pub base_commit: String,
    /// The pull request's last commit, apart from a hold.
    pub commit: String,
}

impl Repository {
    /// Reads the pull request of `branch`, which is `asked.branch`. It marks an open one to match its branch.
    pub(crate) async fn read_pull_request(
        &self,
        asked: &ReadPullRequest,
        branch: &RunBranch,
    ) -> Result<PullRequestReport, ForgeError> {
        let pull_request = self.pull_request(asked.number, branch).await?;
        let history = self.history(&pull_request, branch).await?;
        let mut failed_checks = Vec::new();
        let mut conflicts = Conflicts::Pending;
        if pull_request.is_open() {
            self.mark_if_allowed(&pull_request, branch, &history)
                .await?;
            let tip = &history.tip.commit;
            if asked.checks_of.as_ref() == Some(tip) {
                let checked = Checked {
                    commit: tip,
                    failed_jobs: &asked.failed_jobs,
                };
                failed_checks = self
                    .failed_checks(checked, &pull_request.base.branch)
                    .await?;
            }
            conflicts = self.conflicts(&pull_request, branch, &history).await?;
        }
        let subject = Subject {
            number: asked.number,
            is_pull_request: true,
        };
        let activities = self.activities(subject, asked.since).await?;

        let base = pull_request.base.branch.parse().ok();
        let base = base.filter(|_| conflicts == Conflicts::Possible);
        let possible_conflict = base.map(|base| PossibleConflict {
            base,
            base_commit: pull_request.base.sha.clone(),
            commit: history.tip.work.clone(),
        });
        let reading = PullRequestReading {
            state: pull_request.state(),
            commit: history.tip.work,
            hold: history.hold,
            has_conflicts: match conflicts {
                Conflicts::None => Some(false),
                Conflicts::Some => Some(true),
                Conflicts::Pending | Conflicts::Possible => None,
            },
            failed_checks,
            activities: activities.oldest_first,
            read_at: self.opened_at,
        };
        Ok(PullRequestReport {
            reading,
            possible_conflict,
        })
    }

    /// Returns what the forge says of the conflicts of the tip in `history`. It waits a little for that.
    async fn conflicts(
        &self,
        first_look: &PullRequest,
        branch: &RunBranch,
        history: &History,
    ) -> Result<Conflicts, ForgeError> {
        let of_tip = |pull_request: &PullRequest| {
            if pull_request.head.sha == history.tip.commit {
                self.dialect.conflicts(pull_request)
            } else {
                Conflicts::Pending
            }
        };
        let mut conflicts = of_tip(first_look);
        for pause in PAUSES {
            if conflicts != Conflicts::Pending {
                break;
            }
            tokio::time::sleep(Duration::from_millis(pause)).await;
            conflicts = of_tip(&self.pull_request(first_look.number, branch).await?);
        }
        Ok(conflicts)
    }
}
