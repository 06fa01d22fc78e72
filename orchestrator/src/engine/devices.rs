//! Holds a run that no device can take, and follows the devices as they come and go.

use connect_policy::Id;

use super::run::{DeviceHold, Hold, Run, Stage};
use super::transition::Transition;

/// How a run's wait for a device stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum WaitState {
    /// No device could take the attempt.
    Away,
    /// A device could, and the run says so.
    Back,
    /// The run is paused, so devices change nothing.
    Paused,
}

impl Run {
    /// Returns the attempt that no device took and the state of the wait, if that holds the run.
    pub(crate) fn device_wait(&self) -> Option<(Id, WaitState)> {
        let Stage::Held(Hold::Device(hold), _) = &self.stage else {
            return None;
        };
        let state = if self.paused {
            WaitState::Paused
        } else if hold.earlier_reason.is_some() {
            WaitState::Back
        } else {
            WaitState::Away
        };
        Some((hold.attempt.clone(), state))
    }

    /// Returns the hold and its reason, if the run is not paused and `attempt` found no device.
    fn device_hold(&self, attempt: &Id) -> Option<(DeviceHold, String)> {
        match &self.stage {
            Stage::Held(Hold::Device(hold), why) if hold.attempt == *attempt && !self.paused => {
                Some((hold.clone(), why.clone()))
            }
            _ => None,
        }
    }
}

impl Transition<'_> {
    /// Takes the attempt off the queue, and holds the run.
    pub(super) fn no_device(&mut self, attempt: &Id, why: &str) {
        if !self.run.awaits(attempt) {
            return;
        }
        self.withdraw_attempt();
        let hold = DeviceHold {
            attempt: attempt.clone(),
            earlier_reason: None,
        };
        self.hold(Hold::Device(hold), why.to_owned());
    }

    /// Queues the phase again if the run `goes_on`, and otherwise says that it can be restarted.
    pub(super) fn device_back(&mut self, attempt: &Id, goes_on: bool) {
        let Some((mut hold, why)) = self.run.device_hold(attempt) else {
            return;
        };
        if goes_on {
            // Unlike a restart, this keeps the count of losses. Otherwise a phase that crashes
            // the only device would do so for ever.
            self.queue_attempt();
        } else if hold.earlier_reason.is_none() {
            hold.earlier_reason = Some(why);
            let phase = &self.run.phase;
            let why = format!("a device that can take `{phase}` is back; restart the run");
            self.hold(Hold::Device(hold), why);
        }
    }

    /// Gives the run the reason that it had before a device was back.
    pub(super) fn device_gone(&mut self, attempt: &Id) {
        let Some((mut hold, _)) = self.run.device_hold(attempt) else {
            return;
        };
        if let Some(why) = hold.earlier_reason.take() {
            self.hold_verbatim(Hold::Device(hold), why);
        }
    }
}
