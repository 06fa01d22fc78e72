//! Checks and rotates devices' tokens.
//!
//! A device's new token is a *spare* until the device uses it, which proves that it arrived and
//! was saved. So a lost response, or a crash on either side, leaves the device with a token that
//! works. The old token then becomes a spare for one lease, for requests that are on their way.

use std::time::Duration;

use connect_policy::Span;
use connect_protocol::work::Rotation;
use serde_json::json;
use sqlx::FromRow;

use super::audit::AuditEvent;
use super::clock::{millis, now};
use super::devices::AuthenticatedDevice;
use super::handle::Store;
use super::sql::{Tx, sql, sql_column, sql_rows};
use crate::error::Result;
use crate::token;

/// How many new tokens a device may have unused. It is more than one, because a request that the
/// device gave up on may arrive after the one that it repeated.
const MAX_UNUSED: i64 = 8;
/// The longest that a device waits before it asks again whether a rotation is due.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

#[derive(FromRow)]
struct SpareToken {
    #[sqlx(flatten)]
    device: AuthenticatedDevice,
    /// When an old token stops working. A new one has no end.
    ends_at: Option<i64>,
}

impl Store {
    /// Finds the device whose token this is: its present one, a new one, or the one that it has
    /// just left. A new one becomes its present one.
    pub(crate) async fn authenticate(&self, secret: &str) -> Result<Option<AuthenticatedDevice>> {
        let sha256 = token::sha256(secret);
        if let Some(device) = self.device_with_token(&sha256).await? {
            return Ok(Some(device));
        }
        if let Some(spare) = self.spare_token(&sha256).await? {
            let is_old = spare.ends_at.is_some();
            if is_old {
                return Ok(Some(spare.device));
            }
            self.promote(&spare.device, &sha256).await?;
        } else {
            self.return_if_owing(&sha256).await?;
        }
        // Also with no spare, because another request may have promoted it between the queries.
        self.device_with_token(&sha256).await
    }

    async fn device_with_token(&self, sha256: &str) -> Result<Option<AuthenticatedDevice>> {
        let select = sql_rows!(
            AuthenticatedDevice,
            "SELECT id, seen_at, profile, signing_key, pool, labels FROM devices
             WHERE token_sha256 = $1 AND state <> 'revoked' AND left_at IS NULL",
            sha256
        );
        Ok(select.fetch_optional(&self.pool).await?)
    }

    async fn spare_token(&self, sha256: &str) -> Result<Option<SpareToken>> {
        let select = sql_rows!(
            SpareToken,
            "SELECT id, seen_at, profile, signing_key, pool, labels, ends_at
             FROM spare_tokens JOIN devices ON id = device
             WHERE sha256 = $1 AND state <> 'revoked' AND left_at IS NULL
               AND (ends_at IS NULL OR ends_at > $2)",
            sha256,
            now()
        );
        Ok(select.fetch_optional(&self.pool).await?)
    }

    /// Makes a new token the device's present one, unless another request has done so.
    async fn promote(&self, device: &AuthenticatedDevice, new_sha256: &str) -> Result<()> {
        let id = device.id.as_str();
        let mut tx = self.pool.begin().await?;
        let lock = sql_column!(
            String,
            "UPDATE devices SET state = state WHERE id = $1 RETURNING token_sha256",
            id
        );
        let old_sha256 = lock.fetch_one(&mut *tx).await?;

        let take_spare = sql!(
            "DELETE FROM spare_tokens WHERE sha256 = $1 AND ends_at IS NULL",
            new_sha256
        );
        if take_spare.execute(&mut *tx).await?.rows_affected() == 0 {
            return Ok(());
        }
        let drop_other_spares = sql!(
            "DELETE FROM spare_tokens WHERE device = $1 AND (ends_at IS NULL OR ends_at < $2)",
            id,
            now()
        );
        drop_other_spares.execute(&mut *tx).await?;

        let replace = sql!(
            "UPDATE devices SET token_sha256 = $1, rotated_at = $2 WHERE id = $3",
            new_sha256,
            now(),
            id
        );
        replace.execute(&mut *tx).await?;
        let keep_old = sql!(
            "INSERT INTO spare_tokens (sha256, device, issued_at, ends_at) VALUES ($1, $2, $3, $4)",
            old_sha256,
            id,
            now(),
            self.lease_end()
        );
        keep_old.execute(&mut *tx).await?;
        let event = AuditEvent {
            by: &device.actor(),
            action: "device.rotate",
            subject: format!("device:{id}"),
            details: json!({}),
        };
        event.record(&mut tx).await?;
        tx.commit().await?;
        tracing::info!(device = id, "rotated its token");
        Ok(())
    }

    /// Gives the device a new token, if its present one is older than `token_rotation`.
    ///
    /// Only the present token can ask for the next, so a stolen one is useless once the device
    /// has moved on.
    pub(crate) async fn rotate(
        &self,
        device: &AuthenticatedDevice,
        secret: &str,
    ) -> Result<Rotation> {
        let period = self.config().token_rotation.0;
        let mut tx = self.pool.begin().await?;
        let lock_if_due = sql!(
            "UPDATE devices SET state = state
             WHERE id = $1 AND token_sha256 = $2 AND COALESCE(rotated_at, paired_at) <= $3",
            device.id.as_str(),
            token::sha256(secret),
            now() - millis(period)
        );
        let is_due = lock_if_due.execute(&mut *tx).await?.rows_affected() == 1;
        let access_token = if is_due {
            Some(issue_spare(&mut tx, device).await?)
        } else {
            None
        };
        tx.commit().await?;
        Ok(Rotation {
            access_token,
            ask_again: Span((period / 2).min(LONGEST_PAUSE)),
        })
    }
}

/// Makes a new token for the device, and returns its secret. The oldest unused one makes room.
async fn issue_spare(tx: &mut Tx, device: &AuthenticatedDevice) -> Result<String> {
    let make_room = sql!(
        "DELETE FROM spare_tokens WHERE device = $1 AND ends_at IS NULL AND sha256 NOT IN
             (SELECT sha256 FROM spare_tokens WHERE device = $1 AND ends_at IS NULL
              ORDER BY issued_at DESC LIMIT $2)",
        device.id.as_str(),
        MAX_UNUSED - 1
    );
    make_room.execute(&mut **tx).await?;

    let secret = token::new_secret("device");
    let insert = sql!(
        "INSERT INTO spare_tokens (sha256, device, issued_at) VALUES ($1, $2, $3)",
        token::sha256(&secret),
        device.id.as_str(),
        now()
    );
    insert.execute(&mut **tx).await?;
    Ok(secret)
}
