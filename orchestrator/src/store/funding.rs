//! Asks every budget that bears on a claim: the run's, the environment's, and then the pool's.
//!
//! A result locks them in the same order.

use connect_policy::Usd;

use super::budgets::funds;
use super::budgets::funds::{Cap, Funds};
use super::budgets::pool::pool_funds;
use super::lock::LockedRun;
use super::queue::Queued;
use super::sql::Tx;
use crate::config::Config;
use crate::error::Result;

/// The most that a device's policy lets attempts spend.
#[derive(Clone, Copy, Default)]
pub(crate) struct SpendingLimits {
    pub per_attempt: Usd,
    /// An older daemon does not say.
    pub per_day: Option<Usd>,
}

/// What the budgets say to a claim.
pub(super) enum Funding {
    /// The attempt may start, with a cap if any budget applies.
    Granted(Option<Cap>),
    /// Running attempts hold the environment's money, and may leave some.
    EnvironmentIsReserved,
    /// The same, of the pool's money.
    PoolIsReserved,
    /// Nothing is left. The text says of which budget, and how to mend that.
    Spent(String),
}

/// Whose money an attempt would spend.
pub(super) struct Payers<'a> {
    /// The run, which names its environment.
    pub run: &'a LockedRun,
    pub month: &'a str,
    /// The pool of the device that claims it.
    pub pool: Option<&'a str>,
}

impl Payers<'_> {
    /// Decides how much the attempt may spend. A command spends nothing.
    pub(super) async fn fund(
        &self,
        tx: &mut Tx,
        config: &Config,
        attempt: &Queued,
        limits: SpendingLimits,
    ) -> Result<Funding> {
        if attempt.needs.provider.is_none() {
            return Ok(Funding::Granted(None));
        }
        let of_phase = attempt.needs.budget_usd.unwrap_or(limits.per_attempt);
        let wanted = of_phase.min(limits.per_attempt);
        let cap = match funds(tx, self.run, config, self.month, wanted).await? {
            Funds::Unlimited => None,
            Funds::Capped(cap) => Some(cap),
            Funds::Reserved => return Ok(Funding::EnvironmentIsReserved),
            Funds::Spent(why) => return Ok(Funding::Spent(why)),
        };

        let (Some(pool), Some(per_day)) = (self.pool, limits.per_day) else {
            return Ok(Funding::Granted(cap));
        };
        let cap = cap.unwrap_or(Cap::whole(wanted));
        Ok(match pool_funds(tx, pool, per_day, cap).await? {
            Funds::Unlimited => Funding::Granted(None),
            Funds::Capped(cap) => Funding::Granted(Some(cap)),
            Funds::Reserved => Funding::PoolIsReserved,
            Funds::Spent(why) => Funding::Spent(why),
        })
    }
}
