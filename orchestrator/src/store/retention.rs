//! What is past its time.

use connect_policy::Id;

use super::pairing::TRY_WINDOW_MS;
use super::{Columns, Store, millis, now};
use crate::error::Result;

/// Attempts on a branch where no run is live and nothing has happened since `$1`. The runs of a branch
/// read each other's artefacts, so they age together.
macro_rules! at_rest {
    () => {
        "queued_at < $1 AND state <> 'running' AND NOT EXISTS (
            SELECT 1 FROM runs JOIN history ON history.run = runs.id WHERE runs.lineage = attempts.lineage
            AND (runs.status IN ('running', 'paused', 'needs_input') OR history.happened_at >= $1))"
    };
}

impl Store {
    /// Hides the files of attempts at rest since `time`, and returns some whose objects are still to be deleted.
    pub async fn expiring(&self, time: i64) -> Result<Vec<Id>> {
        let hide = sql!(
            concat!(
                "UPDATE attempts SET files = 'expiring' WHERE files = 'kept' AND id IN
                 (SELECT id FROM attempts WHERE files = 'kept' AND ",
                at_rest!(),
                " LIMIT 200)"
            ),
            time
        );
        hide.execute(&self.pool).await?;
        let rows = sql!("SELECT id FROM attempts WHERE files = 'expiring' LIMIT 200");
        rows.fetch_all(&self.pool).await?.iter().map(|row| row.word("id")).collect()
    }

    /// Records that the attempt's objects are gone.
    pub async fn expired(&self, attempt: &Id) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        for text in [
            "UPDATE attempts SET files = 'expired', log_sealed = log_length WHERE id = $1",
            "DELETE FROM log_pieces WHERE attempt = $1",
            "DELETE FROM uploads WHERE attempt = $1",
        ] {
            sql!(text, attempt.as_str()).execute(&mut *tx).await?;
        }
        Ok(tx.commit().await?)
    }

    /// Deletes old receipts, and the throttle's old counts.
    pub async fn forget_old(&self) -> Result<()> {
        sql!("DELETE FROM tries WHERE since < $1", now() - TRY_WINDOW_MS).execute(&self.pool).await?;
        let Some(retention) = self.config.receipt_retention else { return Ok(()) };
        loop {
            let forget = sql!(
                concat!(
                    "UPDATE attempts SET receipt = NULL WHERE id IN
                     (SELECT id FROM attempts WHERE receipt IS NOT NULL AND ",
                    at_rest!(),
                    " LIMIT 200)"
                ),
                now() - millis(retention.0)
            );
            if forget.execute(&self.pool).await?.rows_affected() == 0 {
                return Ok(());
            }
        }
    }
}
