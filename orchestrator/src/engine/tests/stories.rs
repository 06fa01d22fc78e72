//! Takes runs through designs, one event at a time, and checks the phases that they visit.

use connect_policy::{Design, Id};
use connect_protocol::runs::{Control, Status};
use connect_protocol::{Outcome, Reason, ReasonCode, StopReached};

use super::{design, finish, start};
use crate::engine::{Command, Event, Finish, Folder, Inputs, Run};

mod devices;
mod holds;
mod moves;

/// A run under test, and the attempts that it has queued.
struct Story {
    design: Design,
    run: Run,
    /// Each queued attempt, as `PHASE` or `PHASE:ITEM`.
    path: Vec<String>,
    /// The latest attempt to be queued.
    last: Option<(Id, Inputs)>,
}

impl Story {
    fn new(phases: &[(&str, &str)]) -> Self {
        let design = design(phases);
        let (run, commands) = Run::start(&design, &start());
        let mut story = Self {
            design,
            run,
            path: Vec::new(),
            last: None,
        };
        story.note(commands);
        story
    }

    fn note(&mut self, commands: Vec<Command>) -> &mut Self {
        for command in commands {
            if let Command::Queue {
                attempt,
                phase,
                inputs,
                ..
            } = command
            {
                let item = inputs
                    .item
                    .as_ref()
                    .map(|item| format!(":{item}"))
                    .unwrap_or_default();
                self.path
                    .push(format!("{}{item}", self.design.phases[phase].name));
                self.last = Some((attempt, inputs));
            }
        }
        self
    }

    #[track_caller]
    fn event(&mut self, event: Event) -> &mut Self {
        let commands = self.run.apply(&self.design, &event).unwrap();
        self.note(commands)
    }

    fn end(&mut self, outcome: Outcome, change: impl FnOnce(&mut Finish)) -> &mut Self {
        let mut finish = finish(&self.last.as_ref().unwrap().0, outcome);
        change(&mut finish);
        self.event(Event::Finished(finish))
    }

    fn ok(&mut self) -> &mut Self {
        self.end(Outcome::Completed, |_| {})
    }

    fn fail(&mut self) -> &mut Self {
        self.end(Outcome::Failed, |_| {})
    }

    fn verdict(&mut self, word: &str) -> &mut Self {
        self.end(Outcome::Completed, |finish| {
            finish.verdict = Some(word.to_owned())
        })
    }

    fn list(&mut self, items: &[&str]) -> &mut Self {
        let list = (
            "plan/list".parse().unwrap(),
            Ok(items.iter().map(|&item| item.to_owned()).collect()),
        );
        self.end(Outcome::Completed, |finish| finish.lists.extend([list]))
    }

    #[track_caller]
    fn person(&mut self, control: Control) -> &mut Self {
        self.event(Event::Control(control))
    }

    #[track_caller]
    fn answer(&mut self, text: &str) -> &mut Self {
        self.person(Control::Answer {
            text: text.to_owned(),
        })
    }

    fn restart(&mut self, from: Option<&str>) -> &mut Self {
        self.person(Control::restart(
            from.map(|name| name.parse().unwrap()),
            None,
        ))
    }

    #[track_caller]
    fn is(&mut self, status: Status, path: &str) -> &mut Self {
        assert_eq!(
            (self.run.status(), self.path.join(" ").as_str()),
            (status, path),
            "{:?}",
            self.run.reason()
        );
        self
    }

    /// The attempt is held at an irreversible stop point before it starts.
    fn held_at(&mut self, point: &str) -> &mut Self {
        self.end(Outcome::NeedsInput, |finish| {
            finish.stop_points = vec![StopReached {
                id: point.parse().unwrap(),
                irreversible: true,
            }];
            finish.never_started = true;
        })
    }

    fn fail_unstarted(&mut self, code: ReasonCode) -> &mut Self {
        self.end(Outcome::Failed, |finish| {
            finish.reason = Some(Reason::new(code, "why"));
            finish.never_started = true;
        })
    }

    fn inputs(&self) -> &Inputs {
        &self.last.as_ref().unwrap().1
    }
}

