//! Handles the calls that list and change paired devices.

use axum::extract::{Path, Query, State};
use axum::{Extension, Json};
use connect_policy::Id;
use connect_protocol::pairing::{Device, DeviceChange, Stopped};
use connect_protocol::runs::{Page, Paging};

use crate::access::{Access, Admin};
use crate::app::AppState;
use crate::error::Result;
use crate::peer::Peer;
use crate::store::{Actor, AuthenticatedDevice, Presence};

/// Lists the devices.
pub(super) async fn list(
    access: Access,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<Device>>> {
    access.devices(Presence::Listed, &paging).await.map(Json)
}

/// Lists the pools' devices that have left.
pub(super) async fn list_left(
    access: Access,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<Device>>> {
    access.devices(Presence::Left, &paging).await.map(Json)
}

/// Changes a device's state, its name or both.
pub(super) async fn change(
    admin: Admin,
    Path(id): Path<Id>,
    Json(change): Json<DeviceChange>,
) -> Result<Json<Device>> {
    admin.change_device(&id, &change).await.map(Json)
}

/// Shows the calling device.
pub(super) async fn own(device: AuthenticatedDevice, State(app): AppState) -> Result<Json<Device>> {
    app.store.device(&device.id).await.map(Json)
}

/// Revokes the calling device.
pub(super) async fn unpair(
    device: AuthenticatedDevice,
    State(app): AppState,
    Extension(Peer(address)): Extension<Peer>,
) -> Result<Json<()>> {
    let by = Actor {
        address: Some(address),
        ..device.actor()
    };
    app.store.unpair_device(&device.id, &by).await?;
    Ok(Json(()))
}

/// Hears that the calling device has stopped, and takes back what it was being handed.
///
/// It leaves the list if it is of a pool in the settings, whose token will still let it back in.
pub(super) async fn stopped(
    device: AuthenticatedDevice,
    State(app): AppState,
    Extension(Peer(address)): Extension<Peer>,
    Json(stopped): Json<Stopped>,
) -> Result<Json<()>> {
    let pool = device.pool.as_deref();
    if pool.is_some_and(|pool| app.config().pool_labels(pool).is_some()) {
        let by = Actor {
            address: Some(address),
            ..device.actor()
        };
        app.store.leave_stopped(&device.id, &by).await?;
    }
    // Second, because a device that has left can win no more.
    app.store.release_claim(&device, &stopped.key).await?;
    Ok(Json(()))
}
