use connect_policy::{Design, Id};
use connect_protocol::runs::{Control, Status};
use connect_protocol::{Outcome, Reason, ReasonCode};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use rust_decimal::Decimal;

use super::{design, finish, start};
use crate::engine::{Command, Event, Finish, Run};

fn designs() -> Vec<Design> {
    let gate = "for_each = 'a/list'\non_failure = { goto = 'b' }\nmax_visits = 2\nnext = { again = 'a' }";
    vec![
        design(&[("a", "on_failure = 'retry'"), ("b", "on_failure = 'skip'"), ("c", "")]),
        design(&[
            ("a", "approval = 'after'"),
            ("b", "approval = 'before'\nmax_visits = 2"),
            ("review", "next = { again = 'b', done = 'end' }"),
            ("c", ""),
        ]),
        design(&[("a", ""), ("b", "for_each = 'a/list'\nretries = 1"), ("c", gate), ("d", "")]),
    ]
}

#[derive(Debug, Clone)]
enum Move {
    /// Of any attempt that has not reported, lost and withdrawn ones too.
    Report(Index, Box<Finish>),
    Lose(Index),
    Strand(Index),
    Person(Control),
}

fn reports() -> impl Strategy<Value = Finish> {
    let outcomes = select(vec![
        Outcome::Completed,
        Outcome::Completed,
        Outcome::Completed,
        Outcome::NeedsInput,
        Outcome::Failed,
    ]);
    let verdicts = select(vec![None, Some("approved"), Some("again"), Some("done"), Some("what")]);
    let lists = prop::option::weighted(0.9, 0..3_usize);
    let codes = select(vec![ReasonCode::Exit, ReasonCode::Exit, ReasonCode::Scope]);
    (outcomes, verdicts, lists, codes, 0..500_i64, prop::bool::weighted(0.1)).prop_map(
        |(outcome, verdict, items, code, cents, interrupted)| {
            let mut finish = finish(&"x".parse().unwrap(), outcome);
            finish.reason = finish.reason.map(|_| Reason::new(code, "why"));
            finish.verdict = verdict.map(str::to_owned);
            finish.cost = Decimal::new(cents, 2).try_into().unwrap();
            finish
                .lists
                .extend(items.map(|count| ("a/list".parse().unwrap(), Ok(vec!["item".to_owned(); count]))));
            Finish { interrupted, ..finish }
        },
    )
}

fn moves() -> impl Strategy<Value = Move> {
    let answer = |text: &str| Control::Answer { text: text.to_owned() };
    let restart = |from: Option<&str>| Control::Restart {
        from: from.map(|name| name.parse().unwrap()),
        budget_usd: None,
    };
    let usual = vec![answer("again"), answer("go on"), Control::Approve, Control::Approve, Control::Resume];
    let rare = vec![
        Control::Reject,
        Control::Pause,
        Control::Stop,
        restart(None),
        restart(Some("c")),
        restart(Some("z")),
    ];
    prop_oneof![
        10 => (any::<Index>(), reports()).prop_map(|(which, finish)| Move::Report(which, Box::new(finish))),
        1 => any::<Index>().prop_map(Move::Lose),
        1 => any::<Index>().prop_map(Move::Strand),
        5 => select(usual).prop_map(Move::Person),
        2 => select(rare).prop_map(Move::Person),
    ]
}

fn queued(commands: &[Command]) -> Vec<Id> {
    let attempt = |command: &Command| match command {
        Command::Queue { attempt, .. } => Some(attempt.clone()),
        _ => None,
    };
    commands.iter().filter_map(attempt).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn history_grows_cost_adds_up_and_an_ended_run_stays_ended(design in select(designs()), moves in prop::collection::vec(moves(), 1..80)) {
        let (mut run, commands) = Run::start(&design, &start());
        let mut attempts = queued(&commands);
        let (mut unreported, mut history, mut charged) = (attempts.clone(), Vec::new(), Decimal::ZERO);
        for next in moves {
            let event = match next {
                Move::Person(control) => Event::Control(control),
                _ if unreported.is_empty() => continue,
                Move::Report(which, finish) => Event::Finished(Finish { attempt: unreported.remove(which.index(unreported.len())), ..*finish }),
                Move::Lose(which) => Event::LeaseLost { attempt: which.get(&unreported).clone() },
                Move::Strand(which) => Event::Stranded { attempt: which.get(&unreported).clone(), why: String::new() },
            };
            let before = run.clone();
            let Ok(commands) = run.apply(&design, &event) else {
                prop_assert_eq!(&run, &before, "a refused event changed the run");
                continue;
            };
            let new = queued(&commands);
            prop_assert!(new.len() <= 1 && new.iter().all(|id| !attempts.contains(id)), "an attempt's id was used again");
            if let Event::Finished(finish) = &event {
                charged += finish.cost.get();
                if !before.awaits(&finish.attempt) {
                    prop_assert_eq!(&run, &Run { cost: charged, ..before.clone() }, "a late result moved the run");
                }
            }
            prop_assert_eq!(run.cost, charged);
            if before.status().has_ended() && !matches!(event, Event::Control(Control::Restart { .. })) {
                prop_assert_eq!((run.status(), commands.len()), (before.status(), 0));
            }
            if run.status() == Status::NeedsInput && before.status() == Status::Running {
                prop_assert!(commands.contains(&Command::Notify), "the run waits and nobody is told");
            }
            attempts.extend(new.clone());
            unreported.extend(new);
            if run.status() == Status::Running {
                prop_assert!(unreported.iter().any(|id| run.awaits(id)), "the run waits for nothing");
            }
            history.push(serde_json::to_string(&event).unwrap());
            // As the store keeps it between events.
            run = serde_json::from_str(&serde_json::to_string(&run).unwrap()).unwrap();
        }
        let (mut replayed, _) = Run::start(&design, &start());
        for event in &history {
            replayed.apply(&design, &serde_json::from_str(event).unwrap()).unwrap();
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
