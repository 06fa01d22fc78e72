//! Takes a pool's devices off the list once they are gone. Their rows stay, for their attempts and keys.
//!
//! The token of a device that has left opens nothing, unless the device still owes a result: a machine
//! that was only cut off must lose no work. Any other needs a pairing token to come back.

use std::time::Duration;

use connect_policy::Id;
use serde_json::json;
use sqlx::FromRow;

use crate::error::Result;
use crate::store::actor::Actor;
use crate::store::audit::AuditEvent;
use crate::store::clock::{millis, now};
use crate::store::columns::Text;
use crate::store::handle::Store;
use crate::store::sql::{sql, sql_column, sql_rows};

/// For how long after it has left a device may come back with a result.
pub(in crate::store) const MAY_RETURN_MS: i64 = 7 * 24 * 3600 * 1000;

#[derive(FromRow)]
struct OwingDevice {
    #[sqlx(try_from = "Text<Id>")]
    id: Id,
    name: String,
}

impl Store {
    /// Takes a device off the list, at its own word that it has stopped.
    pub(crate) async fn leave_stopped(&self, id: &Id, by: &Actor) -> Result<()> {
        self.leave(id, i64::MAX, "stopped", by).await
    }

    /// Takes off the list the pools' devices that have been silent for so long.
    ///
    /// Call it only if devices could be heard throughout that time.
    pub(crate) async fn leave_silent(&self, silence: Duration) -> Result<()> {
        let since = now() - millis(silence);
        let select = sql_column!(
            Text<Id>,
            "SELECT id FROM devices
             WHERE left_at IS NULL AND pool IS NOT NULL AND COALESCE(seen_at, paired_at) <= $1",
            since
        );
        for Text(id) in select.fetch_all(&self.pool).await? {
            let by = Actor::orchestrator();
            self.leave(&id, since, "silent", &by).await?;
        }
        Ok(())
    }

    /// Takes a device off the list, unless it has been heard after `since` or has left already.
    async fn leave(&self, id: &Id, since: i64, why: &str, by: &Actor) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        // A profile is long, and comes again with the next claim.
        let update = sql_column!(
            String,
            "UPDATE devices SET left_at = $1, profile = NULL
             WHERE id = $2 AND left_at IS NULL AND pool IS NOT NULL
               AND COALESCE(seen_at, paired_at) <= $3
             RETURNING name",
            now(),
            id.as_str(),
            since
        );
        if let Some(name) = update.fetch_optional(&mut *tx).await? {
            let event = AuditEvent {
                by,
                action: "device.leave",
                subject: format!("device:{id}"),
                details: json!({"name": name, "why": why}),
            };
            event.record(&mut tx).await?;
        }
        Ok(tx.commit().await?)
    }

    /// Puts the device whose token has this hash back on the list, if it has left while it owed a result.
    pub(in crate::store) async fn return_if_owing(&self, sha256: &str) -> Result<()> {
        let select = sql_rows!(
            OwingDevice,
            "SELECT id, name FROM devices
             WHERE token_sha256 = $1 AND state <> 'revoked' AND left_at > $2
               AND EXISTS (SELECT 1 FROM attempts
                           WHERE device = devices.id AND state = 'lost' AND finished_at IS NULL)",
            sha256,
            now() - MAY_RETURN_MS
        );
        let Some(OwingDevice { id, name }) = select.fetch_optional(&self.pool).await? else {
            return Ok(());
        };
        let mut tx = self.pool.begin().await?;
        let update = sql!(
            "UPDATE devices SET left_at = NULL, seen_at = $1 WHERE id = $2 AND left_at IS NOT NULL",
            now(),
            id.as_str()
        );
        if update.execute(&mut *tx).await?.rows_affected() == 1 {
            let event = AuditEvent {
                by: &Actor::named(format!("device:{id}")),
                action: "device.return",
                subject: format!("device:{id}"),
                details: json!({"name": name}),
            };
            event.record(&mut tx).await?;
        }
        Ok(tx.commit().await?)
    }
}
