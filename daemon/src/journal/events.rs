//! Takes an attempt's events from its modules, and lets any of them end the attempt.
//!
//! Modules only say what happened. The log, the usage, the denials and the receipt follow from that.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard};

use connect_policy::Size;
use connect_protocol::{Denial, Reason, ReasonCode};
use fs_err::File;
use rust_decimal::Decimal;
use tokio::sync::watch;

use super::error::LogError;
use super::event::{Event, Observer, PHASE_SANDBOX};
use super::folder::Journal;
use super::recorder::Recorder;
use super::tally::Tally;

/// The handle through which one attempt's modules report, and through which any of them can end it.
#[derive(Clone)]
pub struct Events {
    recorder: Arc<Mutex<Recorder>>,
    /// The first reason for which the attempt was ended.
    ended: FirstReason,
    /// The first cancellation. It is apart from `ended`, because it may follow a failure.
    cancelled: FirstReason,
    /// The tally's file, if reservations must be on the disk before they count.
    tally_to_sync: Option<Arc<File>>,
    /// The label of the sandbox that this handle's events come from.
    sandbox: Arc<str>,
}

impl Events {
    /// Opens a journal for events, and carries on from whatever an earlier process wrote in it.
    pub fn new(journal: &Journal, observer: Box<dyn Observer>) -> io::Result<Self> {
        let recorder = Recorder::open(journal, observer)?;
        let mut tally_to_sync = None;
        if journal.is_owed() {
            tally_to_sync = Some(Arc::new(recorder.tally_file.try_clone()?));
        }
        Ok(Self {
            recorder: Arc::new(Mutex::new(recorder)),
            ended: FirstReason::default(),
            cancelled: FirstReason::default(),
            tally_to_sync,
            sandbox: PHASE_SANDBOX.into(),
        })
    }

    /// Returns a handle for another sandbox of the attempt, such as `setup` or `service NAME`.
    pub(crate) fn in_sandbox(&self, label: &str) -> Self {
        Self {
            sandbox: label.into(),
            ..self.clone()
        }
    }

    /// Records an event. It ends the attempt if the journal cannot be written or the log is full.
    pub(crate) fn emit(&self, event: Event<'_>) {
        if let Err(error) = self.try_emit(event) {
            self.end(error);
        }
    }

    /// Adds a line of the daemon's own to the log.
    pub(crate) fn note(&self, line: impl Into<String>) {
        self.emit(Event::Note(line.into()));
    }

    /// Records something that the phase tried and did not get.
    pub(crate) fn deny(&self, denial: Denial) {
        self.emit(Event::Denied(denial));
    }

    /// Sets how large the log may grow.
    pub(crate) fn limit_log(&self, limit: Size) {
        self.recorder().log.set_limit(limit);
    }

    /// Ends the attempt as failed. The first reason stands.
    pub(crate) fn end(&self, reason: impl Into<Reason>) {
        let reason = reason.into();
        if reason.code == ReasonCode::Cancelled {
            self.cancelled.set(reason.clone());
        }
        self.ended.set(reason);
    }

    /// Returns why the attempt was ended, if it has been.
    pub(crate) fn end_reason(&self) -> Option<Reason> {
        self.ended.get()
    }

    /// Waits until something calls [`Self::end`].
    pub(crate) async fn ended(&self) -> Reason {
        self.ended.wait().await
    }

    /// Waits until a person, a signal or a lost lease ends the attempt, even if it had already failed.
    pub(crate) async fn cancelled(&self) -> Reason {
        self.cancelled.wait().await
    }

    /// Runs `work`, and gives it up if the attempt is ended first.
    pub(crate) async fn unless_ended<T>(
        &self,
        work: impl Future<Output = Result<T, impl Into<Reason>>>,
    ) -> Result<T, Reason> {
        tokio::select! {
            biased;
            reason = self.ended() => Err(reason),
            done = work => done.map_err(Into::into),
        }
    }

    /// Returns the denials since the last call, for a tool's result.
    pub(crate) fn take_recent_denials(&self) -> Vec<Denial> {
        std::mem::take(&mut self.recorder().recent_denials)
    }

    /// Drops the observer, whoever else still holds this handle.
    pub(crate) fn stop_observing(&self) {
        self.recorder().observer = Box::new(());
    }

    /// Returns what the events so far add up to.
    pub(crate) fn tally(&self) -> Tally {
        self.recorder().tally.clone()
    }