const LOOP: [(&str, &str); 3] = [
    ("code", ""),
    ("review", "next = { again = 'code' }\nmax_visits = 2"),
    ("ship", ""),
];

#[test]
fn an_exhausted_loop_asks_before_it_spends_more() {
    let mut story = Story::new(&LOOP);
    story
        .ok()
        .verdict("again")
        .ok()
        .verdict("AGAIN")
        .is(Status::NeedsInput, "code review code review");
    assert_eq!(
        story.answer("try harder").inputs().answer.as_deref(),
        Some("try harder")
    );
    story
        .ok()
        .is(Status::NeedsInput, "code review code review code");
    story
        .person(Control::Approve)
        .verdict("again")
        .person(Control::Approve)
        .ok();
    story.is(Status::Shipped, "code review code review code review ship");
}

#[test]
fn a_jump_to_an_earlier_phase_need_not_be_a_loop() {
    let phases = [
        ("a", "next = { x = 'c' }"),
        ("b", "next = { approved = 'end' }"),
        ("c", "next = { x = 'b' }\nmax_visits = 1"),
    ];
    Story::new(&phases)
        .verdict("x")
        .verdict("x")
        .ok()
        .is(Status::Shipped, "a c b");
}

#[test]
fn an_unknown_or_missing_verdict_asks() {
    Story::new(&LOOP)
        .ok()
        .verdict("approved")
        .is(Status::Running, "code review ship");
    Story::new(&LOOP)
        .ok()
        .verdict("lgtm")
        .is(Status::NeedsInput, "code review")
        .answer("again")
        .is(Status::Running, "code review code");
    Story::new(&LOOP)
        .ok()
        .ok()
        .is(Status::NeedsInput, "code review")
        .person(Control::Approve)
        .is(Status::Running, "code review ship");
}

#[test]
fn failures_retry_skip_halt_or_go_elsewhere() {
    Story::new(&[("a", ""), ("b", "")])
        .fail()
        .is(Status::Failed, "a")
        .restart(None)
        .is(Status::Running, "a a");
    Story::new(&[("a", "on_failure = 'retry'")])
        .fail()
        .fail()
        .fail()
        .is(Status::Failed, "a a a");
    Story::new(&[("a", "on_failure = 'skip'\nretries = 1"), ("b", "")])
        .fail()
        .fail()
        .ok()
        .is(Status::Shipped, "a a b");
    let mut story = Story::new(&[
        ("a", "max_visits = 2"),
        ("b", "on_failure = { goto = 'a' }"),
    ]);
    assert_eq!(
        story
            .ok()
            .fail()
            .inputs()
            .failure
            .as_ref()
            .unwrap()
            .as_str(),
        "r-2"
    );
    assert_eq!(story.ok().inputs().failure, None);
    story.fail().is(Status::NeedsInput, "a b a b");
}

#[test]
fn leaving_the_scope_holds_whatever_on_failure_says() {
    let mut story = Story::new(&[("a", "on_failure = 'skip'\nretries = 3"), ("b", "")]);
    story.end(Outcome::Failed, |finish| {
        finish.reason = Some(Reason::new(ReasonCode::Scope, "x"))
    });
    story
        .is(Status::NeedsInput, "a")
        .answer("stay in src")
        .is(Status::Running, "a a");
}

#[test]
fn a_group_repeats_for_each_item_with_its_own_visits() {
    let gate = "for_each = 'plan/list'\non_failure = { goto = 'code' }\nmax_visits = 2\nnext = { approved = 'ship' }";
    let phases = [
        ("plan", ""),
        ("code", "for_each = 'plan/list'"),
        ("gate", gate),
        ("ship", ""),
    ];
    let mut story = Story::new(&phases);
    story
        .list(&["x", "y"])
        .ok()
        .fail()
        .ok()
        .ok()
        .ok()
        .fail()
        .ok()
        .ok()
        .ok();
    story.is(
        Status::Shipped,
        "plan code:x gate:x code:x gate:x code:y gate:y code:y gate:y ship",
    );
    Story::new(&phases)
        .list(&[])
        .is(Status::Running, "plan ship");
    Story::new(&phases)
        .ok()
        .is(Status::NeedsInput, "plan")
        .restart(Some("plan"))
        .is(Status::Running, "plan plan");
}

