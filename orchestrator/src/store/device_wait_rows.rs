//! Keeps a small row in `device_waits` for each run that is held for want of a device, so that
//! watching those runs reads no run's state.

use connect_policy::Id;

use super::sql::{Tx, sql};
use crate::engine::WaitState;
use crate::error::Result;

/// Brings the run's row up to date. `wait` is `None` if it no longer waits for a device.
pub(super) async fn set_device_wait(
    tx: &mut Tx,
    run: &Id,
    wait: Option<(Id, WaitState)>,
) -> Result<()> {
    let delete = sql!("DELETE FROM device_waits WHERE run = $1", run.as_str());
    delete.execute(&mut **tx).await?;
    let Some((attempt, state)) = wait else {
        return Ok(());
    };
    let insert = sql!(
        "INSERT INTO device_waits (run, attempt, repository, needs, state)
         SELECT run, attempts.id, repository, needs, $1
         FROM attempts JOIN runs ON runs.id = run WHERE attempts.id = $2",
        name_of(state),
        attempt.as_str()
    );
    insert.execute(&mut **tx).await?;
    Ok(())
}

/// Returns how the column `state` spells it.
pub(super) fn name_of(state: WaitState) -> &'static str {
    match state {
        WaitState::Away => "away",
        WaitState::Back => "back",
        WaitState::Paused => "paused",
    }
}
