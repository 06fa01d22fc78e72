//! Taking work from an orchestrator, which is trusted with nothing but the choice of tasks.

mod claim_key;
pub mod control;
mod job;
mod lease;
mod metrics;
mod monitor;
pub mod pairing;
mod profile;
mod recover;
mod retry;
mod rotation;
mod service;
mod systemd;
mod upload;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use connect_client::Client;
use connect_policy::Id;
use connect_protocol::work::{Claim, Job};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::task::TaskTracker;

use self::claim_key::ClaimKey;
use self::pairing::Pairing;
use self::retry::Patience;
pub use self::service::{Service, State, free_bytes};
use crate::journal::one_line;

/// An orchestrator that answers at once must not set this machine spinning.
const SHORTEST_IDLE: Duration = Duration::from_millis(250);
/// How long cancelled attempts get to report. What they cannot, the next start does.
const LAST_REPORTS: Duration = Duration::from_secs(20);
const LOOK_FOR_PAIRING: Duration = Duration::from_secs(1);

/// What the attempts under one pairing share.
struct Device {
    service: Arc<Service>,
    client: Client,
    id: Id,
}

/// Serves until told to stop. Unless it is to `wait` for one, it also ends when it has no pairing.
pub async fn serve(service: Arc<Service>, wait: bool) -> anyhow::Result<()> {
    let state_dir = &service.machine.config.state_dir;
    let _control = control::listen(service.clone()).context("cannot make a socket in `state_dir`")?;
    let _monitor = monitor::listen(service.clone()).await?;
    let _systemd = systemd::inform(service.clone());
    if !wait {
        return serve_as(&service, Pairing::require(state_dir)?).await;
    }
    let mut revoked = None;
    while !service.drain.is_cancelled() {
        let why = match Pairing::require(state_dir) {
            Ok(pairing) if revoked.as_ref() == Some(&pairing.device) => None,
            Ok(pairing) => {
                revoked = Some(pairing.device.clone());
                serve_as(&service, pairing).await.err()
            }
            Err(why) => Some(why),
        };
        if let Some(why) = why.map(|why| format!("{why:#}"))
            && service.condition().link.replace(why.clone()).as_ref() != Some(&why)
        {
            tracing::warn!("taking no work: {why}");
        }
        service.progress();
        service.drain.run_until_cancelled(sleep(LOOK_FOR_PAIRING)).await;
    }
    Ok(())
}

/// Returns once the attempts have ended, after a drain or with the reason why the pairing is void.
async fn serve_as(service: &Arc<Service>, pairing: Pairing) -> anyhow::Result<()> {
    let client = pairing.client(&service.machine.net)?;
    let (device, tasks) =
        (Arc::new(Device { service: service.clone(), client, id: pairing.device }), TaskTracker::new());
    tracing::info!("taking work from {} as device {}", pairing.url, device.id);
    service.condition().link = None;

    let served = tokio::select! {
        served = take_work(&device, &tasks) => served,
        () = recover::sweep_regularly(&device, &tasks) => Ok(()),
        () = rotation::rotate_regularly(&device) => Ok(()),
        () = service.drain.cancelled() => Ok(()),
    };
    tasks.close();
    if !tasks.is_empty() && served.is_ok() {
        tracing::info!("waiting for {} attempts; signal again to cancel them", tasks.len());
    }
    tokio::select! {
        () = service.patiently(tasks.wait()) => {}
        () = async { service.cancel.cancelled().await; sleep(LAST_REPORTS).await } => {}
    }
    service.patiently(service.machine.settle()).await;
    served
}

/// Returns only when the orchestrator no longer knows this device.
async fn take_work(device: &Arc<Device>, tasks: &TaskTracker) -> anyhow::Result<()> {
    let slots = Arc::new(Semaphore::new(device.service.machine.config.concurrency.get().into()));
    let (mut key, mut patience) =
        (ClaimKey::load(&device.service.machine.config.state_dir).await, Patience::default());
    loop {
        let slot = device.service.patiently(slots.clone().acquire_owned()).await?;
        let (asked, free_slots) = (Instant::now(), u16::try_from(slots.available_permits() + 1)?);
        let job = match ask(device, &key.id, free_slots).await {
            Ok(job) => job,
            Err(error) if error.downcast_ref().is_some_and(retry::is_revocation) => {
                bail!(one_line(&error.to_string(), 500))
            }
            Err(error) if error.is::<connect_client::Error>() => {
                patience.wait_in_a_crowd("taking no work", &error).await;
                continue;
            }
            Err(error) => {
                patience.wait("taking no work", &error).await;
                continue;
            }
        };
        patience.reset("taking work again");
        let device = device.clone();
        match job {
            Job::Idle => sleep_until(asked + SHORTEST_IDLE).await,
            Job::Attempt(assignment) => {
                key.spend().await;
                tasks.spawn(async move {
                    job::attempt(&device, *assignment).await;
                    drop(slot)
                });
            }
            Job::Comment(comment) => {
                tasks.spawn(async move {
                    job::comment(&device, &comment).await;
                    drop(slot)
                });
                sleep_until(asked + SHORTEST_IDLE).await;
            }
        }
    }
}

async fn ask(device: &Device, key: &Id, free_slots: u16) -> anyhow::Result<Job> {
    let service = &device.service;
    let unready = service.machine.ready().await.err().map(|reason| one_line(&reason.message, 500));
    service.condition().machine.clone_from(&unready);
    unready.map_or(Ok(()), |why| Err(anyhow::Error::msg(why)))?;

    let mut policies = service.policies.subscribe();
    let profile = profile::describe(&service.machine.config, &policies.borrow_and_update());
    let claim = Claim { key: key.clone(), free_slots, profile };
    let job = tokio::select! {
        job = device.client.claim(&claim) => job,
        // The orchestrator must hear of it, so that a run which the old policy refused can be restarted.
        _ = policies.changed() => return Ok(Job::Idle),
    };
    service.condition().link = job.as_ref().err().map(|error| one_line(&error.to_string(), 500));
    Ok(job?)
}
