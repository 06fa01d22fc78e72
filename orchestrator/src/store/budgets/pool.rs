//! Keeps all the devices of a pool, past and present, within the daily budget of their policy.
//!
//! Each device counts only its own spending, and a new one starts at nothing. So the pool's total is kept
//! here. An attempt is charged on the day on which it reports, and its cap counts on every day on which it
//! holds a lease. One that runs past midnight therefore never adds to a day's budget.

use connect_policy::Usd;
use rust_decimal::Decimal;

use super::funds::{Cap, Funds, ReservationRow, Reservations, SharedBudget};
use crate::error::Result;
use crate::store::clock::now;
use crate::store::columns::Text;
use crate::store::sql::{Tx, sql, sql_column, sql_rows};

const DAY_MS: i64 = 24 * 3600 * 1000;

/// Returns the start of the current day, in UTC.
pub(in crate::store) fn today() -> i64 {
    let time = now();
    time - time.rem_euclid(DAY_MS)
}

/// Applies a pool's daily budget to the cap so far. It locks the pool's total.
pub(in crate::store) async fn pool_funds(
    tx: &mut Tx,
    pool: &str,
    budget: Usd,
    cap: Cap,
) -> Result<Funds> {
    let spent = lock_total(tx, pool).await?;
    let select = sql_rows!(
        ReservationRow,
        "SELECT state, reserved FROM attempts
         WHERE pool = $1 AND reserved IS NOT NULL AND (state = 'running' OR lease_until >= $2)",
        pool,
        today()
    );
    let shared = SharedBudget {
        unspent: budget.get() - spent,
        reserved: Reservations::of(select.fetch_all(&mut **tx).await?),
        what: format!("the daily budget of the pool `{pool}`, ${budget}"),
        fix: "raise `limits.daily_budget_usd` in its policy or wait for the next day",
    };
    Ok(shared.limit(cap))
}

/// Adds an attempt's cost to what its pool has spent today.
pub(in crate::store) async fn charge_pool(tx: &mut Tx, pool: &str, cost: Usd) -> Result<()> {
    let before = lock_total(tx, pool).await?;
    let after = before.saturating_add(cost.get()).normalize();
    let update = sql!(
        "UPDATE pool_spending SET spent = $1 WHERE pool = $2",
        after.to_string(),
        pool
    );
    update.execute(&mut **tx).await?;
    Ok(())
}

/// Locks the pool's total, and returns it. A new day starts it afresh.
async fn lock_total(tx: &mut Tx, pool: &str) -> Result<Decimal> {
    // A replica whose clock is a moment behind must not turn the day back.
    let lock = sql_column!(
        Text<Decimal>,
        "INSERT INTO pool_spending (pool, day, spent) VALUES ($1, $2, '0')
         ON CONFLICT (pool) DO UPDATE
         SET spent = CASE WHEN pool_spending.day < $2 THEN '0' ELSE pool_spending.spent END,
             day = CASE WHEN pool_spending.day < $2 THEN $2 ELSE pool_spending.day END
         RETURNING spent",
        pool,
        today()
    );
    let Text(spent) = lock.fetch_one(&mut **tx).await?;
    Ok(spent)
}
