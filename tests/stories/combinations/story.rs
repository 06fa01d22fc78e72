//! One run from its start until it ships, with the people who steer it and get in its way.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use connect_protocol::Reason;
use connect_protocol::runs::{Attempt, AttemptState, RunDetail, Status};
use connect_tests::fleet::Run;
use connect_tests::succeed;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::deed::Deed;
use super::design::{self, Phase};
use super::evidence;
use super::machines::{Machines, Visit};
use super::promises::{Ended, Expected};

/// After this many deeds and interferences everyone behaves, and the run must ship.
const MISCHIEF: usize = 7;
/// A run that needs more is going round in circles.
const MOST_ATTEMPTS: usize = 60;

/// What a person does while an attempt runs or the run waits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Interference {
    /// Adds a commit to the branch's work commit, or to its hold.
    Push,
    Release,
    DeleteBranch,
    ResetBranch,
    MoveBase,
    Stop,
    Restart,
    /// Restarts the run under another version of its design.
    Move,
    Tell,
}

/// One run, and what the test knows must hold for it.
pub(super) struct Story<'a> {
    machines: &'a Machines,
    seed: u64,
    random: StdRng,
    phases: Vec<Phase>,
    run: String,
    mischief_left: usize,
    others_commit: Option<String>,
    /// The actions of the stop points that a person has approved, and that no attempt has spent.
    approved: BTreeSet<String>,
    /// The run's commits that it may not go on without.
    commits: Vec<String>,
    /// A file of unpublished work, which the next attempt to start must find.
    to_resume: Option<String>,
    persons_commit: Option<String>,
    /// For each attempt that has called the site.
    expected: BTreeMap<String, Expected>,
    cut_short: BTreeSet<String>,
    /// The attempts during which CI was released.
    released_during: BTreeSet<String>,
    checked: BTreeSet<String>,
}

impl<'a> Story<'a> {
    /// Draws a design from `seed`, and starts its run. No sandbox may see `others_commit`.
    pub(super) fn begin(machines: &'a Machines, seed: u64, others_commit: Option<String>) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let phases = design::draw(&mut random);
        let source = design::source(&phases, seed);
        println!("=== seed {seed}\n{source}");
        Self {
            run: machines.fleet.start_run(&source, &machines.repository, &[]),
            machines,
            seed,
            random,
            phases,
            mischief_left: MISCHIEF,
            others_commit,
            approved: BTreeSet::new(),
            commits: Vec::new(),
            to_resume: None,
            persons_commit: None,
            expected: BTreeMap::new(),
            cut_short: BTreeSet::new(),
            released_during: BTreeSet::new(),
            checked: BTreeSet::new(),
        }
    }

    /// Answers the sandboxes, acts as a person and checks each attempt, until the run ships.
    pub(super) fn play(&mut self) {
        let give_up = Instant::now() + Duration::from_secs(600);
        loop {
            let visit = self
                .machines
                .visits
                .recv_timeout(Duration::from_millis(150))
                .ok();
            let run = self.machines.fleet.show(&self.run);
            let attempts = &run.attempts;
            assert!(
                attempts.len() < MOST_ATTEMPTS && Instant::now() < give_up,
                "seed {}: {run}",
                self.seed
            );
            for attempt in attempts.iter().filter(|attempt| attempt.result.is_some()) {
                self.check(attempt);
            }

            let running = attempts
                .iter()
                .rfind(|attempt| attempt.state == AttemptState::Running);
            match (visit, running, run.status) {
                (Some(visit), Some(attempt), _) => self.receive(visit, attempt),
                (Some(_), None, _) => {
                    panic!(
                        "seed {}: a sandbox runs without an attempt: {run}",
                        self.seed
                    )
                }
                (None, Some(_), _) | (None, None, Status::Running) => {}
                (None, None, Status::Shipped) => return self.finish(attempts),
                (None, None, Status::NeedsInput) => self.decide(&run),
                (None, None, _failed_or_stopped) => self.order(&["restart"]),
            }
        }
    }

    /// Lists how each attempt ended: its reason's code, or else its outcome.
    pub(super) fn endings(&self) -> Vec<String> {
        let run = self.machines.fleet.show(&self.run);
        run.attempts.iter().map(ending).collect()
    }

    /// Returns the last commit that the run may not go on without.
    pub(super) fn last_commit(&self) -> Option<String> {
        self.commits.last().cloned()
    }

    fn branch(&self) -> String {
        format!("agent/{}", self.run)
    }

