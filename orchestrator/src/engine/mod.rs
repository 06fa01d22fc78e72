//! The run engine: a pure state machine. A [`Run`] is what its history of [`Event`]s adds up to, and
//! each new event yields the [`Command`]s that the store carries out in the same transaction.

mod artefacts;
mod control;
mod event;
mod flow;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use connect_policy::{ArtefactPath, BranchName, Design, Id, PhaseName, Usd};
use connect_protocol::runs::Status;
use connect_protocol::{Outcome, ReasonCode, StopReached};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

pub use self::event::{Carried, Command, Event, Finish, Folder, Inputs, List, Start};

/// A phase that takes every device down with it must not tour the fleet.
const MAX_LOSSES: u8 = 5;

/// Why an event does not apply to the run as it is. The run is unchanged.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refused(String);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: Id,
    pub phase: PhaseName,
    pub carried: Carried,
    pub budget: Option<Usd>,
    pub cost: Decimal,
    at: Position,
    stage: Stage,
    /// A paused run's queued attempt is given to no device.
    paused: bool,
    attempts: u32,
    /// By `PHASE/ITEM`.
    visits: BTreeMap<String, u8>,
    /// In this visit.
    failures: u8,
    losses: u8,
    answer: Option<String>,
    /// The attempt whose failure led here.
    failure: Option<Id>,
    /// As [`Inputs::resume`], for this position.
    resume: Vec<Id>,
    approved_stops: Vec<StopReached>,
    /// How often work has been sent back to a model.
    reprompts: u8,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Position {
    phase: usize,
    /// Of the phase's `for_each` list; 0 without one.
    item: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stage {
    Attempting(Id),
    Held(Hold, String),
    Ended(Status, Option<String>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Hold {
    Question,
    Stop(Vec<StopReached>),
    Scope,
    Before,
    After {
        verdict: Option<String>,
    },
    Verdict,
    Exhausted {
        target: Position,
    },
    /// The list to repeat over is missing or unsound.
    List,
    /// No device or no money.
    Stranded,
}

/// One event being applied.
struct Turn<'a> {
    design: &'a Design,
    run: &'a mut Run,
    commands: Vec<Command>,
}

impl Run {
    pub fn start(design: &Design, start: &Start) -> (Self, Vec<Command>) {
        let at = Position { phase: start.phase, item: 0 };
        let mut run = Self {
            id: start.run.clone(),
            phase: design.phases[at.phase].name.clone(),
            carried: start.carried.clone(),
            budget: start.budget,
            cost: Decimal::ZERO,
            at,
            stage: Stage::Ended(Status::Stopped, None),
            paused: false,
            attempts: 0,
            visits: BTreeMap::new(),
            failures: 0,
            losses: 0,
            answer: None,
            failure: None,
            resume: Vec::new(),
            approved_stops: Vec::new(),
            reprompts: 0,
        };
        let mut turn = Turn { design, run: &mut run, commands: Vec::new() };
        turn.enter(at);
        let commands = turn.commands;
        (run, commands)
    }

    pub fn apply(&mut self, design: &Design, event: &Event) -> Result<Vec<Command>, Refused> {
        let mut turn = Turn { design, run: self, commands: Vec::new() };
        match event {
            Event::Started(_) => return Err(Refused("the run has already started".to_owned())),
            Event::Control(control) => turn.control(control)?,
            Event::Finished(finish) => turn.finished(finish),
            Event::LeaseLost { attempt } if turn.run.awaits(attempt) => turn.lost(),
            Event::Stranded { attempt, why } if turn.run.awaits(attempt) => {
                turn.withdraw();
                turn.hold(Hold::Stranded, format!("{why}; then restart the run"));
            }
            Event::LeaseLost { .. } | Event::Stranded { .. } | Event::Commented { .. } => {}
        }
        Ok(turn.commands)
    }

    pub fn status(&self) -> Status {
        match self.stage {
            Stage::Ended(status, _) => status,
            _ if self.paused => Status::Paused,
            Stage::Held(..) => Status::NeedsInput,
            Stage::Attempting(_) => Status::Running,
        }
    }

    pub fn reason(&self) -> Option<&str> {
        match &self.stage {
            Stage::Attempting(_) => None,
            Stage::Held(_, why) => Some(why),
            Stage::Ended(_, why) => why.as_deref(),
        }
    }

    pub fn branch(&self) -> Option<&BranchName> {
        self.carried.branch.as_ref()
    }

    /// The attempt may have done what cannot be undone, so no other may without a new approval.
    fn spend_approvals(&mut self) {
        self.approved_stops.retain(|stop| !stop.irreversible);
    }

    fn awaits(&self, attempt: &Id) -> bool {
        matches!(&self.stage, Stage::Attempting(current) if current == attempt)
    }

    fn list(&self, path: &ArtefactPath) -> Result<&[String], &str> {
        match self.carried.lists.get(path) {
            Some(list) => list.as_deref().map_err(String::as_str),
            None => Err("its phase has not run"),
        }
    }
}

impl Turn<'_> {
    fn finished(&mut self, finish: &Finish) {
        let run = &mut *self.run;
        run.cost = run.cost.saturating_add(finish.cost.get()).normalize();
        // Even a late attempt may have pushed, and the next must find its commit.
        run.carried.branch = run.carried.branch.take().or_else(|| finish.branch.clone());
        run.carried.base = run.carried.base.take().or_else(|| finish.base.clone());
        run.carried.pull_request = finish.pull_request.clone().or(run.carried.pull_request.take());
        if !run.awaits(&finish.attempt) {
            return;
        }
        if finish.resumable {
            run.resume = vec![finish.attempt.clone()];
        }
        if finish.interrupted {
            return self.lost();
        }
        let is_stopped = finish.outcome == Outcome::NeedsInput && !finish.stop_points.is_empty();
        if !is_stopped {
            run.spend_approvals();
        }
        run.losses = 0;
        run.keep_artefacts(self.design, finish);
        let phase = run.phase.clone();
        let (code, message) = finish.reason.as_ref().map_or((None, ""), |why| (Some(why.code), &why.message));
        match finish.outcome {
            Outcome::Completed => self.completed(finish.verdict.clone()),
            Outcome::NeedsInput => {
                let question = finish.question.as_deref().unwrap_or("see its artefacts");
                if is_stopped {
                    let why =
                        format!("`{phase}` has reached a stop point; approve, answer or reject. {question}");
                    return self.hold(Hold::Stop(finish.stop_points.clone()), why);
                }
                self.hold(Hold::Question, format!("`{phase}` asks: {question}"));
            }
            Outcome::Failed if code == Some(ReasonCode::Scope) => {
                self.run.failure = Some(finish.attempt.clone());
                self.hold(Hold::Scope, format!("`{phase}` left its scope: {message}; answer or reject"));
            }
            // Each request reserves its worst case, so a budget runs out before it reaches zero.
            Outcome::Failed if code == Some(ReasonCode::Budget) && finish.shortfall.is_some() => {
                let why = finish.shortfall.as_deref().unwrap_or_default();
                self.hold(Hold::Stranded, format!("`{phase}` ran out of money: {why}"));
            }
            // Nothing would be different for a second try.
            Outcome::Failed if matches!(code, Some(ReasonCode::Requires | ReasonCode::Context)) => {
                self.run.failures = u8::MAX;
                self.failed(&finish.attempt, message);
            }
            Outcome::Failed => self.failed(&finish.attempt, message),
        }
    }

    fn lost(&mut self) {
        self.run.spend_approvals();
        self.run.losses += 1;
        if self.run.losses < MAX_LOSSES {
            return self.queue();
        }
        let why = format!(
            "{MAX_LOSSES} attempts in a row lost their device; check the devices, then restart the run"
        );
        self.hold(Hold::Stranded, why);
    }

    fn queue(&mut self) {
        let run = &mut *self.run;
        run.attempts += 1;
        let attempt: Id = format!("{}-{}", run.id, run.attempts).parse().expect("a run's id is short");
        let list = self.design.phases[run.at.phase].for_each.as_ref().and_then(|path| run.list(path).ok());
        let inputs = Inputs {
            artefacts: run.folders(self.design),
            item: list.and_then(|list| list.get(run.at.item).cloned()),
            answer: run.answer.clone(),
            failure: run.failure.clone(),
            resume: run.resume.clone(),
            approved_stops: run.approved_stops.iter().map(|stop| stop.id.clone()).collect(),
        };
        run.stage = Stage::Attempting(attempt.clone());
        self.commands.push(Command::Queue { attempt, number: run.attempts, phase: run.at.phase, inputs });
    }

    fn withdraw(&mut self) {
        if let Stage::Attempting(attempt) = &self.run.stage {
            self.commands.push(Command::Withdraw(attempt.clone()));
        }
    }

    fn hold(&mut self, hold: Hold, why: String) {
        self.run.stage = Stage::Held(hold, why);
        self.commands.push(Command::Notify);
    }

    fn end(&mut self, status: Status, why: Option<String>) {
        self.run.stage = Stage::Ended(status, why);
        self.run.paused = false;
    }
}
