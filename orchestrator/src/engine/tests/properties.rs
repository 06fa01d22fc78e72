//! Checks the engine's invariants against random sequences of events.

use std::collections::BTreeSet;

use connect_policy::{Design, Id};
use connect_protocol::runs::{Control, Status};
use connect_protocol::{Outcome, Reason, ReasonCode, StopReached};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use rust_decimal::Decimal;

use super::{design, finish, move_from, start};
use crate::engine::transition::Refused;
use crate::engine::{Command, Event, Finish, Run};

fn designs() -> Vec<Design> {
    let gate =
        "for_each = 'a/list'\non_failure = { goto = 'b' }\nmax_visits = 2\nnext = { again = 'a' }";
    vec![
        design(&[
            ("a", "on_failure = 'retry'"),
            ("b", "on_failure = 'skip'"),
            ("c", ""),
        ]),
        design(&[
            ("a", "approval = 'after'"),
            ("b", "approval = 'before'\nmax_visits = 2"),
            ("review", "next = { again = 'b', done = 'end' }"),
            ("c", ""),
        ]),
        design(&[
            ("a", ""),
            ("b", "for_each = 'a/list'\nretries = 1"),
            ("c", gate),
            ("d", ""),
        ]),
    ]
}

/// The irreversible stop point, and one whose approval lasts.
const PUBLISH: &str = "publish";
const VERSION: &str = "version";

