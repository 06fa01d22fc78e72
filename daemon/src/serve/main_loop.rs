//! Runs `connectd serve` from its start until it has drained.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use connect_policy::Id;
use tokio::time::{Instant, sleep};
use tokio_util::task::TaskTracker;

use super::claims::{self, Revoked};
use super::device::Device;
use super::pairing::{Pairing, PairingError};
use super::service::Service;
use super::{control, errands, monitor, recover, rotation, systemd};
use crate::store::blocking;

/// How long cancelled attempts get to report. What they do not manage, the next start reports.
const TIME_FOR_LAST_REPORTS: Duration = Duration::from_secs(20);
const LOOK_FOR_PAIRING_EVERY: Duration = Duration::from_secs(1);
/// How long a revoked pairing is left alone. It is tried again, because an orchestrator that was started
/// on the wrong database knows no device until that is mended.
const PAUSE_WHEN_REVOKED: Duration = Duration::from_secs(300);

/// Serves until told to stop. Unless it is to `wait` for one, it also ends when it has no pairing.
pub(crate) async fn serve(service: Arc<Service>, wait: bool) -> anyhow::Result<()> {
    let _control =
        control::listen(service.clone()).context("cannot make a socket in `state_dir`")?;
    let _monitor = monitor::listen(service.clone()).await?;
    let _systemd = systemd::inform(service.clone());
    if wait {
        serve_whenever_paired(&service).await;
        return Ok(());
    }
    let pairing = load_pairing(&service).await?;
    serve_pairing(&service, pairing).await
}

/// The last time that the orchestrator turned a pairing away.
struct Revocation {
    device: Id,
    at: Instant,
}

/// Outlasts a missing pairing, a revocation and any other error, until the daemon is drained.
async fn serve_whenever_paired(service: &Arc<Service>) {
    let mut revocation = None;
    while !service.drain.is_cancelled() {
        if let Err(error) = serve_unless_revoked(service, &mut revocation).await {
            let why = format!("{error:#}");
            let earlier = service.health().link_problem.replace(why.clone());
            if earlier.as_ref() != Some(&why) {
                tracing::warn!("taking no work: {why}");
            }
        }
        service.note_progress();
        let pause = sleep(LOOK_FOR_PAIRING_EVERY);
        service.drain.run_until_cancelled(pause).await;
    }
}

/// Serves the pairing on disk, unless it is the one that was lately revoked. It notes a new revocation.
async fn serve_unless_revoked(
    service: &Arc<Service>,
    revocation: &mut Option<Revocation>,
) -> anyhow::Result<()> {
    let pairing = load_pairing(service).await?;
    let device = pairing.device.clone();
    if let Some(last) = revocation
        && last.device == device
        && last.at.elapsed() < PAUSE_WHEN_REVOKED
    {
        return Ok(());
    }

    let served = serve_pairing(service, pairing).await;
    if let Err(error) = &served
        && error.is::<Revoked>()
    {
        let at = Instant::now();
        *revocation = Some(Revocation { device, at });
    }
    served
}

async fn load_pairing(service: &Service) -> Result<Pairing, PairingError> {
    let state_dir = service.machine.config.state_dir.clone();
    blocking(move || Pairing::require(&state_dir)).await
}

/// Takes work until a drain or a [`Revoked`] error, and returns once the attempts have ended.
async fn serve_pairing(service: &Arc<Service>, pairing: Pairing) -> anyhow::Result<()> {
    let device = Arc::new(Device {
        service: service.clone(),
        client: pairing.client(&service.machine.net)?,
        id: pairing.device,
    });
    let tasks = TaskTracker::new();
    tracing::info!("taking work from {} as device {}", pairing.url, device.id);
    service.health().link_problem = None;

    // Before the first claim, which may bring an attempt whose journal an earlier process only half made.
    let first_sweep = recover::take_over_journals(&device, &tasks);
    service.wait_without_stalling(first_sweep).await;

    let running_errands = errands::Running::default();
    let served = tokio::select! {
        revoked = claims::take_work(&device, &tasks) => Err(revoked.into()),
        revoked = errands::take_errands(&device, &running_errands) => Err(revoked.into()),
        () = recover::sweep_regularly(&device, &tasks) => Ok(()),
        () = rotation::rotate_regularly(&device) => Ok(()),
        () = service.drain.cancelled() => Ok(()),
    };

    tasks.close();
    let running = tasks.len();
    if running > 0 && served.is_ok() {
        tracing::info!("waiting for {running} attempts; signal again to cancel them");
    }
    tokio::join!(
        wait_for_attempts(service, &tasks),
        running_errands.finish(service)
    );
    let removals = service.machine.finish_removals();
    service.wait_without_stalling(removals).await;
    served
}

/// Waits for the attempts to end, but only a little longer once they have been cancelled.
async fn wait_for_attempts(service: &Service, tasks: &TaskTracker) {
    let out_of_time = async {
        service.cancel.cancelled().await;
        sleep(TIME_FOR_LAST_REPORTS).await;
    };
    tokio::select! {
        () = service.wait_without_stalling(tasks.wait()) => {}
        () = out_of_time => {}
    }
}
