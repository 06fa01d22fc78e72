//! Taking work from an orchestrator, which is trusted with nothing but the choice of tasks.

mod job;
mod lease;
pub mod pairing;
mod profile;
mod retry;
mod upload;

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use connect_client::Client;
use connect_policy::Id;
use connect_protocol::work::{Claim, Job};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::pairing::Pairing;
use self::retry::Patience;
use crate::attempt::{self, Machine};
use crate::config::Policies;
use crate::journal::one_line;

/// An orchestrator that answers at once must not set this machine spinning.
const SHORTEST_IDLE: Duration = Duration::from_millis(250);
/// How long cancelled attempts get to report. What they cannot, the next start does.
const LAST_REPORTS: Duration = Duration::from_secs(20);
const SWEEP_EVERY: Duration = Duration::from_secs(600);

/// What the attempts of one `connectd serve` share.
struct Device {
    machine: Machine,
    client: Client,
    id: Id,
    cancel: CancellationToken,
}

/// Serves until `drain`, then waits for the attempts that are running. `cancel` ends those.
pub async fn serve(
    machine: Machine,
    drain: CancellationToken,
    cancel: CancellationToken,
) -> anyhow::Result<()> {
    let pairing = Pairing::require(&machine.config.state_dir)?;
    let _sole_server = lock(&machine)?;
    Policies::load(machine.config.policy.as_deref())?;
    let client = pairing.client(&machine.net)?;
    let (device, tasks) =
        (Arc::new(Device { machine, client, id: pairing.device, cancel }), TaskTracker::new());
    tracing::info!("taking work from {} as device {}", pairing.url, device.id);

    let served = tokio::select! {
        served = take_work(&device, &tasks) => served,
        () = sweep_regularly(&device, &tasks) => Ok(()),
        () = drain.cancelled() => Ok(()),
    };
    tasks.close();
    if !tasks.is_empty() {
        tracing::info!("waiting for {} attempts; signal again to cancel them", tasks.len());
    }
    tokio::select! {
        () = tasks.wait() => {}
        () = async { device.cancel.cancelled().await; sleep(LAST_REPORTS).await } => {}
    }
    device.machine.settle().await;
    served
}

fn lock(machine: &Machine) -> anyhow::Result<File> {
    let folder = &machine.config.state_dir;
    let file = File::create(folder.join("serve.lock"))
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    if file.try_lock().is_err() {
        bail!(
            "another `connectd serve` uses {}; stop it, or give this one its own `state_dir`",
            folder.display()
        );
    }
    Ok(file)
}

/// Returns only when the orchestrator no longer knows this device.
async fn take_work(device: &Arc<Device>, tasks: &TaskTracker) -> anyhow::Result<()> {
    let slots = Arc::new(Semaphore::new(device.machine.config.concurrency.get().into()));
    let (mut key, mut patience) = (new_key(), Patience::default());
    loop {
        let slot = slots.clone().acquire_owned().await?;
        let (asked, free_slots) = (Instant::now(), u16::try_from(slots.available_permits() + 1)?);
        let job = match ask(device, &key, free_slots).await {
            Ok(job) => job,
            Err(error) if error.downcast_ref().is_some_and(retry::is_revocation) => {
                bail!(one_line(&error.to_string(), 500))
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
                key = new_key();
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
    let config = &device.machine.config;
    device.machine.ready().await.map_err(|reason| anyhow::anyhow!(reason.message))?;
    let policies = Policies::load(config.policy.as_deref())?;
    let claim = Claim { key: key.clone(), free_slots, profile: profile::describe(config, &policies) };
    tokio::select! {
        job = device.client.claim(&claim) => Ok(job?),
        () = profile::outdated(config, &policies) => Ok(Job::Idle),
    }
}

fn new_key() -> Id {
    format!("{:032x}", rand::random::<u128>()).parse().expect("hex digits")
}

async fn sweep_regularly(device: &Arc<Device>, tasks: &TaskTracker) {
    loop {
        for journal in attempt::sweep(&device.machine).await {
            tasks.spawn(upload::recover(device.clone(), journal));
        }
        sleep(SWEEP_EVERY).await;
    }
}
