//! Starts a run, and applies an event to it.

use connect_policy::Design;
use connect_protocol::runs::Control;

use super::event::{Command, Event, Start};
use super::run::{Hold, Run};
use super::transition::{Refused, Transition};

impl Run {
    /// Creates a run and enters its first phase. Returns the run and the commands to carry out.
    pub(crate) fn start(design: &Design, start: &Start) -> (Self, Vec<Command>) {
        let mut run = Self::unstarted(design, start);
        let first = run.at;
        let mut transition = Transition::new(design, &mut run);
        transition.enter(first);
        let commands = transition.commands;
        (run, commands)
    }

    /// Moves the run on by one event, and returns the commands to carry out.
    pub(crate) fn apply(
        &mut self,
        design: &Design,
        event: &Event,
    ) -> Result<Vec<Command>, Refused> {
        self.transition(design, |transition| transition.handle(event))
    }

    /// Whether the run as it is would take this action of a person.
    pub(crate) fn accepts(&self, design: &Design, control: Control) -> bool {
        let event = Event::Control(control);
        self.clone().apply(design, &event).is_ok()
    }

    /// Has `change` move the run on, and returns the commands to carry out.
    pub(super) fn transition(
        &mut self,
        design: &Design,
        change: impl FnOnce(&mut Transition<'_>) -> Result<(), Refused>,
    ) -> Result<Vec<Command>, Refused> {
        let was_held = self.is_held();
        let earlier_wait = self.device_wait();
        let mut transition = Transition::new(design, self);
        change(&mut transition)?;
        let mut commands = transition.commands;

        // A notice lasts only as long as its hold, also when another hold follows at once.
        let is_held_anew = commands.contains(&Command::Notify);
        if was_held && (!self.is_held() || is_held_anew) {
            commands.insert(0, Command::DropNotices);
        }
        if self.device_wait() != earlier_wait {
            commands.push(Command::TrackDeviceWait);
        }
        Ok(commands)
    }
}

impl Transition<'_> {
    fn handle(&mut self, event: &Event) -> Result<(), Refused> {
        match event {
            Event::Started(_) => return Err(Refused::AlreadyStarted),
            Event::Moved(_) => return Err(Refused::NeedsBothDesigns),
            Event::Control(control) => self.control(control)?,
            Event::Closed { why } => self.close(why),
            Event::Finished(finish) => self.finished(finish),
            Event::LeaseLost { attempt } if self.run.awaits(attempt) => self.lease_lost(attempt),
            Event::NoDevice { attempt, why } => self.no_device(attempt, why),
            Event::DeviceBack { attempt, goes_on } => self.device_back(attempt, *goes_on),
            Event::DeviceGone { attempt } => self.device_gone(attempt),
            Event::Stranded { attempt, why } if self.run.awaits(attempt) => {
                self.withdraw_attempt();
                self.hold(Hold::Stranded, format!("{why}; then restart the run"));
            }
            // These only go into the history.
            Event::LeaseLost { .. }
            | Event::Stranded { .. }
            | Event::Commented { .. }
            | Event::Released { .. }
            | Event::Told { .. } => {}
        }
        Ok(())
    }
}
