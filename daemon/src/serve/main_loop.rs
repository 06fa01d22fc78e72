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
use super::{control, errands, monitor, recover, rotation, self_pairing, systemd};
use crate::config::SelfPairing;
use crate::store::blocking;

/// How long cancelled attempts get to report. What they do not manage, the next start reports.
const TIME_FOR_LAST_REPORTS: Duration = Duration::from_secs(20);
const LOOK_FOR_PAIRING_EVERY: Duration = Duration::from_secs(1);
/// How much longer a machine that has failed to pair by itself waits. Each refusal is an audit event.
const PAUSE_AFTER_FAILED_PAIRING: Duration = Duration::from_secs(2);
/// How long a revoked pairing is left alone. It is tried again, because an orchestrator that was started
/// on the wrong database knows no device until that is mended.
const PAUSE_WHEN_REVOKED: Duration = Duration::from_secs(300);

/// Serves until told to stop. Unless it is to `wait` for one or pairs by itself, it also ends when it has no pairing.
pub(crate) async fn serve(service: Arc<Service>, wait: bool) -> anyhow::Result<()> {
    let _control =
        control::listen(service.clone()).context("cannot make a socket in `state_dir`")?;
    let _monitor = monitor::listen(service.clone()).await?;
    let _systemd = systemd::inform(service.clone());
    if wait || service.machine.config.pairing.is_some() {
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

impl Revocation {
    /// Whether it is too early to try this pairing again.
    fn rules_out(&self, pairing: &Pairing) -> bool {
        self.device == pairing.device && self.at.elapsed() < PAUSE_WHEN_REVOKED
    }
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

/// Serves the machine's pairing, unless it is the one that was lately revoked. It notes a new revocation.
async fn serve_unless_revoked(
    service: &Arc<Service>,
    revocation: &mut Option<Revocation>,
) -> anyhow::Result<()> {
    let is_ruled_out = |pairing: &Pairing| revocation.iter().any(|last| last.rules_out(pairing));
    let pairing = match &service.machine.config.pairing {
        Some(settings) => {
            let pairing = pair_or_fall_back(service, settings, is_ruled_out);
            let pairing = service.drain.run_until_cancelled(pairing).await;
            pairing.transpose()?
        }
        None => Some(load_pairing(service).await?).filter(|stored| !is_ruled_out(stored)),
    };
    let Some(pairing) = pairing else {
        return Ok(());
    };

    let device = pairing.device.clone();
    let served = serve_pairing(service, pairing).await;
    if let Err(error) = &served
        && error.is::<Revoked>()
    {
        let at = Instant::now();
        *revocation = Some(Revocation { device, at });
    }
    served
}

/// Pairs by the token of `[pairing]`. If that fails, as it does once the token is spent, the stored pairing may do.
async fn pair_or_fall_back(
    service: &Service,
    settings: &SelfPairing,
    is_ruled_out: impl Fn(&Pairing) -> bool,
) -> anyhow::Result<Pairing> {
    let state_dir = service.machine.config.state_dir.clone();
    let stored = blocking(move || Pairing::load(&state_dir)).await?;
    // One orchestrator's token is never shown to another.
    let stored = stored.filter(|pairing| pairing.url.url() == settings.url.url());
    let error = match self_pairing::pair(service, settings, stored.as_ref()).await {
        Ok(pairing) => return Ok(pairing),
        Err(error) => error,
    };
    match stored {
        Some(stored) if !is_ruled_out(&stored) => {
            tracing::info!("keeping the stored pairing: {error:#}");
            Ok(stored)
        }
        _ => {
            sleep(PAUSE_AFTER_FAILED_PAIRING).await;
            Err(error)
        }
    }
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
    if served.is_ok() && service.machine.config.pairing.is_some() {
        self_pairing::say_stopped(&device).await;
    }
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