    /// Returns what the finished model requests have cost, in dollars.
    pub(crate) fn cost_so_far(&self) -> Decimal {
        self.recorder().tally.spent.cost_usd
    }

    fn try_emit(&self, event: Event<'_>) -> Result<(), LogError> {
        let reserves_money = matches!(event, Event::Reserved(amount) if !amount.is_zero());
        let passed_limit = {
            let mut recorder = self.recorder();
            let recorded = recorder.record(event, &self.sandbox);
            recorded.map_err(LogError::Unwritable)?;
            recorder.log.passed_limit()
        };
        // Outside the lock, so that other events do not wait for the disk.
        if reserves_money && let Some(file) = &self.tally_to_sync {
            tokio::task::block_in_place(|| file.sync_data()).map_err(LogError::Unwritable)?;
        }
        match passed_limit {
            Some(limit) => Err(LogError::Full(limit)),
            None => Ok(()),
        }
    }

    fn recorder(&self) -> MutexGuard<'_, Recorder> {
        self.recorder.lock().expect("no panic while it is locked")
    }
}

/// A shared slot that keeps the first reason put in it, and that can be waited for.
#[derive(Clone, Default)]
struct FirstReason(watch::Sender<Option<Reason>>);

impl FirstReason {
    fn set(&self, reason: Reason) {
        self.0.send_if_modified(|slot| {
            let is_first = slot.is_none();
            if is_first {
                *slot = Some(reason);
            }
            is_first
        });
    }

    fn get(&self) -> Option<Reason> {
        self.0.borrow().clone()
    }

    async fn wait(&self) -> Reason {
        let mut changes = self.0.subscribe();
        loop {
            if let Some(reason) = self.get() {
                return reason;
            }
            changes.changed().await.expect("`self` is the sender");
        }
    }
}

#[cfg(test)]
mod tests {
    use connect_protocol::conversation::{CallEnding, CallStatus};
    use connect_protocol::{DenialKind, ToolCall};
    use tempfile::TempDir;

    use super::*;

    fn open() -> (TempDir, Journal, Events) {
        let state = tempfile::tempdir().unwrap();
        let journal = Journal::create(state.path(), &"a".parse().unwrap()).unwrap();
        let events = Events::new(&journal, Box::new(())).unwrap();
        (state, journal, events)
    }

    #[test]
    fn a_full_log_ends_the_attempt_and_still_takes_the_daemons_last_lines() {
        let (_state, journal, events) = open();
        events.limit_log(Size(4));
        events.emit(Event::Output(b"1234"));
        assert_eq!(events.end_reason(), None);

        events.emit(Event::Output(b"5"));
        events.note("the end");
        assert_eq!(events.end_reason().unwrap().code, ReasonCode::Log);
        let log = fs_err::read_to_string(journal.log()).unwrap();
        assert_eq!(log, "1234\n[connectd] the end\n");
    }

    #[test]
    fn the_end_of_a_call_names_it_only_if_it_is_not_the_one_just_above() {
        let (_state, journal, events) = open();
        let ending = |status, milliseconds| CallEnding {
            status,
            milliseconds: Some(milliseconds),
        };
        let outer = ToolCall::new("delegate", "", true);
        let inner = ToolCall::new("delegate/shell", "make \x1b[31mtest", true);
        events.emit(Event::CallStarted(&outer));
        events.emit(Event::CallStarted(&inner));
        events.emit(Event::CallEnded(&inner, ending(CallStatus::Failed, 12)));
        events.emit(Event::CallEnded(&outer, ending(CallStatus::Ok, 61_290)));

        let log = fs_err::read_to_string(journal.log()).unwrap();
        let expected = "[connectd] delegate \n\
                        [connectd] delegate/shell make test\n\
                        [connectd]   failed after 12 ms\n\
                        [connectd]   ok in 61.2 s (delegate)\n";
        assert_eq!(log, expected);
    }

    #[test]
    fn a_later_process_finds_the_denials_and_counts_open_reservations_as_spent() {
        let (_state, journal, events) = open();
        let denial = Denial::new(DenialKind::Tool, "shell", "`tools`");
        events.deny(denial.clone());
        events.deny(denial);
        events.emit(Event::Reserved(Decimal::TWO));
        drop(events);

        let tally = Events::new(&journal, Box::new(())).unwrap().tally();
        assert_eq!(tally.denials.len(), 1);
        assert_eq!(tally.usage().cost_usd, Decimal::TWO);
        assert!(tally.usage().estimated);
    }
}