#[test]
fn no_restart_or_answer_gets_round_an_approval() {
    let mut story = Story::new(&[("a", "approval = 'after'"), ("b", "approval = 'before'")]);
    story
        .ok()
        .is(Status::NeedsInput, "a")
        .answer("shorter")
        .ok()
        .person(Control::Approve);
    story
        .is(Status::NeedsInput, "a a")
        .restart(None)
        .restart(Some("b"))
        .is(Status::NeedsInput, "a a");
    assert!(
        story
            .run
            .apply(
                &story.design,
                &Event::Control(Control::Answer { text: "yes".into() })
            )
            .is_err()
    );
    story.person(Control::Approve).is(Status::Running, "a a b");
    Story::new(&[("a", "approval = 'before'")])
        .person(Control::Reject)
        .is(Status::Failed, "");
}

#[test]
fn a_phase_that_asks_twice_gets_both_answers() {
    let mut story = Story::new(&[("a", ""), ("b", "")]);
    story
        .end(Outcome::NeedsInput, |_| {})
        .answer("one")
        .end(Outcome::NeedsInput, |_| {})
        .answer("two");
    assert_eq!(story.inputs().answer.as_deref(), Some("one\n\ntwo"));
    assert_eq!(story.ok().inputs().answer, None);
}

#[test]
fn lost_attempts_use_no_retries_but_are_bounded() {
    let mut story = Story::new(&[("a", "")]);
    for _ in 0..5 {
        story.end(Outcome::Failed, |finish| finish.interrupted = true);
    }
    story
        .is(Status::NeedsInput, "a a a a a")
        .restart(None)
        .ok()
        .is(Status::Shipped, "a a a a a a");
}

#[test]
fn an_approval_leaves_a_group_only_after_its_last_item() {
    let each = |keys: &str| format!("for_each = 'plan/list'\n{keys}");
    let mut story = Story::new(&[("plan", ""), ("code", &each("next = { approved = 'end' }"))]);
    story
        .list(&["x", "y"])
        .ok()
        .ok()
        .is(Status::Shipped, "plan code:x code:y");

    let code = each(
        "next = { approved = 'ship', enough = 'end' }\non_failure = { goto = 'mend' }\nmax_visits = 2",
    );
    let mend = each("next = { approved = 'code', hopeless = 'report' }");
    let phases = [
        ("plan", ""),
        ("code", code.as_str()),
        ("mend", mend.as_str()),
        ("report", ""),
        ("ship", ""),
    ];
    let mut story = Story::new(&phases);
    story
        .list(&["x", "y"])
        .ok()
        .fail()
        .ok()
        .ok()
        .is(Status::Running, "plan code:x code:y mend:y code:y ship");
    Story::new(&phases)
        .list(&["x", "y"])
        .verdict("enough")
        .is(Status::Shipped, "plan code:x");
}

#[test]
fn a_hold_names_only_the_verdicts_that_there_are() {
    for (next, advice) in [
        ("next = {}", "to run it again"),
        ("next = { a = 'end', b = 'end' }", "`a` or `b`"),
    ] {
        let why = format!("`review` gave no verdict; approve, reject, or answer {advice}");
        assert_eq!(
            Story::new(&[("review", next)]).ok().run.reason(),
            Some(why.as_str())
        );
    }
}

#[test]
fn a_spent_budget_holds_the_run_but_the_phases_own_limit_is_a_failure() {
    let spend = |shortfall: Option<&str>| {
        let mut story = Story::new(&[("review", "on_failure = 'skip'"), ("ship", "")]);
        story.end(Outcome::Failed, |finish| {
            finish.reason = Some(Reason::new(ReasonCode::Budget, "raise `limits.budget_usd`"));
            finish.shortfall = shortfall.map(str::to_owned);
        });
        story
    };
    spend(None).is(Status::Running, "review ship");
    let mut story = spend(Some("raise the run's"));
    assert_eq!(
        story.run.reason(),
        Some("`review` ran out of money after spending $0: raise the run's")
    );
    story
        .is(Status::NeedsInput, "review")
        .restart(None)
        .is(Status::Running, "review review");
}

