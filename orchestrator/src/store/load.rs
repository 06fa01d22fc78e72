//! Counts the fleet's work and devices, for the metrics.

use std::collections::{BTreeMap, BTreeSet};

use connect_policy::Name;
use rust_decimal::Decimal;
use sqlx::FromRow;

use super::budgets::pool::today;
use super::columns::{Text, from_json};
use super::handle::Store;
use super::queue::Needs;
use super::sql::sql_rows;
use crate::error::Result;

/// How busy the whole fleet is.
pub(crate) struct Load {
    pub totals: Totals,
    /// The work that waits for a device, by the labels that it needs.
    pub waiting: BTreeMap<BTreeSet<Name>, Waiting>,
    /// Each pool of the settings.
    pub pools: BTreeMap<Name, PoolLoad>,
}

/// The numbers of attempts and devices.
#[derive(FromRow)]
pub(crate) struct Totals {
    pub queued: i64,
    pub running: i64,
    pub online: i64,
}

/// The work that needs one set of labels.
#[derive(Default)]
pub(crate) struct Waiting {
    /// The queued attempts of running runs.
    pub queued: i64,
    /// The runs that are held because no device could take them.
    pub held: i64,
}

/// How busy one pool is.
pub(crate) struct PoolLoad {
    pub online: i64,
    /// How many slots it could use: for the attempts that it runs, and those that wait for its labels.
    pub demand: i64,
    pub spent_today: Decimal,
}

#[derive(FromRow)]
struct WaitingRow {
    needs: String,
    queued: i64,
    held: i64,
}

#[derive(FromRow)]
struct PoolRow {
    online: i64,
    running: i64,
    #[sqlx(try_from = "Text<Decimal>")]
    spent: Decimal,
}

impl Store {
    /// Counts the fleet's work and devices.
    pub(crate) async fn load(&self) -> Result<Load> {
        let select = sql_rows!(
            Totals,
            "SELECT (SELECT COUNT(*) FROM attempts WHERE state = 'queued') AS queued,
                    (SELECT COUNT(*) FROM attempts WHERE state = 'running') AS running,
                    (SELECT COUNT(*) FROM devices
                     WHERE state <> 'revoked' AND left_at IS NULL AND seen_at > $1) AS online",
            self.online_since()
        );
        let mut load = Load {
            totals: select.fetch_one(&self.pool).await?,
            waiting: self.waiting_by_labels().await?,
            pools: BTreeMap::new(),
        };
        for (name, pool) in &self.config().pools {
            let pool_load = self.pool_load(name, &pool.labels, &load.waiting).await?;
            load.pools.insert(name.clone(), pool_load);
            // A series that stays at 0 is easier to scale on than one that vanishes.
            load.waiting.entry(pool.labels.clone()).or_default();
        }
        load.waiting.entry(BTreeSet::new()).or_default();
        Ok(load)
    }

    async fn waiting_by_labels(&self) -> Result<BTreeMap<BTreeSet<Name>, Waiting>> {
        let select = sql_rows!(
            WaitingRow,
            "SELECT needs, COUNT(*) AS queued, CAST(0 AS BIGINT) AS held FROM attempts
             WHERE state = 'queued' AND (SELECT status = 'running' FROM runs WHERE runs.id = run)
             GROUP BY needs
             UNION ALL
             SELECT needs, 0, COUNT(*) FROM device_waits WHERE state <> 'paused' GROUP BY needs"
        );
        let mut by_labels = BTreeMap::<_, Waiting>::new();
        for row in select.fetch_all(&self.pool).await? {
            let needs: Needs = from_json(&row.needs)?;
            let waiting = by_labels.entry(needs.labels).or_default();
            waiting.queued += row.queued;
            waiting.held += row.held;
        }
        Ok(by_labels)
    }

    async fn pool_load(
        &self,
        name: &Name,
        labels: &BTreeSet<Name>,
        waiting: &BTreeMap<BTreeSet<Name>, Waiting>,
    ) -> Result<PoolLoad> {
        let select = sql_rows!(
            PoolRow,
            "SELECT (SELECT COUNT(*) FROM devices
                     WHERE left_at IS NULL AND pool = $1 AND state = 'active' AND seen_at > $2
                    ) AS online,
                    (SELECT COUNT(*) FROM attempts WHERE state = 'running' AND pool = $1) AS running,
                    COALESCE((SELECT spent FROM pool_spending WHERE pool = $1 AND day >= $3), '0'
                    ) AS spent",
            name.as_str(),
            self.online_since(),
            today()
        );
        let row = select.fetch_one(&self.pool).await?;
        let mut demand = row.running;
        for (needed, work) in waiting {
            if needed.is_subset(labels) {
                demand += work.queued;
                // What the pool's devices leave on hold, more of them would not take either.
                if row.online == 0 {
                    demand += work.held;
                }
            }
        }
        Ok(PoolLoad {
            online: row.online,
            demand,
            spent_today: row.spent,
        })
    }
}
