//! Handles the calls with which a device claims work and holds its attempts.

mod uploads;

use axum::Json;
use axum::extract::{Path, State};
use connect_policy::Id;
use connect_protocol::work::{Claim, Decline, Job, Lease, Renewal};
use tokio::time::timeout;

pub(super) use self::uploads::{MAX_REPORT, add_piece, artefacts, complete_upload, log, result};
use super::tar::Tar;
use crate::app::{App, AppState};
use crate::assignment;
use crate::error::{Error, Result};
use crate::store::AuthenticatedDevice;
use crate::text::one_line;

/// The most characters that are kept of a device's reason for declining.
const MAX_DECLINE_REASON: usize = 500;

/// Waits for work, in a long poll.
///
/// A claim whose key has already won an attempt gets that attempt again, so a device that lost the
/// response can repeat its call.
pub(super) async fn claim(
    device: AuthenticatedDevice,
    State(app): AppState,
    Json(mut claim): Json<Claim>,
) -> Result<Json<Job>> {
    if let Some(labels) = device.fixed_labels(&app.config())? {
        claim.profile.labels = labels;
    }
    app.store.seen(&device, Some(&claim.profile)).await?;
    if let Some(key) = &claim.signing_key {
        app.store.learn_signing_key(&device, key).await?;
    }
    let offer = match app.store.claimed(&device.id, &claim.key).await? {
        Some(attempt) => Some(attempt),
        None => wait_for_offer(&app, &device, claim).await,
    };
    let job = match offer {
        Some(attempt) => job_for_attempt(&app, &device, &attempt).await?,
        None => Job::Idle,
    };
    Ok(Json(job))
}

/// Returns the dispatcher's offer, or `None` if the poll ends without one.
async fn wait_for_offer(app: &App, device: &AuthenticatedDevice, claim: Claim) -> Option<Id> {
    let offer = app.waiting_devices.join(device, claim);
    if app.waiting_devices.may_have_work() {
        // Wakes the dispatcher.
        app.store.changed.notify_one();
    }
    // The channel closes if a newer poll of the same device replaces this one.
    long_poll(app, offer).await?.ok()
}

async fn job_for_attempt(app: &App, device: &AuthenticatedDevice, attempt: &Id) -> Result<Job> {
    let attempt = app.store.held(attempt, device).await?;
    if attempt.reported {
        return Ok(Job::Idle);
    }
    let assignment = assignment::build(app, attempt).await?;
    Ok(Job::Attempt(Box::new(assignment)))
}

/// Takes back an attempt that the device's policy refuses.
pub(super) async fn decline(
    device: AuthenticatedDevice,
    State(app): AppState,
    Path(id): Path<Id>,
    Json(decline): Json<Decline>,
) -> Result<Json<()>> {
    let attempt = app.store.held(&id, &device).await?;
    let reason = one_line(&decline.reason, MAX_DECLINE_REASON);
    app.store
        .decline(&id, &attempt.run, &device.id, &reason)
        .await?;
    Ok(Json(()))
}

/// Renews an attempt's lease. If the device asks, it then waits for a cancellation in a long poll.
pub(super) async fn renew(
    device: AuthenticatedDevice,
    State(app): AppState,
    Path(id): Path<Id>,
    Json(renewal): Json<Renewal>,
) -> Result<Json<Lease>> {
    let lease = app.store.renew(&id, &device).await?;
    app.store.seen(&device, None).await?;
    if renewal.wait && matches!(lease, Lease::Held { .. }) {
        let cancellation = app.waiting_devices.cancellation(&id);
        if long_poll(&app, cancellation).await.is_some() {
            return Ok(Json(Lease::Cancelled));
        }
    }
    Ok(Json(lease))
}

/// Waits for `event` for the length of one poll. Returns `None` if the time runs out, and at once
/// if the server is stopping.
pub(super) async fn long_poll<T>(app: &App, event: impl Future<Output = T>) -> Option<T> {
    // Without jitter, devices that arrived together would ask together for ever.
    let jitter = rand::random_range(0.7..1.0);
    let length = app.config().poll().mul_f64(jitter);
    let poll = timeout(length, event);
    app.stopping.run_until_cancelled(poll).await?.ok()
}

/// Returns the files of a running attempt's inbox.
pub(super) async fn inbox(
    device: AuthenticatedDevice,
    State(app): AppState,
    Path(id): Path<Id>,
) -> Result<Tar> {
    let attempt = app.store.held(&id, &device).await?;
    if !attempt.running {
        return Err(Error::Conflict("the attempt's lease has ended".to_owned()));
    }
    assignment::inbox(&app, &attempt).await.map(Tar)
}
