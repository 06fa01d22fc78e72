//! The two tasks that answer waiting devices: one with work, and one with cancellations.

use std::sync::Arc;
use std::time::Duration;

use super::handout::hand_out_attempts;
use super::repeat::{repeat, repeat_or_wake};
use crate::app::App;
use crate::error::Result;

/// How soon another replica's change is noticed. This replica's own are noticed at once.
const TICK: Duration = Duration::from_millis(100);

/// Hands attempts to the devices that wait on this replica. It never returns.
pub(crate) async fn dispatch(app: Arc<App>) {
    let round = || dispatch_once(&app);
    repeat_or_wake("dispatch", TICK, &app.store.changed, round).await;
}

async fn dispatch_once(app: &App) -> Result<()> {
    // A device that joins during this round is not in it, so it must ask for another.
    app.waiting_devices.set_queue_is_empty(false);
    let polls = app.waiting_devices.waiting();
    let may_have_more = hand_out_attempts(app, polls).await?;
    app.waiting_devices.set_queue_is_empty(!may_have_more);
    Ok(())
}

/// Tells the devices that wait on this replica which attempts are cancelled. It never returns.
///
/// It is apart from [`dispatch`], so that a long queue does not hold up a stop.
pub(crate) async fn relay_cancellations(app: Arc<App>) {
    let round = || async {
        if app.waiting_devices.awaits_cancellations() {
            let cancelled = app.store.cancelled_attempts().await?;
            app.waiting_devices.set_cancelled(cancelled);
        }
        Ok(())
    };
    repeat("read cancellations", TICK, round).await;
}