#[test]
fn a_phase_behind_a_group_gets_each_item_of_the_present_list() {
    let folders = |story: &Story| {
        let describe = |(name, folder): (&String, &Folder)| {
            format!("{name}={}", folder.completed.as_ref().unwrap())
        };
        story
            .inputs()
            .artefacts
            .iter()
            .map(describe)
            .collect::<Vec<_>>()
            .join(" ")
    };
    let mut story = Story::new(&[
        ("plan", ""),
        ("code", "for_each = 'plan/list'"),
        ("ship", ""),
    ]);
    assert_eq!(folders(story.list(&["x", "y"]).ok()), "code=r-2 plan=r-1");
    assert_eq!(
        folders(story.ok()),
        "code=r-3 code.1=r-2 code.2=r-3 plan=r-1"
    );
    assert_eq!(
        folders(story.restart(Some("plan")).list(&["z"]).ok()),
        "code=r-6 code.1=r-6 plan=r-5"
    );
}

#[test]
fn a_failure_reaches_its_target_directly_behind_a_group() {
    let code =
        "for_each = 'plan/list'\nnext = { approved = 'end' }\non_failure = { goto = 'report' }";
    let mut story = Story::new(&[("plan", ""), ("code", code), ("report", "")]);
    story
        .list(&["x", "y"])
        .fail()
        .is(Status::Running, "plan code:x report");
}

#[test]
fn an_attempt_that_never_started_forgets_no_approval_and_no_work() {
    let mut story = Story::new(&[("a", "retries = 2\non_failure = 'skip'"), ("b", "")]);
    story.end(Outcome::Failed, |finish| finish.resumable = true);
    story
        .held_at("mail")
        .person(Control::Approve)
        .held_at("publish")
        .person(Control::Approve);
    story
        .fail_unstarted(ReasonCode::Git)
        .fail_unstarted(ReasonCode::MissingCommit)
        .restart(None);
    story
        .fail_unstarted(ReasonCode::Resume)
        .restart(None)
        .is(Status::Running, "a a a a a a a");
    assert_eq!(story.inputs().approved_stops.len(), 2);
    assert_eq!(story.inputs().resume, ["r-1".parse::<Id>().unwrap()]);

    // An approval is for its own phase.
    story
        .fail_unstarted(ReasonCode::Git)
        .is(Status::Running, "a a a a a a a b");
    assert!(story.inputs().approved_stops.is_empty());
}

#[test]
fn an_attempt_whose_fate_is_unknown_spends_an_irreversible_approval() {
    let endings: [fn(&mut Story) -> &mut Story; 4] = [
        |story| {
            story.event(Event::LeaseLost {
                attempt: "r-2".parse().unwrap(),
            })
        },
        |story| story.end(Outcome::Failed, |finish| finish.interrupted = true),
        |story| story.person(Control::Stop).restart(None),
        |story| story.restart(None),
    ];
    for ending in endings {
        let mut story = Story::new(&[("a", "")]);
        assert_eq!(
            story
                .held_at("publish")
                .person(Control::Approve)
                .inputs()
                .approved_stops
                .len(),
            1
        );
        assert!(
            ending(&mut story)
                .is(Status::Running, "a a a")
                .inputs()
                .approved_stops
                .is_empty()
        );
    }
}

#[test]
fn work_that_cannot_be_resumed_holds_the_run_whatever_on_failure_says() {
    let held = || {
        let mut story = Story::new(&[("a", "retries = 3\non_failure = 'skip'"), ("b", "")]);
        story.end(Outcome::Failed, |finish| finish.resumable = true);
        story
            .fail_unstarted(ReasonCode::Resume)
            .is(Status::NeedsInput, "a a");
        story
    };
    assert_eq!(held().restart(None).inputs().resume.len(), 1);
    assert_eq!(
        held()
            .person(Control::Approve)
            .is(Status::Running, "a a a")
            .inputs()
            .resume
            .len(),
        0
    );
    held().person(Control::Reject).is(Status::Failed, "a a");
}
