//! Gives a waiting device the next errand that it can do.

use std::sync::Arc;
use std::time::Duration;

use connect_policy::Id;
use connect_protocol::errands::{Errand, ErrandClaim};
use connect_protocol::work::Profile;

use super::tasks::task_for;
use crate::app::App;
use crate::dispatch::{can_run_errand, repeat};
use crate::error::Result;
use crate::store::ErrandPlace;

/// How soon a waiting device learns of an errand.
const TICK: Duration = Duration::from_millis(100);

/// Keeps the board up to date while devices wait. It never returns.
pub(crate) async fn post_due_errands(app: Arc<App>) {
    let round = || async {
        if app.errand_board.is_watched() {
            app.store.take_back_overdue_errands().await?;
            app.errand_board
                .post(app.store.places_with_errands().await?);
        }
        Ok(())
    };
    repeat("look for errands", TICK, round).await;
}

/// Takes back the errands that a device was given and is not doing: it has been restarted, or the
/// answer to its claim was lost.
pub(crate) async fn release_forgotten(app: &App, device: &Id, claim: &ErrandClaim) -> Result<()> {
    for errand in app.store.errands_of(device).await? {
        if !claim.doing.contains(&errand.id) {
            app.store.take_back_errand(&errand.id).await?;
        }
    }
    Ok(())
}

/// Waits until a place has an errand due that a device with this profile can do.
pub(crate) async fn wait_for_errand(app: &App, profile: &Profile) -> ErrandPlace {
    let board = &app.errand_board;
    let mut posted = board.watch();
    loop {
        if let Some(place) = board.take(|place| can_run_errand(profile, place)) {
            return place;
        }
        // This fails only without a sender, and the board holds that.
        drop(posted.changed().await);
    }
}

/// Gives the device an errand of this place, unless others have been quicker.
pub(crate) async fn prepare(app: &App, device: &Id, place: ErrandPlace) -> Result<Option<Errand>> {
    let Some(taken) = app.store.take_errand(&place, device).await? else {
        return Ok(None);
    };
    app.errand_board.put_back(place);
    match task_for(app, &taken.wish).await {
        Ok(Some(task)) => Ok(Some(Errand { id: taken.id, task })),
        Ok(None) => {
            app.store.finish_errand(&taken.id).await?;
            Ok(None)
        }
        Err(error) => {
            tracing::error!("cannot {}: {error}", taken.wish.purpose());
            app.store.retry_errand(&taken, None).await?;
            Ok(None)
        }
    }
}
