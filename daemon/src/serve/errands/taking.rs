//! Asks the orchestrator for errands, runs a few at once, and reports how each ended.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use connect_client::Error;
use connect_policy::Id;
use connect_protocol::errands::{ERRAND_SECONDS, Errand, ErrandClaim, ErrandResult};
use reqwest::StatusCode;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::task;
use crate::serve::claims::Revoked;
use crate::serve::device::Device;
use crate::serve::error::brief;
use crate::serve::profile;
use crate::serve::retry::{Backoff, confirming_revocation, is_revocation, retry};
use crate::serve::service::Service;

const MOST_AT_ONCE: usize = 4;
/// The time for an errand's work. The rest of [`ERRAND_SECONDS`] is for its way here, and for its report.
const TIME_FOR_WORK: Duration = Duration::from_secs(ERRAND_SECONDS - 30);
const TIME_WITH_REPORT: Duration = Duration::from_secs(ERRAND_SECONDS - 10);
/// How long running errands get once no more are taken. One that is cut short falls due again.
const TIME_TO_FINISH: Duration = Duration::from_secs(10);
/// The least time between two claims that bring nothing. An orchestrator that answers at once must not
/// set this machine spinning.
const CLAIM_INTERVAL: Duration = Duration::from_millis(100);
/// How long an orchestrator that knows no errands is left alone. It may be upgraded meanwhile.
const PAUSE_WHEN_UNKNOWN: Duration = Duration::from_secs(60);

/// The errands that are under way.
#[derive(Default, Clone)]
pub(in crate::serve) struct Running {
    /// An id is here twice if its errand came again while the answer to its report was on its way.
    ids: Arc<Mutex<Vec<Id>>>,
    tasks: TaskTracker,
    give_up: CancellationToken,
}

impl Running {
    /// Waits a little for the errands to end, and then ends them.
    pub(in crate::serve) async fn finish(&self, service: &Service) {
        self.tasks.close();
        let ending = timeout(TIME_TO_FINISH, self.tasks.wait());
        service.cancel.run_until_cancelled(ending).await;
        self.give_up.cancel();
        self.tasks.wait().await;
    }

    fn ids(&self) -> MutexGuard<'_, Vec<Id>> {
        self.ids.lock().expect("no panic while it is locked")
    }

    /// Runs `work` in the background, and counts the errand `id` as under way until that has ended.
    fn start(&self, id: Id, work: impl Future<Output = ()> + Send + 'static) {
        self.ids().push(id.clone());
        let entry = Entry {
            running: self.clone(),
            id,
        };
        self.tasks.spawn(async move {
            entry.running.give_up.run_until_cancelled(work).await;
            drop(entry);
        });
    }
}

/// Takes an errand off the list when dropped, so also after a panic.
struct Entry {
    running: Running,
    id: Id,
}

impl Drop for Entry {
    fn drop(&mut self) {
        let mut ids = self.running.ids();
        if let Some(index) = ids.iter().position(|id| *id == self.id) {
            ids.swap_remove(index);
        }
    }
}

/// Takes errands for as long as it is polled. It returns only when the orchestrator turns this device away.
pub(in crate::serve) async fn take_errands(device: &Arc<Device>, running: &Running) -> Revoked {
    let places = Arc::new(Semaphore::new(MOST_AT_ONCE));
    loop {
        let place = places.clone().acquire_owned().await;
        let place = place.expect("the places are never closed");
        let errand = match wait_for_errand(|| claim(device, running)).await {
            Ok(errand) => errand,
            Err(revoked) => return revoked,
        };
        let device = device.clone();
        running.start(errand.id.clone(), async move {
            run(&device, errand).await;
            drop(place);
        });
    }
}

/// Repeats `claim` until it brings an errand, through empty answers and errors.
async fn wait_for_errand<Answer>(claim: impl Fn() -> Answer) -> Result<Errand, Revoked>
where
    Answer: Future<Output = Result<Option<Errand>, Error>>,
{
    let mut backoff = Backoff::default();
    loop {
        let next_claim_at = Instant::now() + CLAIM_INTERVAL;
        match claim().await {
            Ok(Some(errand)) => return Ok(errand),
            Ok(None) => {
                backoff = Backoff::default();
                sleep_until(next_claim_at).await;
            }
            Err(error) if is_revocation(&error) => return Err(Revoked(brief(&error))),
            Err(error) if is_unknown_call(&error) => sleep(PAUSE_WHEN_UNKNOWN).await,
            Err(error) => backoff.wait_spread_out("taking no errands", &error).await,
        }
    }
}