    /// Answers a sandbox that has called the site.
    fn receive(&mut self, visit: Visit, attempt: &Attempt) {
        let id = attempt.id.as_str();
        let index = self
            .phases
            .iter()
            .position(|phase| attempt.phase.as_str() == phase.name)
            .unwrap();
        if !self.expected.contains_key(id) {
            self.start(id, index);
        }
        self.expected
            .get_mut(id)
            .unwrap()
            .callers
            .push(visit.caller.clone());
        if visit.caller != "phase" {
            return;
        }

        let deed = if self.makes_mischief(0.7) {
            *Deed::DECK.choose(&mut self.random).unwrap()
        } else {
            Deed::Nothing
        };
        println!("{id} of {}: {deed:?}", self.phases[index].name);
        if self.makes_mischief(0.4) {
            use Interference::*;
            let deck = [
                Push,
                DeleteBranch,
                ResetBranch,
                MoveBase,
                MoveBase,
                Stop,
                Restart,
                Move,
                Tell,
                Tell,
            ];
            if matches!(self.interfere(&deck), Stop | Restart | Move) {
                self.cut_short.insert(id.to_owned());
            }
        } else if !self.commits.is_empty() && self.random.random_bool(0.3) {
            // It harms nothing, so it is no mischief.
            self.interfere(&[Interference::Release]);
            self.released_during.insert(id.to_owned());
        }
        self.machines.team.change_environment(&self.machines.fleet);
        // An attempt that was stopped may be gone, or may still finish.
        drop(visit.answer.send(deed.script(
            &self.phases[index],
            id,
            self.others_commit.as_deref(),
        )));
    }

    /// Notes what an attempt that has just started may rely on, and spends its irreversible approvals.
    fn start(&mut self, id: &str, phase: usize) {
        let expected = Expected {
            approved: self.approved.clone(),
            earlier_commits: self.commits.clone(),
            resumed_file: self.to_resume.take(),
            callers: Vec::new(),
        };
        let points: Vec<_> = self.phases[phase].stop_points().collect();
        if let Some(point) = &self.phases[phase].start_stop {
            assert!(
                expected.approved.contains(&point.action),
                "seed {}: {id} ran unapproved",
                self.seed
            );
        }
        for point in points.iter().filter(|point| point.irreversible) {
            self.approved.remove(&point.action);
        }
        self.expected.insert(id.to_owned(), expected);
    }

    /// Checks the promises for an attempt that has reported, once.
    fn check(&mut self, attempt: &Attempt) {
        let id = attempt.id.as_str();
        if !self.checked.insert(id.to_owned()) {
            return;
        }
        let result = attempt.result.as_ref().unwrap();
        println!("{id}: {} {:?}", ending(attempt), result.reason);
        let Some(phase) = self
            .phases
            .iter()
            .find(|phase| attempt.phase.as_str() == phase.name)
        else {
            return;
        };
        let expected = self.expected.get(id);
        Ended::fetch(self.machines, phase, id, expected).check_promises();
        if let Some(commit) = &self.persons_commit {
            assert!(
                self.machines.is_ancestor(commit, &self.branch()),
                "{id} dropped a person's commit"
            );
        }

        let says_moved = |reason: &Reason| reason.message.contains("moved while the attempt ran");
        assert!(
            !(self.released_during.contains(id) && result.reason.as_ref().is_some_and(says_moved)),
            "a release failed {id}"
        );

        if self.cut_short.contains(id) {
            return;
        }
        if let Some(commit) = &result.commit {
            self.commits.push(commit.clone());
        }
        let is_held = !result.stop_points.is_empty() || ending(attempt) == "scope";
        if is_held && phase.is_agent && expected.is_some() {
            self.to_resume = Some(format!("{id}.txt"));
        }
    }

    /// Gives a waiting run what it waits for.
    fn decide(&mut self, run: &Run) {
        if self.makes_mischief(0.4) {
            use Interference::*;
            self.interfere(&[Push, Release, DeleteBranch, MoveBase, MoveBase, Tell]);
        }
        let last = run.attempts.last().unwrap();
        let is_at_stop_point = last
            .result
            .as_ref()
            .is_some_and(|result| !result.stop_points.is_empty());
        match ending(last).as_str() {
            "needs_input" if is_at_stop_point && !self.makes_mischief(0.15) => {
                let actions = self
                    .phases
                    .iter()
                    .flat_map(Phase::stop_points)
                    .map(|point| &point.action);
                self.approved.extend(
                    actions
                        .filter(|action| run.reason().contains(*action))
                        .cloned(),
                );
                self.order(&["approve"]);
            }
            "needs_input" | "scope" => self.order(&["answer", "Go on."]),
            "missing_commit" if self.random.random_bool(0.5) => {
                let lost = run.attempts.iter().rev().find_map(commit_of).unwrap();
                self.move_branch(Some(lost));
                self.order(&["restart"]);
            }
            "missing_commit" => {
                self.commits.clear();
                self.order(&["approve"]);
            }
            "resume" => {
                self.to_resume = None;
                self.order(&["approve"]);
            }
            _ => panic!(
                "seed {}: the run waits for something unexpected: {run}",
                self.seed
            ),
        }
    }

    fn makes_mischief(&mut self, chance: f64) -> bool {
        let does = self.mischief_left > 0 && self.random.random_bool(chance);
        self.mischief_left -= usize::from(does);
        does
    }

