//! Checks which runs a device's return changes, and what it leaves as it was.

use super::*;

impl Story {
    fn latest(&self) -> Id {
        self.last.clone().unwrap().0
    }

    fn no_device(&mut self) -> &mut Self {
        let attempt = self.latest();
        let why = "none is online".to_owned();
        self.event(Event::NoDevice { attempt, why })
    }

    fn device_back(&mut self, goes_on: bool) -> &mut Self {
        let attempt = self.latest();
        self.event(Event::DeviceBack { attempt, goes_on })
    }

    #[track_caller]
    fn ignores_devices(&mut self) {
        let before = self.run.clone();
        self.device_back(false).device_back(true);
        assert_eq!(self.run, before);
    }
}

#[test]
fn a_run_that_had_no_device_keeps_its_approval_however_it_goes_on() {
    let mut story = Story::new(&[("a", "approval = 'before'")]);
    story.person(Control::Approve).no_device().device_back(true);
    story.is(Status::Running, "a a");
    story.no_device().device_back(false);
    story.is(Status::NeedsInput, "a a");
    story.restart(None).is(Status::Running, "a a a");
}

#[test]
fn a_device_changes_no_run_that_is_paused_or_has_no_money() {
    let mut story = Story::new(&[("a", "")]);
    story.no_device().person(Control::Pause).ignores_devices();
    story.person(Control::Resume).device_back(true);
    story.is(Status::Running, "a a");

    let attempt = story.latest();
    let why = "the budget is spent".to_owned();
    story.event(Event::Stranded { attempt, why });
    story.ignores_devices();
}

#[test]
fn a_phase_that_crashes_the_only_device_is_held_after_five_losses() {
    let mut story = Story::new(&[("a", "")]);
    for _ in 0..4 {
        let attempt = story.latest();
        story.event(Event::LeaseLost { attempt });
        story.no_device().device_back(true);
    }
    let attempt = story.latest();
    story.event(Event::LeaseLost { attempt }).ignores_devices();
    assert!(story.run.reason().unwrap().contains("5 attempts in a row"));
}