/// Something that a device, the orchestrator or a person does.
#[derive(Debug, Clone)]
enum Move {
    /// A device takes the queued attempt.
    Claim,
    /// A device reports any attempt that it took, even a lost or withdrawn one.
    Report(Index, Box<Finish>),
    Lose(Index),
    Strand,
    FindNoDevice,
    /// A device is back for the latest attempt, and the run may go on by itself.
    DeviceBack(bool),
    DeviceGone,
    Person(Control),
    /// A person restarts the run under the design with this index, from this phase.
    Redesign(usize, Option<&'static str>),
}

fn stop(id: &str) -> StopReached {
    StopReached {
        id: id.parse().unwrap(),
        irreversible: id == PUBLISH,
    }
}

/// How an attempt may end.
fn endings() -> Vec<Finish> {
    let ending = |outcome| finish(&"x".parse().unwrap(), outcome);
    let failure = |code| Finish {
        reason: Some(Reason::new(code, "why")),
        ..ending(Outcome::Failed)
    };
    let held = |points: &[&str]| Finish {
        stop_points: points.iter().map(|id| stop(id)).collect(),
        ..ending(Outcome::NeedsInput)
    };
    let unstarted = |finish| Finish {
        never_started: true,
        ..finish
    };
    let mut endings = vec![ending(Outcome::Completed); 10];
    endings.extend([
        ending(Outcome::NeedsInput),
        unstarted(held(&[PUBLISH])),
        unstarted(held(&[PUBLISH, VERSION])),
        held(&[PUBLISH]),
        held(&[VERSION]),
        failure(ReasonCode::Exit),
        failure(ReasonCode::Scope),
        Finish {
            interrupted: true,
            ..failure(ReasonCode::Cancelled)
        },
        unstarted(failure(ReasonCode::Git)),
        unstarted(failure(ReasonCode::MissingCommit)),
        unstarted(failure(ReasonCode::Resume)),
    ]);
    endings
}

fn reports() -> impl Strategy<Value = Finish> {
    let verdicts = select(vec![
        None,
        Some("approved"),
        Some("again"),
        Some("done"),
        Some("what"),
    ]);
    let lists = prop::option::weighted(0.9, 0..3_usize);
    (select(endings()), verdicts, lists, 0..500_i64).prop_map(
        |(mut finish, verdict, items, cents)| {
            finish.verdict = verdict.map(str::to_owned);
            finish.cost = Decimal::new(cents, 2).try_into().unwrap();
            let list = items.map(|count| {
                (
                    "a/list".parse().unwrap(),
                    Ok(vec!["item".to_owned(); count]),
                )
            });
            finish.lists.extend(list);
            finish
        },
    )
}

fn moves() -> impl Strategy<Value = Move> {
    let answer = |text: &str| Control::Answer {
        text: text.to_owned(),
    };
    let restart =
        |from: Option<&str>| Control::restart(from.map(|name| name.parse().unwrap()), None);
    let usual = vec![
        answer("again"),
        answer("go on"),
        Control::Approve,
        Control::Approve,
        Control::Resume,
    ];
    let rare = vec![
        Control::Reject,
        Control::Pause,
        Control::Stop,
        restart(None),
        restart(Some("c")),
        restart(Some("z")),
    ];
    prop_oneof![
        12 => Just(Move::Claim),
        10 => (any::<Index>(), reports()).prop_map(|(which, finish)| Move::Report(which, Box::new(finish))),
        3 => any::<Index>().prop_map(Move::Lose),
        1 => Just(Move::Strand),
        4 => select(vec![Move::FindNoDevice, Move::DeviceBack(false), Move::DeviceBack(true), Move::DeviceGone]),
        6 => select(usual).prop_map(Move::Person),
        4 => select(rare).prop_map(Move::Person),
        1 => (0..designs().len(), select(vec![None, None, Some("b"), Some("d")])).prop_map(|(to, from)| Move::Redesign(to, from)),
    ]
}

fn queued(commands: &[Command]) -> Vec<Id> {
    let attempt = |command: &Command| match command {
        Command::Queue { attempt, .. } => Some(attempt.clone()),
        _ => None,
    };
    commands.iter().filter_map(attempt).collect()
}

/// The store and the devices around one run. It keeps its own account of what the run may do.
#[derive(Default)]
struct Fleet {
    attempts: Vec<Id>,
    /// The attempt that waits for a device, and whether it may pass [`PUBLISH`].
    queued: Option<(Id, bool)>,
    /// In the order that they were claimed.
    claimed: Vec<Id>,
    unreported: Vec<Id>,
    /// The claimed attempts that may pass [`PUBLISH`], and are not known to have been held before their start.
    publishers: BTreeSet<Id>,
    /// The stop points of the latest result that counted.
    asked: Vec<StopReached>,
    publish_approvals: usize,
    /// The attempts that the run awaited, and that a stop point held before anything ran.
    held_unstarted: Vec<Id>,
    /// The attempts from before the latest `restart --from` or move.
    overridden: Vec<Id>,
    /// A completed result that arrived after the run had ended.
    kept_result: Option<Id>,
    charged: Decimal,
}

impl Fleet {
    /// Makes the move, and returns its event. The engine never hears of some moves.
    fn event(&mut self, next: Move, run: &Run) -> Option<Event> {
        match next {
            Move::Person(control) => Some(Event::Control(control)),
            Move::Redesign(to, from) => {
                let mut moved = move_from(from);
                moved.design.version = to.try_into().unwrap();
                Some(Event::Moved(moved))
            }
            Move::Claim if run.status() == Status::Running => {
                let (attempt, may_publish) = self.queued.take()?;
                if may_publish {
                    self.publishers.insert(attempt.clone());
                }
                self.claimed.push(attempt.clone());
                self.unreported.push(attempt);
                None
            }
            Move::Claim => None,
            Move::Strand => Some(Event::Stranded {
                attempt: self.queued.clone()?.0,
                why: String::new(),
            }),
            Move::FindNoDevice => Some(Event::NoDevice {
                attempt: self.queued.clone()?.0,
                why: String::new(),
            }),
            Move::DeviceBack(goes_on) => Some(Event::DeviceBack {
                attempt: self.attempts.last()?.clone(),
                goes_on,
            }),
            Move::DeviceGone => Some(Event::DeviceGone {
                attempt: self.attempts.last()?.clone(),
            }),
            _ if self.unreported.is_empty() => None,
            Move::Lose(which) => Some(Event::LeaseLost {
                attempt: which.get(&self.unreported).clone(),
            }),
            Move::Report(which, finish) => {
                let attempt = self.unreported.remove(which.index(self.unreported.len()));
                let mut later = self
                    .claimed
                    .iter()
                    .rev()
                    .take_while(|claimed| **claimed != attempt);
                let superseded = later.any(|later| !self.held_unstarted.contains(later));
                Some(Event::Finished(Finish {
                    attempt,
                    superseded,
                    ..*finish
                }))
            }
        }
    }

    fn carry_out(&mut self, commands: &[Command]) {
        for command in commands {
            match command {
                Command::Queue {
                    attempt, inputs, ..
                } => {
                    assert!(
                        !self.attempts.contains(attempt),
                        "an attempt's id was used again"
                    );
                    assert_eq!(self.queued, None, "two attempts are queued");
                    self.attempts.push(attempt.clone());
                    self.queued = Some((
                        attempt.clone(),
                        inputs.approved_stops.contains(&stop(PUBLISH).id),
                    ));
                }
                Command::Withdraw(attempt) => {
                    self.queued.take_if(|(queued, _)| queued == attempt);
                }
                _ => {}
            }
        }
    }

