//! Reads the checks that have failed on a commit, with the ends of their logs.

use std::time::Duration;

use connect_protocol::forge::{FailedCheck, STATUS_PREFIX};
use futures_util::future::try_join_all;
use tokio::time::timeout;

use super::opened::Repository;
use crate::forge::dialect::{Checked, Failure};
use crate::forge::error::ForgeError;
use crate::forge::wire::Status;
use crate::journal::{Printable, one_line};
use crate::secrets::mask_all;

/// The most failed checks that are reported.
const MOST_CHECKS: usize = 30;
/// The most of them whose logs are read.
const MOST_LOGS: usize = 4;
const TIME_FOR_A_LOG: Duration = Duration::from_secs(45);
const NAME_LENGTH: usize = 200;
/// The most characters of what a check says of itself.
const SUMMARY_LENGTH: usize = 2000;

impl Repository {
    /// Lists the latest status of each name on a commit.
    pub(super) async fn statuses(&self, commit: &str) -> Result<Vec<Status>, ForgeError> {
        let path = self.api.path(&format!("commits/{commit}/status"));
        self.api.session.list_at(&path, &[], "/statuses").await
    }

    /// Lists the checks that have failed on a commit. Those that pass on the branch `base` come first.
    pub(super) async fn failed_checks(
        &self,
        checked: Checked<'_>,
        base: &str,
    ) -> Result<Vec<FailedCheck>, ForgeError> {
        let mut failures = self.failures(checked.commit).await?;
        if failures.is_empty() {
            return Ok(Vec::new());
        }
        let on_base = match self.dialect.tip(&self.api, base).await? {
            Some(tip) => self.failures(&tip.sha).await?,
            None => Vec::new(),
        };
        let fails_on_base =
            |failure: &Failure| on_base.iter().any(|other| other.key == failure.key);
        failures.sort_by_key(|failure| (fails_on_base(failure), failure.name.clone()));
        failures.truncate(MOST_CHECKS);

        let mut logs_left = MOST_LOGS;
        let mut checks = Vec::new();
        for failure in &failures {
            let log = failure.log.as_deref().filter(|_| logs_left > 0);
            logs_left -= usize::from(log.is_some());
            checks.push(self.describe(checked, failure, log, fails_on_base(failure)));
        }
        try_join_all(checks).await
    }

    async fn failures(&self, commit: &str) -> Result<Vec<Failure>, ForgeError> {
        let mut statuses = self.statuses(commit).await?;
        // What follows a failure of the daemon's own checks is for `on_failure` to say.
        let is_own = |status: &Status| status.context.starts_with(STATUS_PREFIX);
        statuses.retain(|status| status.has_failed() && !is_own(status));
        self.dialect.failures(&self.api, commit, statuses).await
    }

    async fn describe(
        &self,
        checked: Checked<'_>,
        failure: &Failure,
        log: Option<&str>,
        fails_on_base: bool,
    ) -> Result<FailedCheck, ForgeError> {
        let summary = mask_all(&Printable::default().push(failure.summary.as_bytes()));
        let mut output: String = summary.trim().chars().take(SUMMARY_LENGTH).collect();
        let mut lacks_log = false;
        if let Some(log) = log {
            let tail = self.read_log(checked, log).await?;
            lacks_log = tail.is_err();
            output += "\n\n";
            output += &tail.unwrap_or_else(|why| format!("(Its log could not be read: {why}.)"));
        }
        Ok(FailedCheck {
            name: one_line(&failure.name, NAME_LENGTH),
            output: output.trim_start().to_owned(),
            lacks_log,
            fails_on_base,
        })
    }

    /// Returns the end of a log, or why it cannot be read. Logs expire, and the check has failed anyway.
    async fn read_log(
        &self,
        checked: Checked<'_>,
        log: &str,
    ) -> Result<Result<String, String>, ForgeError> {
        let why = match timeout(TIME_FOR_A_LOG, self.dialect.log(&self.api, checked, log)).await {
            Ok(Ok(tail)) => return Ok(Ok(tail)),
            Ok(Err(limit @ ForgeError::RateLimited(_))) => return Err(limit),
            Ok(Err(error)) => one_line(&error.to_string(), SUMMARY_LENGTH),
            Err(_) => "it took too long".to_owned(),
        };
        (self.api.session.notes)(format!("cannot read a failed check's log: {why}"));
        Ok(Err(why))
    }
}
