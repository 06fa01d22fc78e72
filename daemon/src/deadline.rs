//! Limits the time that each step of an attempt may take.
//!
//! The prerequisites and the phase share `limits.timeout`. A set-up command has it to itself, and so has
//! each trial of a check. The daemon's own steps have fixed deadlines, far above what they need. Waiting for
//! the orchestrator is part of no step.

use std::sync::OnceLock;
use std::time::Duration;

use connect_policy::Span;
use connect_protocol::Reason;
use tokio::time::{Instant, sleep, sleep_until};

use crate::journal::Events;

/// The time for pulling images, fetching the repository and writing its files.
const FETCHING: Duration = Duration::from_secs(2 * 3600);
/// The time for reading back what a phase left.
const COLLECTING: Duration = Duration::from_secs(30 * 60);
/// After a stop, collecting gets this long to save the work, so that a restart can resume it.
const AFTER_STOP: Duration = Duration::from_secs(15);

/// A step that ran out of time.
#[derive(Debug, Clone, thiserror::Error)]
pub enum TimedOut {
    #[error("{what} ran for more than {timeout}; raise `limits.timeout`")]
    Limit { what: &'static str, timeout: Span },
    #[error(
        "fetching the repository and the images took more than 2 hours; \
         check this machine's connection to them"
    )]
    Fetching,
    #[error("`setup` was not ready 2 hours past its {0}; have it fill fewer folders")]
    AroundSetup(Span),
    #[error(
        "reading the phase's changes took more than 30 minutes; add build output to .gitignore"
    )]
    Collecting,
}

/// A stop that came while the phase's changes were being saved, and did not leave the time for that.
#[derive(Debug, thiserror::Error)]
#[error("{}; the phase's changes were too large to save in time", .0.message)]
pub struct StoppedUnsaved(pub Reason);

/// The time that a step may take. Its clock starts when something first waits for it.
#[derive(Debug)]
pub(crate) struct Deadline {
    length: Duration,
    until: OnceLock<Instant>,
    error: TimedOut,
}

impl Deadline {
    /// Returns the deadline of `limits.timeout`. `what` names all that shares it, such as "the phase".
    pub(crate) fn of_limit(what: &'static str, timeout: Span) -> Self {
        Self::new(timeout.0, TimedOut::Limit { what, timeout })
    }

    /// Returns the deadline for fetching the repository and the images, and for writing their files.
    pub(crate) fn of_fetching() -> Self {
        Self::new(FETCHING, TimedOut::Fetching)
    }

    /// Returns the deadline for all that surrounds a set-up command: fetching its commit, waiting for
    /// another attempt that runs it, and saving its folders. The command itself has `timeout`.
    pub(crate) fn around_setup(timeout: Span) -> Self {
        Self::new(FETCHING + timeout.0, TimedOut::AroundSetup(timeout))
    }

    /// Returns the deadline for reading and checking what a phase left.
    pub(crate) fn of_collecting() -> Self {
        Self::new(COLLECTING, TimedOut::Collecting)
    }

    /// Returns a deadline that has passed, for work that must not wait.
    pub(crate) fn over() -> Self {
        Self::of_limit("it", Span(Duration::ZERO))
    }

    fn new(length: Duration, error: TimedOut) -> Self {
        Self {
            length,
            until: OnceLock::new(),
            error,
        }
    }

    /// Waits until the time is up.
    pub(crate) async fn passed(&self) -> Reason {
        sleep_until(self.until()).await;
        self.error.clone().into()
    }

    /// Returns all the time that the step has.
    pub(crate) fn length(&self) -> Duration {
        self.length
    }

    /// Returns the time that is left. It starts the clock if nothing has.
    pub(crate) fn left(&self) -> Duration {
        self.until().saturating_duration_since(Instant::now())
    }

    fn until(&self) -> Instant {
        *self.until.get_or_init(|| Instant::now() + self.length)
    }