    /// Checks one step of the run against the account, and brings that up to date.
    fn check(&mut self, before: &Run, event: &Event, after: &Run, commands: &[Command]) {
        let mut should_count_late = None;
        match event {
            Event::Finished(finish) => should_count_late = self.reported(before, finish, after),
            Event::Control(Control::Approve) if self.asked.contains(&stop(PUBLISH)) => {
                self.publish_approvals += 1;
                self.asked.clear();
            }
            Event::Control(Control::Restart { from: Some(_), .. }) | Event::Moved(_) => {
                self.overridden.clone_from(&self.attempts);
                self.kept_result = None;
            }
            Event::Control(Control::Restart { from: None, .. }) => {
                should_count_late = self.kept_result.take()
            }
            _ => {}
        }
        let counted_late = commands.iter().find_map(|command| match command {
            Command::CountLate(attempt) => Some(attempt.clone()),
            _ => None,
        });
        assert_eq!(counted_late, should_count_late);
        self.carry_out(commands);

        assert_eq!(after.cost, self.charged);
        let may_publish =
            self.publishers.len() + usize::from(matches!(self.queued, Some((_, true))));
        assert!(
            may_publish <= self.publish_approvals,
            "an irreversible approval was used twice"
        );
        let is_restart = matches!(
            event,
            Event::Control(Control::Restart { .. }) | Event::Moved(_)
        );
        if before.status().has_ended() && !is_restart {
            assert_eq!((after.status(), commands.len()), (before.status(), 0));
        }
        if after.status() == Status::NeedsInput && before.status() == Status::Running {
            assert!(
                commands.contains(&Command::Notify),
                "the run waits and nobody is told"
            );
        }
        let has_failed = after.status() == Status::Failed && before.status() != Status::Failed;
        assert_eq!(commands.contains(&Command::NotifyFailure), has_failed);
        if before.status() == Status::NeedsInput && before.reason() != after.reason() {
            assert_eq!(
                commands.first(),
                Some(&Command::DropNotices),
                "a notice outlives its hold"
            );
        }
        if after.status() == Status::Running {
            let mut open = self
                .unreported
                .iter()
                .chain(self.queued.iter().map(|(attempt, _)| attempt));
            assert!(
                open.any(|attempt| after.awaits(attempt)),
                "the run waits for nothing"
            );
        }
    }

    /// Returns the attempt if its result is late and must count now.
    fn reported(&mut self, before: &Run, finish: &Finish, after: &Run) -> Option<Id> {
        self.charged += finish.cost.get();
        if finish.never_started {
            self.publishers.remove(&finish.attempt);
        }
        if before.awaits(&finish.attempt) {
            self.asked.clone_from(&finish.stop_points);
            if finish.never_started && finish.outcome == Outcome::NeedsInput {
                self.held_unstarted.push(finish.attempt.clone());
            }
            return None;
        }
        let is_valid = !finish.superseded && !self.overridden.contains(&finish.attempt);
        if finish.outcome != Outcome::Completed || !is_valid {
            assert_eq!(
                after,
                &Run {
                    cost: self.charged,
                    ..before.clone()
                },
                "a late result moved the run"
            );
            return None;
        }
        if before.status().has_ended() {
            self.kept_result = Some(finish.attempt.clone());
            return None;
        }
        Some(finish.attempt.clone())
    }
}

/// Applies an event as the store does. A move's version is an index into [`designs`].
fn apply(run: &mut Run, design: &mut Design, event: &Event) -> Result<Vec<Command>, Refused> {
    let Event::Moved(moved) = event else {
        return run.apply(design, event);
    };
    let new = designs().swap_remove(moved.design.version as usize);
    let commands = run.move_to(design, &new, moved)?;
    *design = new;
    Ok(commands)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn approvals_and_results_count_once_and_an_ended_run_stays_ended(first in select(designs()), moves in prop::collection::vec(moves(), 1..160)) {
        let mut design = first.clone();
        let (mut run, commands) = Run::start(&design, &start());
        let mut fleet = Fleet::default();
        fleet.carry_out(&commands);
        let mut history = Vec::new();
        for next in moves {
            let Some(event) = fleet.event(next, &run) else { continue };
            let before = run.clone();
            let Ok(commands) = apply(&mut run, &mut design, &event) else {
                prop_assert_eq!(&run, &before, "a refused event changed the run");
                continue;
            };
            fleet.check(&before, &event, &run, &commands);
            prop_assert_eq!(&design.phases[run.at.phase].name, &run.phase);
            history.push(serde_json::to_string(&event).unwrap());
            // As the store keeps it between events.
            run = serde_json::from_str(&serde_json::to_string(&run).unwrap()).unwrap();
        }
        let mut design = first;
        let (mut replayed, _) = Run::start(&design, &start());
        for event in &history {
            apply(&mut replayed, &mut design, &serde_json::from_str(event).unwrap()).unwrap();
        }
        prop_assert_eq!(replayed, run);
    }

    #[test]
    fn without_a_person_every_run_ends_or_asks(design in select(designs()), reports in prop::collection::vec(reports(), 1..6)) {
        let (mut run, mut commands) = Run::start(&design, &start());
        for report in reports.iter().cycle().take(500) {
            let Some(attempt) = queued(&commands).pop() else { break };
            commands = run.apply(&design, &Event::Finished(Finish { attempt, ..report.clone() })).unwrap();
        }
        prop_assert_ne!(run.status(), Status::Running);
    }
}
