//! Finds the devices that have fallen silent, and announces each silence once.

use connect_policy::Id;
use connect_protocol::pairing::DeviceState;
use sqlx::FromRow;

use super::columns::Text;
use super::handle::Store;
use super::notices::Subject;
use super::sql::{sql_column, sql_rows};
use crate::config::NotifyEvent;
use crate::error::Result;

#[derive(FromRow)]
struct SilentRow {
    name: String,
    #[sqlx(try_from = "Text<DeviceState>")]
    state: DeviceState,
}

impl Store {
    /// Announces the devices that have gone offline since they were last announced.
    ///
    /// Call it only if devices could be heard throughout the last lease.
    pub(crate) async fn announce_lost_devices(&self) -> Result<()> {
        let offline_at = self.online_since();
        let select = sql_column!(
            Text<Id>,
            "SELECT id FROM devices WHERE left_at IS NULL AND seen_at <= $1 AND seen_at <> lost_after",
            offline_at
        );
        for Text(device) in select.fetch_all(&self.pool).await? {
            self.announce_lost_device(device, offline_at).await?;
        }
        Ok(())
    }

    /// Announces one device, unless it has been heard meanwhile or another replica was quicker.
    async fn announce_lost_device(&self, device: Id, offline_at: i64) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        let mark = sql_rows!(
            SilentRow,
            "UPDATE devices SET lost_after = seen_at
             WHERE id = $1 AND seen_at <= $2 AND seen_at <> lost_after
             RETURNING name, state",
            device.as_str(),
            offline_at
        );
        // A drained device is marked too, so that undoing the drain does not make it news.
        if let Some(SilentRow { name, state }) = mark.fetch_optional(&mut *tx).await?
            && state == DeviceState::Active
        {
            let lease = self.config().lease;
            let reason = format!("the device `{name}` has been silent for {lease}");
            tracing::warn!(%device, "{reason}");
            let subject = Subject::Device(device);
            self.add_notice(&mut tx, NotifyEvent::DeviceLost, &subject, &reason)
                .await?;
        }
        tx.commit().await?;
        Ok(())
    }
}