    /// Ends the attempt when the time is up, and then lets `work` wind down.
    ///
    /// This is for work that must not be dropped, and that returns by itself once the attempt has ended.
    pub(crate) fn enforce<T>(
        &self,
        events: &Events,
        work: impl Future<Output = T>,
    ) -> impl Future<Output = T> {
        // On the heap: a step's future is large, and each one that wraps it would copy it on the stack.
        let mut work = Box::pin(work);
        async move {
            tokio::select! {
                biased;
                reason = self.passed() => events.end(reason),
                done = &mut work => return done,
            }
            work.await
        }
    }

    /// Drops `work` when the time is up, or as soon as the attempt is ended.
    pub(crate) fn abandon<T>(
        &self,
        events: &Events,
        work: impl Future<Output = Result<T, impl Into<Reason>>>,
    ) -> impl Future<Output = Result<T, Reason>> {
        self.enforce(events, events.unless_ended(Box::pin(work)))
    }

    /// Drops `work` when the time is up, or shortly after a stop.
    ///
    /// This is for work that is still wanted when the attempt has failed.
    pub(crate) fn bound<T>(
        &self,
        events: &Events,
        work: impl Future<Output = Result<T, impl Into<Reason>>>,
    ) -> impl Future<Output = Result<T, Reason>> {
        let work = Box::pin(work);
        async move {
            let stopped = async {
                let reason = events.cancelled().await;
                sleep(AFTER_STOP).await;
                StoppedUnsaved(reason)
            };
            tokio::select! {
                biased;
                done = work => done.map_err(Into::into),
                reason = self.passed() => Err(reason),
                error = stopped => Err(error.into()),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use connect_protocol::ReasonCode;

    use super::*;
    use crate::journal::Journal;

    const MINUTE: Duration = Duration::from_secs(60);

    fn events() -> Events {
        let state = tempfile::tempdir().unwrap();
        let journal = Journal::create(state.path(), &"a".parse().unwrap()).unwrap();
        Events::new(&journal, Box::new(())).unwrap()
    }

    fn one_minute() -> Deadline {
        Deadline::of_limit("the phase", Span(MINUTE))
    }

    async fn hang() -> Result<(), Reason> {
        pending().await
    }

    #[tokio::test(start_paused = true)]
    async fn work_that_hangs_is_ended_at_its_deadline() {
        let began = Instant::now();
        let bounded = one_minute().bound(&events(), hang()).await;
        assert_eq!(bounded.unwrap_err().code, ReasonCode::Timeout);
        assert_eq!(began.elapsed(), MINUTE);

        let events = events();
        let abandoned = one_minute().abandon(&events, hang()).await.unwrap_err();
        assert_eq!(abandoned.code, ReasonCode::Timeout);
        assert_eq!(events.end_reason(), Some(abandoned));
    }

    #[tokio::test(start_paused = true)]
    async fn the_clock_starts_with_the_first_wait_and_is_shared() {
        let deadline = one_minute();
        sleep(10 * MINUTE).await;

        let began = Instant::now();
        deadline.enforce(&events(), sleep(MINUTE / 2)).await;
        deadline.passed().await;
        assert_eq!(began.elapsed(), MINUTE);
    }

    #[tokio::test(start_paused = true)]
    async fn collecting_outlasts_a_failure_but_not_a_stop() {
        let events = events();
        let slow = async {
            sleep(MINUTE).await;
            Ok::<_, Reason>("saved")
        };
        events.end(Reason::new(ReasonCode::Memory, "out of memory"));
        assert_eq!(
            Deadline::of_collecting().bound(&events, slow).await,
            Ok("saved")
        );

        let began = Instant::now();
        events.end(Reason::new(ReasonCode::Cancelled, "stopped"));
        let collected = Deadline::of_collecting().bound(&events, hang()).await;
        assert_eq!(collected.unwrap_err().code, ReasonCode::Cancelled);
        assert_eq!(began.elapsed(), AFTER_STOP);
    }
}
