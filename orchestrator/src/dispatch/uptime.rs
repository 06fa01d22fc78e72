//! Knows whether devices could be heard lately, so that an outage is not taken for their silence.
//!
//! Each replica answers only for itself. One that has served without a break is proof that the
//! orchestrator was up; one that has just started leaves the verdict to the others, or for later.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use crate::store::millis;

/// For how long this replica has reached the database without a break.
pub(super) struct Uptime {
    /// The usual time between two beats.
    period_ms: i64,
    lease_ms: AtomicI64,
    stretch: Mutex<Option<Stretch>>,
}

/// The times of the first and the latest beat since a break.
#[derive(Clone, Copy)]
struct Stretch {
    first: i64,
    latest: i64,
}

impl Uptime {
    /// `period` is the usual time between two beats.
    pub(super) fn new(lease: Duration, period: Duration) -> Self {
        Self {
            period_ms: millis(period),
            lease_ms: AtomicI64::new(millis(lease)),
            stretch: Mutex::new(None),
        }
    }

    /// Takes the lease of the settings in force.
    pub(super) fn set_lease(&self, lease: Duration) {
        self.lease_ms.store(millis(lease), Ordering::Relaxed);
    }

    /// Records that the database answered at `time`.
    pub(super) fn beat(&self, time: i64) {
        let first = self.unbroken_since(time).unwrap_or(time);
        let latest = time;
        *self.stretch() = Some(Stretch { first, latest });
    }

    /// Records that the database failed, so a device's call may have failed too.
    pub(super) fn interrupt(&self) {
        *self.stretch() = None;
    }

    /// Whether devices could be heard throughout the lease that ends at `time`.
    pub(super) fn covers_a_lease(&self, time: i64) -> bool {
        self.covers_leases(1, time)
    }

    /// Whether they could throughout so many leases.
    pub(super) fn covers_leases(&self, count: u32, time: i64) -> bool {
        let first = self.unbroken_since(time);
        first.is_some_and(|first| time - first >= i64::from(count) * self.lease_ms())
    }

    fn unbroken_since(&self, time: i64) -> Option<i64> {
        let Stretch { first, latest } = (*self.stretch())?;
        // A device calls several times in a lease, so it outlasts a shorter break.
        let max_gap_ms = self.period_ms + self.lease_ms() / 4;
        let is_unbroken = (time - latest).abs() <= max_gap_ms;
        is_unbroken.then_some(first)
    }

    fn lease_ms(&self) -> i64 {
        self.lease_ms.load(Ordering::Relaxed)
    }

    fn stretch(&self) -> MutexGuard<'_, Option<Stretch>> {
        self.stretch.lock().expect("no panic while it is held")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silence_counts_only_after_a_whole_lease_without_a_break() {
        let uptime = Uptime::new(Duration::from_secs(60), Duration::from_secs(1));
        let serve = |from: i64, to: i64| {
            for second in from..=to {
                uptime.beat(second * 1000);
            }
            uptime.covers_a_lease(to * 1000)
        };
        assert!(!serve(0, 59), "it has just started");
        assert!(serve(60, 60));
        assert!(serve(70, 70), "a short stall is no break");

        assert!(!uptime.covers_a_lease(100_000), "it has been frozen");
        assert!(!serve(100, 159));
        assert!(serve(160, 160));

        uptime.interrupt();
        assert!(!serve(161, 161));
    }
}
