//! Asks the orchestrator for work, and starts what it gives.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use connect_policy::Id;
use connect_protocol::work::{Assignment, Claim, Job};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::time::{Instant, sleep_until};
use tokio_util::task::TaskTracker;

use super::accept::accept_or_decline;
use super::device::Device;
use super::error::brief;
use super::retry::{Backoff, confirming_revocation, is_revocation};
use super::{claim_key, job, profile};
use crate::journal::Journal;
use crate::store::blocking;

/// The least time between two claims that bring no attempt. An orchestrator that answers at once must
/// not set this machine spinning.
const CLAIM_INTERVAL: Duration = Duration::from_millis(250);

/// The orchestrator does not know this device, or has revoked it. It holds the orchestrator's words.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Revoked(pub(super) String);

/// Why a claim brought no answer.
enum ClaimError {
    /// No attempt could start on this machine, so it did not ask.
    NotReady(String),
    Failed(connect_client::Error),
}

/// Claims work whenever a slot is free, and runs it in `tasks`. It returns only when the orchestrator
/// turns this device away.
pub(super) async fn take_work(device: &Arc<Device>, tasks: &TaskTracker) -> Revoked {
    let service = &device.service;
    let concurrency = service.machine.config.concurrency.get();
    let slots = Arc::new(Semaphore::new(concurrency.into()));
    let mut key = claim_key::load(device.state_dir()).await;
    // A process that died between writing a journal and replacing its key leaves a key that brings the
    // same attempt again. Recovery already has that attempt.
    let mut recovered = unreported_attempts(device).await;
    loop {
        let slot = slots.clone().acquire_owned();
        let slot = service.wait_without_stalling(slot).await;
        let slot = slot.expect("the slots are never closed");

        let assignment = match wait_for_work(|| claim(device, &key, &slots)).await {
            Ok(assignment) => assignment,
            Err(revoked) => return revoked,
        };
        key = if recovered.remove(&assignment.attempt) {
            claim_key::replace(device.state_dir()).await
        } else {
            start_attempt(device, tasks, *assignment, slot).await
        };
    }
}

/// Repeats `claim` until it brings work, through idle answers and errors.
async fn wait_for_work<Answer>(claim: impl Fn() -> Answer) -> Result<Box<Assignment>, Revoked>
where
    Answer: Future<Output = Result<Job, ClaimError>>,
{
    let mut backoff = Backoff::default();
    loop {
        let next_claim_at = Instant::now() + CLAIM_INTERVAL;
        let job = match claim().await {
            Ok(job) => job,
            Err(ClaimError::Failed(error)) if is_revocation(&error) => {
                return Err(Revoked(brief(&error)));
            }
            Err(ClaimError::Failed(error)) => {
                backoff.wait_spread_out("taking no work", &error).await;
                continue;
            }
            Err(ClaimError::NotReady(why)) => {
                backoff.wait("taking no work", &why).await;
                continue;
            }
        };
        backoff.reset("taking work again");
        match job {
            Job::Idle => sleep_until(next_claim_at).await,
            Job::Attempt(assignment) => return Ok(assignment),
        }
    }
}

/// Makes one claim, if the machine could start an attempt. The caller holds one of the `slots`.
async fn claim(device: &Device, key: &Id, slots: &Semaphore) -> Result<Job, ClaimError> {
    let service = &device.service;
    service.note_progress();
    let machine = &service.machine;
    let readiness = async {
        machine.ready().await?;
        machine.signing_key().await
    };
    let signing_key = readiness.await.map_err(|reason| {
        let why = brief(&reason.message);
        service.health().machine_problem = Some(why.clone());
        ClaimError::NotReady(why)
    })?;
    service.health().machine_problem = None;

    let unreported = unreported_attempts(device).await;
    let mut policies = service.policies.subscribe();
    let claim = Claim {
        key: key.clone(),
        free_slots: u16::try_from(slots.available_permits() + 1).unwrap_or(u16::MAX),
        profile: profile::describe(&machine.config, &policies.borrow_and_update()),
        unreported,
        signing_key: Some(signing_key.public_pem()),
    };
    let answer = tokio::select! {
        answer = confirming_revocation(|| device.client.claim(&claim)) => answer,
        // Claim anew, so that the orchestrator hears of the new policy. A run that the old one refused
        // can then be restarted.
        _ = policies.changed() => return Ok(Job::Idle),
    };
    service.health().link_problem = answer.as_ref().err().map(brief);
    answer.map_err(ClaimError::Failed)
}

/// Starts an attempt in the background, and returns the key for the next claim.
///
/// The key is replaced only once the attempt has a journal or has been declined. So whenever the process
/// dies, the next one either finds the journal or is given the attempt again.
async fn start_attempt(
    device: &Arc<Device>,
    tasks: &TaskTracker,
    assignment: Assignment,
    slot: OwnedSemaphorePermit,
) -> Id {
    let (key_sender, next_key) = oneshot::channel();
    let task_device = device.clone();
    // All of it is in the task, so that a drain cannot cut it off half-way.
    tasks.spawn(async move {
        let device = task_device;
        let accepted = accept_or_decline(&device, assignment).await;
        let key = claim_key::replace(device.state_dir()).await;
        // Nobody waits for the key after a drain.
        let _ = key_sender.send(key);
        if let Some(accepted) = accepted {
            job::run(&device, accepted).await;
        }
        drop(slot);
    });
    match device.service.wait_without_stalling(next_key).await {
        Ok(key) => key,
        // The task panicked. The old key would bring the same attempt, and the same panic.
        Err(_) => claim_key::replace(device.state_dir()).await,
    }
}

async fn unreported_attempts(device: &Device) -> BTreeSet<Id> {
    let state_dir = device.state_dir().to_owned();
    blocking(move || Journal::owed(&state_dir)).await
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::serve::fixture::{Script, assignment, refusal, unreachable};

    fn attempt() -> Result<Job, ClaimError> {
        Ok(Job::Attempt(Box::new(assignment(json!({})))))
    }

    #[tokio::test(start_paused = true)]
    async fn an_orchestrator_that_is_idle_at_once_is_asked_four_times_a_second() {
        let claims = Script::new([Ok(Job::Idle), Ok(Job::Idle), attempt()]);
        let work = wait_for_work(|| claims.call(())).await;
        assert!(work.is_ok());
        assert_eq!(claims.pauses(), [Duration::from_millis(250); 2]);
    }

    #[tokio::test(start_paused = true)]
    async fn claiming_outlasts_every_failure_but_a_revocation() {
        let claims = Script::new([
            Err(ClaimError::NotReady("the engine is away".to_owned())),
            Err(ClaimError::Failed(unreachable())),
            Err(ClaimError::Failed(refusal(400, "invalid"))),
            Err(ClaimError::Failed(refusal(401, "no_token"))),
            Err(ClaimError::Failed(refusal(401, "unauthenticated"))),
        ]);
        let Err(revoked) = wait_for_work(|| claims.call(())).await else {
            panic!("there is no work");
        };
        assert_eq!(revoked.to_string(), "refused as unauthenticated");
        assert!(claims.pauses().iter().all(|pause| !pause.is_zero()));
    }
}
