//! Deletes what is past its time.
//!
//! An attempt's files expire in two steps. They are hidden first, as `expiring`, and are `expired`
//! once their objects have been deleted. So a crash in between leaves no object without a record.

use connect_policy::Id;

use super::clock::{millis, now};
use super::columns::Text;
use super::devices::leaving::MAY_RETURN_MS;
use super::errands::ERRAND_KEPT_MS;
use super::handle::Store;
use super::notices::GIVE_UP_MS;
use super::pairing::TRY_WINDOW_MS;
use super::run_format::RUN_FORMAT;
use super::sql::{sql, sql_column};
use crate::error::Result;

/// How long a webhook is recognised as a redelivery. Forges offer to send one again for days.
pub(super) const DELIVERIES_KEPT_MS: i64 = 365 * 24 * 3600 * 1000;

/// Selects the ids of some attempts that meet the condition and have been *idle* since `$1`: no
/// run on their branch is live, and nothing has happened there since. The runs of a branch read
/// each other's artefacts, so they age together. A run in a format newer than `$2` may be live.
macro_rules! select_idle {
    ($condition:literal) => {
        concat!(
            "SELECT id FROM attempts WHERE ",
            $condition,
            " AND queued_at < $1 AND state <> 'running' AND NOT EXISTS (
                 SELECT 1 FROM runs JOIN history ON history.run = runs.id
                 WHERE runs.lineage = attempts.lineage
                   AND (runs.status IN ('running', 'paused', 'needs_input')
                        OR runs.format > $2
                        OR history.happened_at >= $1))
             LIMIT 200"
        )
    };
}

impl Store {
    /// Hides the files of some attempts that have been idle since `time`. Returns some attempts
    /// whose objects are still to be deleted, and none when there are no more.
    pub(crate) async fn begin_expiry(&self, time: i64) -> Result<Vec<Id>> {
        let hide = sql!(
            concat!(
                "UPDATE attempts SET files = 'expiring' WHERE files = 'kept' AND id IN (",
                select_idle!("files = 'kept'"),
                ")"
            ),
            time,
            RUN_FORMAT
        );
        hide.execute(&self.pool).await?;
        let select = sql_column!(
            Text<Id>,
            "SELECT id FROM attempts WHERE files = 'expiring' LIMIT 200"
        );
        let attempts = select.fetch_all(&self.pool).await?;
        Ok(attempts.into_iter().map(Id::from).collect())
    }

    /// Records that the attempt's objects are gone, and deletes the rest of its files.
    pub(crate) async fn finish_expiry(&self, attempt: &Id) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        for statement in [
            "UPDATE attempts SET files = 'expired', log_sealed = log_length WHERE id = $1",
            "DELETE FROM log_pieces WHERE attempt = $1",
            "DELETE FROM conversation_pieces WHERE attempt = $1",
            "DELETE FROM uploads WHERE attempt = $1",
            "UPDATE runs SET failure = NULL
             WHERE failure IS NOT NULL AND id = (SELECT run FROM attempts WHERE id = $1)",
        ] {
            sql!(statement, attempt.as_str()).execute(&mut *tx).await?;
        }
        tx.commit().await?;
        Ok(())
    }

    /// Deletes the bookkeeping rows that nothing will read again.
    pub(crate) async fn remove_old_bookkeeping(&self) -> Result<()> {
        let now = now();
        let statements = [
            sql!("DELETE FROM tries WHERE since < $1", now - TRY_WINDOW_MS),
            sql!("DELETE FROM enrolments WHERE expires_at < $1", now),
            sql!("DELETE FROM pairings WHERE expires_at < $1", now),
            sql!("DELETE FROM passes WHERE expires_at < $1", now),
            sql!("DELETE FROM spare_tokens WHERE ends_at < $1", now),
            sql!(
                "DELETE FROM spare_tokens
                 WHERE device IN (SELECT id FROM devices WHERE state = 'revoked')"
            ),
            sql!(
                "DELETE FROM mirrors
                 WHERE device IN (SELECT id FROM devices WHERE state = 'revoked' OR left_at < $1)",
                now - MAY_RETURN_MS
            ),
            sql!(
                "DELETE FROM notices WHERE created_at < $1",
                now - GIVE_UP_MS
            ),
            sql!(
                "DELETE FROM deliveries WHERE received_at < $1",
                now - DELIVERIES_KEPT_MS
            ),
            sql!(
                "DELETE FROM labellings WHERE handled_at < $1",
                now - DELIVERIES_KEPT_MS
            ),
            sql!(
                "DELETE FROM halts WHERE halted_at < $1",
                now - DELIVERIES_KEPT_MS
            ),
            sql!(
                "DELETE FROM errands WHERE recurs = 0 AND asked_at < $1",
                now - ERRAND_KEPT_MS
            ),
            // An issue without a row counts as one without labels. The other rows are needed to
            // tell which label is new.
            sql!("DELETE FROM issue_labels WHERE labels = '[]'"),
            sql!(
                "DELETE FROM declines
                 WHERE (SELECT state FROM attempts WHERE id = declines.attempt)
                       NOT IN ('queued', 'running')
                   AND attempt NOT IN (SELECT attempt FROM device_waits)"
            ),
        ];
        for statement in statements {
            statement.execute(&self.pool).await?;
        }
        Ok(())
    }

    /// Deletes the receipts that are past `receipt_retention`.
    pub(crate) async fn remove_old_receipts(&self) -> Result<()> {
        let Some(retention) = self.config().receipt_retention else {
            return Ok(());
        };
        loop {
            let delete_some = sql!(
                concat!(
                    "UPDATE attempts SET receipt = NULL WHERE id IN (",
                    select_idle!("receipt IS NOT NULL"),
                    ")"
                ),
                now() - millis(retention.0),
                RUN_FORMAT
            );
            if delete_some.execute(&self.pool).await?.rows_affected() == 0 {
                return Ok(());
            }
        }
    }
}