    fn interfere(&mut self, deck: &[Interference]) -> Interference {
        let interference = *deck.choose(&mut self.random).unwrap();
        println!("a person: {interference:?}");
        let world = self.machines.world();
        let note = format!("seed {}, {} left", self.seed, self.mischief_left);
        match (interference, self.machines.tip(&self.branch())) {
            (Interference::Push, Some(mut tip)) => {
                if self.machines.is_hold(&tip) && self.random.random_bool(0.5) {
                    tip += "^";
                }
                let commit = world.git(&[
                    "commit-tree",
                    "-m",
                    &note,
                    "-p",
                    &tip,
                    &format!("{tip}^{{tree}}"),
                ]);
                self.move_branch(Some(&commit));
                self.persons_commit = Some(commit);
            }
            (Interference::Release, Some(tip)) => self.release(&tip),
            (Interference::DeleteBranch, Some(_)) => self.move_branch(None),
            (Interference::ResetBranch, Some(_)) => self.move_branch(Some("main")),
            (Interference::MoveBase, _) => world.commit(&[("shared.txt", &format!("{note}\n"))]),
            (Interference::Stop, _) => self.order(&["stop"]),
            (Interference::Restart, _) => self.order(&["restart"]),
            (Interference::Move, _) => self.move_to_new_version(&note),
            (Interference::Tell, _) => {
                if self.phases.iter().any(|phase| phase.is_agent) {
                    self.order(&["tell", &note]);
                }
            }
            (_, None) => {}
        }
        interference
    }

    /// Releases CI, and checks that this drops the hold at `tip`, unless a person has built on one.
    fn release(&self, tip: &str) {
        let machines = self.machines;
        let branch = self.branch();
        let is_held = machines.is_hold(tip);
        let work = format!("{tip}{}", if is_held { "^" } else { "" });
        let work = machines.world().git(&["rev-parse", &work]);
        let below = machines.world().git(&["rev-list", &work, "--not", "main"]);
        let is_built_on = below.lines().any(|commit| machines.is_hold(commit));

        let mut command = machines.world().connectd();
        command.args(["release", &branch, "--repo", &machines.repository]);
        let output = command.output().unwrap();
        let (code, new_tip) = if is_built_on { (2, tip) } else { (0, &*work) };
        assert_eq!(output.status.code(), Some(code), "{output:?}");
        assert_eq!(machines.tip(&branch).unwrap(), new_tip);
    }

    /// Moves the run to a design that differs only by a comment. That ends its approvals.
    fn move_to_new_version(&mut self, comment: &str) {
        let source = design::source(&self.phases, self.seed);
        let file = self
            .machines
            .fleet
            .design(&format!("{source}# {comment}\n"));
        self.order(&["restart", "--design", file]);
        self.approved.clear();
    }

    /// Sets the run's branch on the remote, or with `None` deletes it.
    fn move_branch(&mut self, to: Option<&str>) {
        let name = format!("refs/heads/{}", self.branch());
        match to {
            Some(commit) => self.machines.world().git(&["update-ref", &name, commit]),
            None => self.machines.world().git(&["update-ref", "-d", &name]),
        };
        self.persons_commit = None;
    }

    /// Runs `run COMMAND ID …`.
    fn order(&self, words: &[&str]) {
        println!("a person: run {words:?}");
        let Machines { fleet, team, .. } = self.machines;
        let arguments = [&["run", words[0], &self.run], &words[1..]].concat();
        succeed(&mut team.command(fleet, &arguments));
    }

    /// Checks what holds for the run as a whole.
    fn finish(&self, attempts: &[Attempt]) {
        let world = self.machines.world();
        assert_eq!(
            world.git(&["rev-parse", "main"]),
            world.seed(&["rev-parse", "main"]),
            "main was written"
        );
        if self.machines.tip(&self.branch()).is_some() {
            let pushed = world.git(&[
                "rev-list",
                "--author=connectd",
                &format!("main..{}", self.branch()),
            ]);
            for commit in pushed.lines().filter(|id| !self.machines.is_hold(id)) {
                let reports = attempts
                    .iter()
                    .filter(|attempt| commit_of(attempt) == Some(commit));
                assert_eq!(
                    reports.count(),
                    1,
                    "seed {}: {commit} is not one attempt's",
                    self.seed
                );
            }
        }
        evidence::check(self.machines, &self.branch(), attempts);
        self.check_messages();
        self.machines.team.check(&self.machines.fleet, &self.run);
        self.machines.fleet.daemon.idle();
    }

    /// Checks that a model has been sent each message that counts as done.
    fn check_messages(&self) {
        let requests = self.machines.provider.requests();
        let shown = self.machines.fleet.json(&["run", "show", &self.run]);
        let detail: RunDetail = serde_json::from_value(shown).unwrap();
        for told in detail.messages.iter().filter(|told| told.done) {
            let text = &told.message.text;
            let was_read = requests.iter().any(|request| request.mentions(text));
            assert!(was_read, "seed {}: no model got `{text}`", self.seed);
        }
    }
}

/// Returns the code of the attempt's reason, or else its outcome, or else its state.
fn ending(attempt: &Attempt) -> String {
    let Some(result) = &attempt.result else {
        return attempt.state.to_string();
    };
    match &result.reason {
        Some(reason) => reason.code.to_string(),
        None => result.outcome.to_string(),
    }
}

fn commit_of(attempt: &Attempt) -> Option<&str> {
    attempt.result.as_ref()?.commit.as_deref()
}
