//! What time alone brings about: leases run out, and runs stop waiting for a device.

use std::sync::Arc;
use std::time::{Duration, Instant};

use connect_protocol::pairing::Device;

use super::placement;
use crate::app::App;
use crate::error::Result;
use crate::store::{Queued, millis, now};

const TICK: Duration = Duration::from_millis(500);
/// Time for a device to tell of a policy that was changed just now.
const POLICY_RELOAD: Duration = Duration::from_secs(3);
/// Devices named in the reason for a hold.
const MAX_NAMED: usize = 3;

pub async fn upkeep(app: Arc<App>) {
    let mut last_pass = Instant::now();
    loop {
        tokio::time::sleep(TICK).await;
        // While the database was away no device could renew, which is no fault of theirs.
        let after_outage = last_pass.elapsed() > TICK + app.config.lease.0 / 2;
        match pass(&app, after_outage).await {
            Ok(()) => last_pass = Instant::now(),
            Err(error) => tracing::error!("cannot check leases: {error}"),
        }
    }
}

async fn pass(app: &App, after_outage: bool) -> Result<()> {
    if after_outage {
        app.store.extend_leases().await?;
    }
    app.store.expire_leases().await?;
    let mut page = app.store.queue(None).await?;
    if page.first().is_none_or(|oldest| now() - oldest.queued_at < millis(TICK)) {
        return Ok(());
    }
    let devices = app.store.active_devices().await?;
    while !page.is_empty() {
        for attempt in &page {
            watch_over(app, attempt, &devices).await?;
        }
        page = app.store.queue(page.last()).await?;
    }
    Ok(())
}

/// An attempt waits for as long as a device that could take it is merely busy.
async fn watch_over(app: &App, attempt: &Queued, devices: &[Device]) -> Result<()> {
    let objection = |device: &Device| placement::fit(attempt, &device.id, device.profile.as_ref()?).err();
    if devices.iter().any(|device| device.online && device.profile.is_some() && objection(device).is_none()) {
        return if attempt.stranded_at.is_some() {
            app.store.mark_stranded(&attempt.id, None).await
        } else {
            Ok(())
        };
    }
    // A long wait does not help when every device is here and has said no.
    let all_refuse =
        !devices.is_empty() && devices.iter().all(|device| device.online && objection(device).is_some());
    let wait =
        if all_refuse { POLICY_RELOAD.min(app.config.device_wait.0) } else { app.config.device_wait.0 };
    match attempt.stranded_at {
        None => return app.store.mark_stranded(&attempt.id, Some(now())).await,
        Some(since) if now() - since < millis(wait) => return Ok(()),
        Some(_) => {}
    }
    let online = devices.iter().filter(|device| device.online);
    let objections: Vec<_> = online
        .filter_map(|device| Some(format!("{}: {}", device.name, objection(device)?)))
        .take(MAX_NAMED)
        .collect();
    let why = if objections.is_empty() {
        "no device is online to take work; pair one, or start `connectd serve` on it".to_owned()
    } else {
        format!("no online device can take the phase ({})", objections.join("; "))
    };
    app.store.strand(attempt, why).await
}
