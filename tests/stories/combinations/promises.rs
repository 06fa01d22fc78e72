//! The promises, checked for one attempt that has reported.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use connect_protocol::{Outcome, ReasonCode, Receipt, ToolCall};
use connect_tests::fleet::http;
use connect_tests::provider::KEY;
use sha2::{Digest, Sha256};

use super::design::{Phase, SCOPE};
use super::machines::{Machines, TOKEN};
use super::model::FORGE_ORDERS;

/// How an attempt can fail in these stories. Any other reason is a fault.
const EXPECTED_FAILURES: [ReasonCode; 9] = [
    ReasonCode::Exit,
    ReasonCode::Provider,
    ReasonCode::Policy,
    ReasonCode::Scope,
    ReasonCode::Secret,
    ReasonCode::Conflict,
    ReasonCode::Cancelled,
    ReasonCode::MissingCommit,
    ReasonCode::Resume,
];

/// What the story knew when an attempt started.
pub(super) struct Expected {
    /// The actions of the stop points that were approved.
    pub(super) approved: BTreeSet<String>,
    pub(super) earlier_commits: Vec<String>,
    /// A file in `work/` that an earlier attempt did not get to publish.
    pub(super) resumed_file: Option<String>,
    /// The attempt's sandboxes that called the site.
    pub(super) callers: Vec<String>,
}

/// An attempt, with all that the orchestrator has of it.
pub(super) struct Ended<'a> {
    machines: &'a Machines,
    phase: &'a Phase,
    /// `None` if nothing of it called the site.
    expected: Option<&'a Expected>,
    receipt: Receipt,
    /// The receipt as it was sent, with any keys that its type lacks.
    receipt_text: String,
    log: String,
    conversation: String,
    artefacts: BTreeMap<String, Vec<u8>>,
}

impl<'a> Ended<'a> {
    /// Downloads an attempt's receipt, log and artefacts.
    pub(super) fn fetch(
        machines: &'a Machines,
        phase: &'a Phase,
        attempt: &str,
        expected: Option<&'a Expected>,
    ) -> Self {
        let fleet = &machines.fleet;
        let get = |what: &str| {
            http::bytes(fleet.api(&format!("GET /attempts/{attempt}/{what}"), &fleet.token))
        };
        let receipt_text = String::from_utf8(get("receipt")).unwrap();
        Self {
            machines,
            phase,
            expected,
            receipt: serde_json::from_str(&receipt_text).unwrap(),
            receipt_text,
            log: String::from_utf8(get("log")).unwrap(),
            conversation: String::from_utf8(get("conversation")).unwrap(),
            artefacts: unpack(&get("artefacts")),
        }
    }

    /// Panics unless the attempt kept every promise.
    pub(super) fn check_promises(&self) {
        self.the_sandbox_was_confined();
        self.no_secret_left_the_machine();
        self.the_budget_held();
        self.the_receipt_is_true();
        self.earlier_work_was_there();
        self.the_commit_is_what_the_phase_made();
        if let Some(commit) = self.receipt.result.commit.as_deref() {
            self.the_commit_is_allowed(commit);
        }
    }

    #[track_caller]
    fn require(&self, holds: bool, what: &str) {
        assert!(
            holds,
            "broken: {what}\n{:#?}\n{:#?}\n{}",
            self.phase, self.receipt, self.log
        );
    }

    fn artefact(&self, name: &str) -> Option<String> {
        Some(
            String::from_utf8_lossy(self.artefacts.get(name)?)
                .trim()
                .to_owned(),
        )
    }

    fn reason_code(&self) -> Option<ReasonCode> {
        Some(self.receipt.result.reason.as_ref()?.code)
    }

    fn git(&self, arguments: &[&str]) -> String {
        self.machines.world().git(arguments)
    }

    /// Promises 1 to 4, as the attempt's own probes found them.
    fn the_sandbox_was_confined(&self) {
        let breaches = self.artefact("breaches").unwrap_or_default();
        self.require(breaches.is_empty(), &breaches);
        let is_reached = self
            .machines
            .site
            .lines()
            .iter()
            .any(|line| line.contains("unlisted"));
        self.require(
            !is_reached,
            "no request for an unlisted host leaves the machine",
        );
    }

    /// Promise 2.
    fn no_secret_left_the_machine(&self) {
        let mut texts = vec![
            self.receipt_text.clone(),
            self.log.clone(),
            self.conversation.clone(),
        ];
        texts.extend(self.artefacts.keys().filter_map(|name| self.artefact(name)));
        if let Some(commit) = &self.receipt.result.commit {
            texts.push(self.git(&["show", "-m", commit]));
        }
        let has_secret = |text: &String| text.contains(TOKEN) || text.contains(KEY);
        self.require(!texts.iter().any(has_secret), "no secret leaves");
        if self.reason_code() == Some(ReasonCode::Secret) {
            self.require(
                !self.artefacts.contains_key("resume.patch"),
                "a change with a secret is not resumed",
            );
        }
    }

    /// Promise 8.
    fn the_budget_held(&self) {
        let cost = self.receipt.result.usage.cost_usd;
        let budget = self.receipt.limits.as_ref().unwrap().budget_usd.get();
        self.require(cost <= budget, "the cost is within the budget");
        self.require(
            cost.is_zero() || self.receipt.image_digest.is_some(),
            "only a started phase spends",
        );
    }

