//! Keeps attempts within their run's budget and their environment's monthly budget.
//!
//! An attempt gets a *cap*, which is reserved before it starts, so attempts that run together
//! cannot overspend. Its reported cost replaces the reservation. An attempt whose device vanished
//! may have spent its whole cap, so its reservation stays.

pub(super) mod funds;
mod overview;
pub(super) mod payer;
pub(super) mod pool;

use connect_policy::{Name, Usd};
use connect_protocol::runs::Environment;
use jiff::Timestamp;
use rust_decimal::Decimal;
use sqlx::AnyConnection;

use self::funds::{Cap, Funds, ReservationRow, Reservations, SharedBudget, mention_unreported};
use super::clock::now;
use super::columns::Text;
use super::handle::Store;
use super::lock::LockedRun;
use super::reach::Reach;
use super::sql::{Tx, sql, sql_column, sql_rows};
use crate::config::Config;
use crate::engine::Run;
use crate::error::{Error, Result};

/// Returns the current month in UTC, as `YYYY-MM`.
pub(super) fn this_month() -> String {
    let time = Timestamp::from_millisecond(now()).unwrap_or_default();
    time.strftime("%Y-%m").to_string()
}

impl Store {
    /// Returns what the runs in reach have spent and reserved this month in each of these
    /// environments.
    pub(crate) async fn environments(
        &self,
        reach: &Reach,
        names: Vec<Name>,
    ) -> Result<Vec<Environment>> {
        self.environments_in(reach, names, &this_month()).await
    }

    /// Returns what all runs have spent and reserved this month in one environment.
    pub(crate) async fn environment(&self, name: &Name) -> Result<Environment> {
        let names = vec![name.clone()];
        let mut found = self.environments(&Reach::Everything, names).await?;
        found.pop().ok_or_else(|| Error::no_such_environment(name))
    }
}

/// Decides how much of the `wanted` money an attempt of the run may have.
pub(super) async fn funds(
    tx: &mut Tx,
    locked: &LockedRun,
    config: &Config,
    month: &str,
    wanted: Usd,
) -> Result<Funds> {
    let of_run = run_funds(tx, &locked.run, wanted).await?;
    let Some(environment) = &locked.environment else {
        return Ok(of_run);
    };
    let Some(budget) = config.monthly_budget(environment) else {
        return Ok(of_run);
    };
    let cap = match of_run {
        Funds::Unlimited => Cap::whole(wanted),
        Funds::Capped(cap) => cap,
        Funds::Reserved | Funds::Spent(_) => return Ok(of_run),
    };
    environment_funds(tx, environment, month, budget, cap).await
}

/// Applies the run's own budget, if it has one.
async fn run_funds(tx: &mut Tx, run: &Run, wanted: Usd) -> Result<Funds> {
    let Some(budget) = run.budget else {
        return Ok(Funds::Unlimited);
    };
    let select = sql_column!(
        Text<Decimal>,
        "SELECT reserved FROM attempts WHERE run = $1 AND reserved IS NOT NULL",
        run.id.as_str()
    );
    let amounts = select.fetch_all(&mut **tx).await?;
    let unreported: Decimal = amounts.into_iter().map(Decimal::from).sum();
    let left = budget.get() - run.cost - unreported;
    if left >= wanted.get() {
        return Ok(Funds::Capped(Cap::whole(wanted)));
    }

    let what = format!("the run's budget of ${budget}");
    let counting = mention_unreported(unreported);
    let fix = "raise it with `restart --budget`";
    if left <= Decimal::ZERO && !wanted.get().is_zero() {
        return Ok(Funds::Spent(format!("{what} is spent{counting}; {fix}")));
    }
    let last = left.normalize();
    let shortfall = format!("it started with the last ${last} of {what}{counting}; {fix}");
    Ok(Funds::Capped(Cap::short(left, shortfall)))
}

/// Applies an environment's monthly budget to the cap so far. It locks the month.
async fn environment_funds(
    tx: &mut Tx,
    environment: &Name,
    month: &str,
    budget: Usd,
    cap: Cap,
) -> Result<Funds> {
    let spent = lock_month(tx, environment, month).await?;
    let shared = SharedBudget {
        unspent: budget.get() - spent,
        reserved: reservations(tx, environment, month).await?,
        what: format!("the monthly budget of `{environment}`, ${budget}"),
        fix: "raise it or wait for the next month",
    };
    Ok(shared.limit(cap))
}

/// Adds an attempt's cost to its environment's spending, and returns the month's total.
///
/// `month` is the one in which the attempt started, which also holds its reservation.
pub(super) async fn charge_environment(
    tx: &mut Tx,
    environment: &Name,
    month: &str,
    cost: Usd,
) -> Result<Decimal> {
    let before = lock_month(tx, environment, month).await?;
    let after = before.saturating_add(cost.get()).normalize();
    let update = sql!(
        "UPDATE spending SET spent = $1 WHERE environment = $2 AND month = $3",
        after.to_string(),
        environment.as_str(),
        month
    );
    update.execute(&mut **tx).await?;
    Ok(after)
}

/// Locks the environment's month, and returns what has been spent in it.
async fn lock_month(tx: &mut Tx, environment: &Name, month: &str) -> Result<Decimal> {
    let lock = sql_column!(
        Text<Decimal>,
        "INSERT INTO spending (environment, month, spent) VALUES ($1, $2, '0')
         ON CONFLICT (environment, month) DO UPDATE SET spent = spending.spent
         RETURNING spent",
        environment.as_str(),
        month
    );
    let Text(spent) = lock.fetch_one(&mut **tx).await?;
    Ok(spent)
}

async fn reservations(
    db: &mut AnyConnection,
    environment: &Name,
    month: &str,
) -> Result<Reservations> {
    let select = sql_rows!(
        ReservationRow,
        "SELECT state, reserved FROM attempts
         WHERE environment = $1 AND month = $2 AND reserved IS NOT NULL",
        environment.as_str(),
        month
    );
    Ok(Reservations::of(select.fetch_all(db).await?))
}
