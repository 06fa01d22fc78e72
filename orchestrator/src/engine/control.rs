//! Applies what people do to a run: approve, answer, reject, pause, resume, stop and restart.

use connect_policy::{APPROVED, PhaseName, Route};
use connect_protocol::Outcome;
use connect_protocol::runs::{Control, Status};

use super::event::{Command, Finish};
use super::run::{Hold, Position, Stage};
use super::transition::{Refused, Transition};

impl Transition<'_> {
    /// Applies a person's action. The first arm that fits decides.
    pub(super) fn control(&mut self, control: &Control) -> Result<(), Refused> {
        match (control, self.run.stage.clone()) {
            (
                Control::Restart {
                    design: Some(_), ..
                },
                _,
            ) => return Err(Refused::NeedsBothDesigns),
            (
                Control::Restart {
                    from, budget_usd, ..
                },
                _,
            ) => {
                self.restart(from.as_ref())?;
                self.run.budget = budget_usd.or(self.run.budget);
            }
            (Control::Stop, Stage::Ended(Status::Stopped, _)) => {}
            (_, Stage::Ended(status, _)) => return Err(Refused::Ended(status)),

            (Control::Pause, _) => self.run.paused = true,
            (Control::Resume, Stage::Held(_, why)) if !self.run.paused => {
                return Err(Refused::OtherHold(why));
            }
            (Control::Resume, _) => self.run.paused = false,
            (Control::Stop, _) => self.stop(None),

            // The other actions end a hold.
            (_, Stage::Attempting(_)) => return Err(Refused::NotHeld),
            (Control::Reject, _) => self.reject(),
            (Control::Approve, Stage::Held(hold, why)) => self.approve(hold, why)?,
            (Control::Answer { text }, Stage::Held(hold, why)) => self.answer(hold, why, text)?,
        }
        Ok(())
    }

    /// Stops a live run because its work is no longer wanted.
    pub(super) fn close(&mut self, why: &str) {
        if !self.run.status().has_ended() {
            self.stop(Some(why.to_owned()));
        }
    }

    fn stop(&mut self, reason: Option<String>) {
        if let Stage::Held(hold, why) = &self.run.stage {
            self.run.stopped_in = Some((hold.clone(), why.clone()));
        }
        self.cancel_attempt();
        self.end(Status::Stopped, reason);
    }

    fn reject(&mut self) {
        let why = format!("rejected at `{}`", self.run.phase);
        self.end(Status::Failed, Some(why));
    }

    fn approve(&mut self, hold: Hold, why: String) -> Result<(), Refused> {
        match hold {
            Hold::Before => self.queue_attempt(),
            Hold::Question => self.repeat_with_answer("Approved."),
            Hold::Stop(points) => {
                self.run.approve_stops(points);
                self.queue_attempt();
            }
            Hold::After { verdict } => self.follow_verdict(verdict.as_deref()),
            Hold::Verdict => self.follow_verdict(Some(APPROVED)),
            Hold::Exhausted { .. } => self.leave_loop(),
            Hold::MissingCommit { attempt } => {
                let waive = Command::WaiveCommits { before: attempt };
                self.commands.push(waive);
                self.queue_attempt();
            }
            Hold::Resume => {
                self.run.resume.clear();
                self.queue_attempt();
            }
            Hold::UnansweredPush(finish) => self.confirm_push(*finish),
            Hold::Scope | Hold::List | Hold::Stranded | Hold::Device(_) | Hold::Undelivered => {
                return Err(Refused::OtherHold(why));
            }
        }
        Ok(())
    }

    /// Goes on as if the phase had approved, whatever `max_visits` says.
    fn leave_loop(&mut self) {
        let approved = self.design.on_verdict(self.run.at.phase, Some(APPROVED));
        self.run.failure = None;
        match self.destination(approved.unwrap_or(Route::InOrder)) {
            Some(target) => self.enter(target),
            None => self.end(Status::Shipped, None),
        }
    }

    /// Goes on as if the attempt's push had been answered. A person has found its commit on the
    /// branch.
    fn confirm_push(&mut self, failed: Finish) {
        let confirm = Command::ConfirmCommit(failed.attempt.clone());
        self.commands.push(confirm);
        // Its work is published, so there is none to resume.
        self.run.resume.clear();
        if failed.question.is_some() {
            self.needs_input(&failed);
            return;
        }
        let finish = Finish {
            outcome: Outcome::Completed,
            ..failed
        };
        self.run.keep_artefacts(self.design, &finish);
        self.completed(finish.verdict);
    }

    fn answer(&mut self, hold: Hold, why: String, text: &str) -> Result<(), Refused> {
        match hold {
            Hold::Verdict => match self.design.on_verdict(self.run.at.phase, Some(text.trim())) {
                Some(route) => self.follow(route),
                None => self.send_back(text),
            },
            Hold::Question | Hold::Stop(_) => self.repeat_with_answer(text),
            Hold::Scope | Hold::After { .. } => self.send_back(text),
            Hold::Exhausted { target } => {
                self.run.answer = Some(text.to_owned());
                self.enter(target);
            }
            Hold::Before
            | Hold::List
            | Hold::Stranded
            | Hold::Device(_)
            | Hold::MissingCommit { .. }
            | Hold::Resume
            | Hold::UnansweredPush(_)
            | Hold::Undelivered => return Err(Refused::OtherHold(why)),
        }
        Ok(())
    }

    /// Runs the phase once more, and counts that as a re-prompt.
    fn send_back(&mut self, answer: &str) {
        if self.count_reprompt(self.run.at.phase).is_continue() {
            self.repeat_with_answer(answer);
        }
    }

    /// Runs the phase once more. It starts fresh, so it needs its earlier answers too.
    fn repeat_with_answer(&mut self, answer: &str) {
        let answers = match &self.run.answer {
            Some(earlier) => format!("{earlier}\n\n{answer}"),
            None => answer.to_owned(),
        };
        self.run.answer = Some(answers);
        self.queue_attempt();
    }

    /// Abandons and withdraws the attempt that the run waits for, if there is one.
    pub(super) fn cancel_attempt(&mut self) {
        if let Stage::Attempting(attempt) = &self.run.stage {
            self.abandon(attempt.clone());
        }
        self.withdraw_attempt();
    }

    fn restart(&mut self, from: Option<&PhaseName>) -> Result<(), Refused> {
        // The name is looked up first, because a refusal must leave the run unchanged.
        let from = from.map(|name| self.index_of(name)).transpose()?;
        self.cancel_attempt();
        self.run.paused = false;
        match from {
            Some(phase) => self.restart_from(phase),
            None => self.restart_here(),
        }
        Ok(())
    }

    fn index_of(&self, name: &PhaseName) -> Result<usize, Refused> {
        let index = self.design.index(name.as_str());
        index.ok_or_else(|| Refused::UnknownPhase(name.clone()))
    }

    /// Starts afresh at `phase`. Nothing that was under way carries over, and no late result
    /// counts.
    pub(super) fn restart_from(&mut self, phase: usize) {
        // Within the group of a `for_each`, the items before the current one are done.
        let group = self.design.group(self.run.at.phase);
        let is_in_group = group.is_some_and(|group| group.contains(&phase));
        let has_shipped = matches!(self.run.stage, Stage::Ended(Status::Shipped, _));
        let item = if is_in_group && !has_shipped {
            self.run.at.item
        } else {
            0
        };

        self.forget_decisions();
        let run = &mut *self.run;
        run.answer = None;
        run.failure = None;
        run.resume.clear();
        self.enter(Position { phase, item });
    }

    /// Ends the counts of loops, the approvals, the hold that the run was stopped in, and the hope
    /// for a late result.
    pub(super) fn forget_decisions(&mut self) {
        self.reset_loop_counts();
        self.forget_abandoned();
        let run = &mut *self.run;
        run.approved_stops.clear();
        run.spend_approvals();
        run.late_result = None;
        run.stopped_in = None;
    }

    /// Takes the run up where it is.
    fn restart_here(&mut self) {
        let is_stranded = matches!(
            self.run.stage,
            Stage::Held(Hold::Stranded | Hold::Device(_), _)
        );
        if is_stranded || self.run.lacks_earlier_work() {
            // The visit never got under way, so it keeps its approval and its count.
            self.run.losses = 0;
            self.queue_attempt();
            return;
        }

        self.reset_loop_counts();
        let stopped_in = self.run.stopped_in.take();
        if let Some(finish) = self.run.late_result.take() {
            self.count_late_result(&finish);
            return;
        }
        match stopped_in {
            // The phase's attempt had ended, so only the decision about it is still open.
            Some((hold @ (Hold::After { .. } | Hold::Verdict | Hold::UnansweredPush(_)), why)) => {
                self.hold_verbatim(hold, why);
            }
            Some((Hold::Exhausted { target }, _)) => self.enter(target),
            _ => self.enter(self.run.at),
        }
    }

    fn reset_loop_counts(&mut self) {
        self.run.visits.clear();
        self.run.reprompts = 0;
    }
}