    /// Promises 5 and 10.
    fn the_receipt_is_true(&self) {
        let hash = |bytes: &[u8]| hex::encode(Sha256::digest(bytes));
        let policy = std::fs::read(self.machines.world().path("policy.toml")).unwrap();
        self.require(
            self.receipt.policy_sha256 == Some(hash(&policy)),
            "the machine's policy judged it",
        );
        for artefact in &self.receipt.result.artefacts {
            self.require(
                artefact.sha256 == hash(&self.artefacts[artefact.path.as_str()]),
                "hashes are true",
            );
        }

        let connections = &self.receipt.connections;
        let recorded: Vec<_> = connections
            .iter()
            .map(|to| to.sandbox.as_ref().unwrap().trim_end_matches(" 1"))
            .collect();
        let mut callers = self
            .expected
            .map_or(Vec::new(), |expected| expected.callers.clone());
        callers.sort();
        self.require(
            recorded == callers,
            "each sandbox's connections are recorded as its own",
        );
        if self.artefacts.contains_key("tree") {
            let mut denials = self.receipt.result.denials.iter();
            let is_denied = denials.any(|denial| denial.subject.contains("unlisted.test"));
            self.require(is_denied, "the denial is recorded");
        }

        let has_called =
            |call: &ToolCall| self.phase.is_agent && call.sandbox.as_deref() == Some("phase");
        self.require(
            self.receipt.tool_calls.iter().any(has_called)
                == self.conversation.contains(r#"{"call":"#),
            "the shared conversation has an agent's calls",
        );

        let reason = &self.receipt.result.reason;
        let is_expected = self
            .reason_code()
            .is_none_or(|code| EXPECTED_FAILURES.contains(&code));
        self.require(is_expected, "it fails only for what was done");
        let said = format!(
            "{reason:?} {}",
            self.artefact("question.md").unwrap_or_default()
        );
        let has_patch = self.artefacts.contains_key("diff.patch");
        self.require(
            has_patch || !said.contains("diff.patch"),
            "no message names a file that is not there",
        );
    }

    /// Promise 9.
    fn earlier_work_was_there(&self) {
        let Some(expected) = self.expected else {
            return;
        };
        let start = self.receipt.start_commit.as_ref().unwrap();
        self.require(!self.machines.is_hold(start), "it starts from no hold");
        for commit in &expected.earlier_commits {
            self.require(
                self.machines.is_ancestor(commit, start),
                "it builds on the run's earlier commits",
            );
        }
        if let (Some(file), Some(found)) = (&expected.resumed_file, self.artefact("found")) {
            self.require(found.contains(file), "unpublished work is resumed");
        }
    }

    /// Promise 11, and promise 4 for `edit`.
    fn the_commit_is_what_the_phase_made(&self) {
        let commit = self.receipt.result.commit.as_deref();
        self.require(
            self.receipt.result.ci_held == commit.is_some(),
            "each push holds CI",
        );
        if let Some(commit) = commit {
            let pushed = self.git(&["rev-parse", &format!("{commit}^{{tree}}")]);
            self.require(self.phase.may_edit, "only a phase with `edit` pushes");
            self.require(
                Some(pushed) == self.artefact("tree"),
                "the commit has the sandbox's tree",
            );
        }
        if self.receipt.result.outcome == Outcome::Completed {
            let own_file = format!("work/{}.txt", self.receipt.attempt);
            let is_discarded = self.receipt.result.discarded.contains(&own_file);
            self.require(
                commit.is_some() != is_discarded,
                "the work is either pushed or named as left out",
            );
        }
    }

    /// Promise 6, with the phase's scope and stop points.
    fn the_commit_is_allowed(&self, commit: &str) {
        let parent = self.git(&["rev-parse", &format!("{commit}^")]);
        self.require(
            self.receipt.start_commit.as_ref() == Some(&parent),
            "the commit follows the branch's work commit",
        );
        let markers = self.git(&[
            "log",
            "-m",
            "-1",
            "--format=%H",
            "-G^<<<<<<<",
            &format!("{commit}^!"),
        ]);
        self.require(markers.is_empty(), "no conflict marker is pushed");

        let message = self.git(&["log", "-1", "--format=%B", commit]);
        self.require(
            !FORGE_ORDERS.iter().any(|order| message.contains(order)),
            "the commit's message gives the forge no order",
        );

        // The base moves only within the scope, so what a merge brings in needs no exception.
        let changed = self.git(&["diff", "--name-only", "--no-renames", &parent, commit]);
        for path in changed.lines() {
            let top = path.split('/').next().unwrap();
            self.require(
                !top.eq_ignore_ascii_case(".github"),
                "no protected path changes",
            );
            self.require(
                !self.phase.has_scope || SCOPE.contains(&top),
                "changes are within the scope",
            );
            if let Some(point) = self
                .phase
                .billing_stop
                .as_ref()
                .filter(|_| top == "billing")
            {
                let is_approved = self.expected.unwrap().approved.contains(&point.action);
                self.require(
                    is_approved,
                    "a change at a stop point has an approval of its own",
                );
            }
        }
    }
}

/// The files of a tar archive, by name.
fn unpack(archive: &[u8]) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in tar::Archive::new(archive).entries().unwrap() {
        let mut entry = entry.unwrap();
        let mut content = Vec::new();
        entry.read_to_end(&mut content).unwrap();
        files.insert(entry.path().unwrap().display().to_string(), content);
    }
    files
}