/// Whether the orchestrator is of a version that has no errands.
fn is_unknown_call(error: &Error) -> bool {
    matches!(error, Error::Refused { status, .. } | Error::Intercepted(status) if *status == StatusCode::NOT_FOUND)
}

async fn claim(device: &Device, running: &Running) -> Result<Option<Errand>, Error> {
    let service = &device.service;
    let mut policies = service.policies.subscribe();
    let claim = ErrandClaim {
        doing: running.ids().clone(),
        profile: profile::describe(&service.machine.config, &policies.borrow_and_update()),
    };
    tokio::select! {
        answer = confirming_revocation(|| device.client.claim_errand(&claim)) => answer,
        // Claim anew, so that the orchestrator hears of the new policy.
        _ = policies.changed() => Ok(None),
    }
}

/// Does an errand and reports it, all before the orchestrator would give it to another device.
#[tracing::instrument(skip_all, fields(errand = %errand.id))]
async fn run(device: &Device, errand: Errand) {
    let give_up_at = Instant::now() + TIME_WITH_REPORT;
    let work = Box::pin(task::perform(&device.service, &errand));
    let result = timeout(TIME_FOR_WORK, work).await.unwrap_or_else(|_| {
        let seconds = TIME_FOR_WORK.as_secs();
        task::failed(&format!(
            "the forge took more than {seconds} seconds; check that it is well"
        ))
    });
    if let ErrandResult::Refused { why } | ErrandResult::Failed { why, .. } = &result {
        tracing::warn!("an errand was not done: {why}");
    }
    // If no report arrives, the errand falls due again.
    let _ = timeout_at(give_up_at, report(device, &errand.id, &result)).await;
}

/// Reports a result. If that is refused, as one that is too large is, it reports the refusal.
async fn report(device: &Device, errand: &Id, result: &ErrandResult) {
    const WHAT: &str = "cannot report an errand";
    let Err(error) = retry(WHAT, || device.client.report_errand(errand, result)).await else {
        return;
    };
    tracing::warn!("{WHAT}: {}", brief(&error));
    let failure = task::failed(&format!("its result was not taken: {error}"));
    let _ = retry(WHAT, || device.client.report_errand(errand, &failure)).await;
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;
    use crate::serve::fixture::{Script, from_proxy, refusal, unreachable};

    #[tokio::test(start_paused = true)]
    async fn an_older_orchestrator_is_seldom_asked_and_only_a_revocation_ends_the_asking() {
        let claims = Script::new([
            Ok(None),
            Err(refusal(404, "not_found")),
            Err(from_proxy(404)),
            Err(unreachable()),
            Err(refusal(401, "unauthenticated")),
        ]);
        assert!(wait_for_errand(|| claims.call(())).await.is_err());
        let pauses = claims.pauses();
        assert_eq!(
            pauses[..3],
            [CLAIM_INTERVAL, PAUSE_WHEN_UNKNOWN, PAUSE_WHEN_UNKNOWN]
        );
        assert!(pauses[3] < Duration::from_secs(5));
    }

    #[tokio::test]
    async fn an_errand_that_came_again_is_under_way_until_both_have_ended() {
        let running = Running::default();
        let id: Id = "errand-1".parse().unwrap();
        let (end_second, second_ends) = oneshot::channel::<()>();
        running.start(id.clone(), async { panic!("the first ends badly") });
        running.start(id.clone(), async { second_ends.await.unwrap() });
        while running.tasks.len() > 1 {
            tokio::task::yield_now().await;
        }
        assert_eq!(*running.ids(), [id]);

        end_second.send(()).unwrap();
        running.tasks.close();
        running.tasks.wait().await;
        assert!(running.ids().is_empty());
    }
}
