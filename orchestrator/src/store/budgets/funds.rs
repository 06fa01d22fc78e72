//! Works out how much of a budget an attempt may have, whichever budget that is.

use connect_policy::Usd;
use rust_decimal::Decimal;
use sqlx::FromRow;

use crate::store::columns::Text;

/// What the budgets allow an attempt.
pub(in crate::store) enum Funds {
    /// No budget applies.
    Unlimited,
    /// It may start, with this cap.
    Capped(Cap),
    /// Running attempts hold what is needed, and will give back what they do not use.
    Reserved,
    /// Nothing is left. The text says of which budget, and how to mend that.
    Spent(String),
}

/// The most that an attempt may spend.
pub(in crate::store) struct Cap {
    pub amount: Usd,
    /// If that is less than was wanted: which budget is short, and how to mend that.
    pub shortfall: Option<String>,
}

impl Cap {
    pub(in crate::store) fn whole(amount: Usd) -> Self {
        Self {
            amount,
            shortfall: None,
        }
    }

    /// Returns a cap of what is `left` of a budget. An overdrawn budget leaves nothing.
    pub(super) fn short(left: Decimal, shortfall: String) -> Self {
        Self {
            amount: left.try_into().unwrap_or_default(),
            shortfall: Some(shortfall),
        }
    }
}

/// An attempt that holds money.
#[derive(FromRow)]
pub(super) struct ReservationRow {
    state: String,
    #[sqlx(try_from = "Text<Decimal>")]
    reserved: Decimal,
}

/// The money that attempts have reserved of one budget.
#[derive(Default)]
pub(super) struct Reservations {
    pub running: Decimal,
    /// That of attempts which were lost, and never said what they spent.
    pub unreported: Decimal,
}

impl Reservations {
    /// Adds up what these attempts hold.
    pub(super) fn of(rows: Vec<ReservationRow>) -> Self {
        let mut total = Self::default();
        for row in rows {
            if row.state == "running" {
                total.running += row.reserved;
            } else {
                total.unreported += row.reserved;
            }
        }
        total
    }
}

/// A budget that the attempts of many runs draw on.
pub(super) struct SharedBudget {
    /// The budget, less what attempts have reported.
    pub unspent: Decimal,
    pub reserved: Reservations,
    /// Names it in a message, with its amount.
    pub what: String,
    /// Says what to do when it has run out.
    pub fix: &'static str,
}

impl SharedBudget {
    /// Applies this budget to the cap so far.
    pub(super) fn limit(self, cap: Cap) -> Funds {
        let Self { what, fix, .. } = &self;
        let left = self.unspent - self.reserved.running - self.reserved.unreported;
        let wanted = cap.amount.get();
        if left >= wanted {
            return Funds::Capped(cap);
        }
        if !self.reserved.running.is_zero() {
            return Funds::Reserved;
        }

        let counting = mention_unreported(self.reserved.unreported);
        if left <= Decimal::ZERO && !wanted.is_zero() {
            return Funds::Spent(format!("{what}, is spent{counting}; {fix}"));
        }
        let last = left.normalize();
        let shortfall = format!(
            "it started with the last ${last} of {what}{counting}; {fix}; then restart the run"
        );
        Funds::Capped(Cap::short(left, shortfall))
    }
}

/// Returns the clause of a message that names the money of lost attempts, if they hold any.
pub(super) fn mention_unreported(amount: Decimal) -> String {
    if amount.is_zero() {
        return String::new();
    }
    let amount = amount.normalize();
    format!(", counting ${amount} for attempts that never reported")
}
