//! Handles the calls with which a device takes errands on forges.

use axum::Json;
use axum::extract::{Path, State};
use connect_policy::Id;
use connect_protocol::errands::{ErrandClaim, ErrandOffer, ErrandResult};

use super::work::long_poll;
use crate::app::AppState;
use crate::errands;
use crate::error::Result;
use crate::store::AuthenticatedDevice;

/// Waits for an errand, in a long poll.
pub(super) async fn claim(
    device: AuthenticatedDevice,
    State(app): AppState,
    Json(claim): Json<ErrandClaim>,
) -> Result<Json<ErrandOffer>> {
    errands::release_forgotten(&app, &device.id, &claim).await?;
    let due = errands::wait_for_errand(&app, &claim.profile);
    let errand = match long_poll(&app, due).await {
        Some(place) => errands::prepare(&app, &device.id, place).await?,
        None => None,
    };
    Ok(Json(ErrandOffer { errand }))
}

/// Takes an errand's result.
pub(super) async fn report(
    device: AuthenticatedDevice,
    State(app): AppState,
    Path(errand): Path<Id>,
    Json(result): Json<ErrandResult>,
) -> Result<Json<()>> {
    errands::report(&app, &device.id, &errand, result).await?;
    Ok(Json(()))
}
