//! The application of one event, and the three ways in which it can leave a run: with an attempt
//! queued, held for a person, or ended.

use connect_policy::{Design, Id, Phase, PhaseName};
use connect_protocol::runs::Status;

use super::event::{Command, Inputs};
use super::run::{Hold, Run, Stage};
use crate::text::one_line;

/// The most characters of a `for_each` item that a hold quotes.
const ITEM_LENGTH: usize = 100;

/// Why an event does not apply to the run as it is. The run is unchanged.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Refused {
    #[error("the run has already started")]
    AlreadyStarted,
    #[error("the run has ended as {0}; only a restart continues it")]
    Ended(Status),
    #[error("the run is not waiting for a person")]
    NotHeld,
    /// The run is in a hold that this event does not end. The text is the hold's reason.
    #[error("the run waits for something else: {0}")]
    OtherHold(String),
    #[error("the run's design has no phase `{0}`")]
    UnknownPhase(PhaseName),
    #[error("the new design has no phase `{phase}`; restart with --from one of `{phases}`")]
    NotInNewDesign { phase: PhaseName, phases: String },
    #[error("this event cannot move the run to another design")]
    NeedsBothDesigns,
}

/// A run while one event is applied to it, and the commands that have followed so far.
pub(super) struct Transition<'a> {
    pub design: &'a Design,
    pub run: &'a mut Run,
    pub commands: Vec<Command>,
}

impl<'a> Transition<'a> {
    /// Begins a transition of `run`.
    pub(super) fn new(design: &'a Design, run: &'a mut Run) -> Self {
        Self {
            design,
            run,
            commands: Vec::new(),
        }
    }

    /// Returns the phase that the run is at.
    pub(super) fn phase(&self) -> &'a Phase {
        &self.design.phases[self.run.at.phase]
    }

    /// Queues an attempt at the run's position, and has the run wait for it.
    pub(super) fn queue_attempt(&mut self) {
        self.run.attempts += 1;
        let number = self.run.attempts;
        let attempt: Id = format!("{}-{number}", self.run.id)
            .parse()
            .expect("a run's id is short");
        self.run.stage = Stage::Attempting(attempt.clone());
        self.commands.push(Command::Queue {
            attempt,
            number,
            phase: self.run.at.phase,
            inputs: self.inputs(),
        });
    }

    fn inputs(&self) -> Inputs {
        let run = &*self.run;
        let items = run.items_of(self.phase()).unwrap_or_default();
        Inputs {
            artefacts: run.inbox_folders(self.design),
            item: items.get(run.at.item).cloned(),
            answer: run.answer.clone(),
            failure: run.failure.clone(),
            resume: run.resume.clone(),
            approved_stops: run.passable_stops(self.design),
        }
    }

    /// Withdraws the attempt that the run waits for, if there is one.
    pub(super) fn withdraw_attempt(&mut self) {
        if let Stage::Attempting(attempt) = &self.run.stage {
            self.commands.push(Command::Withdraw(attempt.clone()));
        }
    }

    /// Has the run wait for a person. In a `for_each`, the reason says which item that is about.
    pub(super) fn hold(&mut self, hold: Hold, why: String) {
        let why = match self.describe_item() {
            Some(item) => format!("for {item}, {why}"),
            None => why,
        };
        self.hold_verbatim(hold, why);
    }

    /// Has the run wait for a person, with exactly this reason.
    pub(super) fn hold_verbatim(&mut self, hold: Hold, why: String) {
        self.run.stage = Stage::Held(hold, why);
        self.commands.push(Command::Notify);
    }

    fn describe_item(&self) -> Option<String> {
        let items = self.run.items_of(self.phase())?;
        let index = self.run.at.item;
        // A phase wrote the item, and pages render the reason as Markdown. In a code span it
        // stays text.
        let text = one_line(items.get(index)?, ITEM_LENGTH).replace('`', "'");
        Some(format!("item {} of {} (`{text}`)", index + 1, items.len()))
    }

    /// Ends the run.
    pub(super) fn end(&mut self, status: Status, why: Option<String>) {
        self.run.stage = Stage::Ended(status, why);
        self.run.paused = false;
        if status == Status::Failed {
            self.commands.push(Command::NotifyFailure);
        }
    }
}
