//! Holds what `connectd verify` finds, as it prints that for programs and for people.

use std::collections::BTreeSet;
use std::fmt;

use connect_protocol::check::{Evidence, on_one_line};
use serde::Serialize;

use crate::attestation::Checked;
use crate::journal::one_line;
use crate::verify::{Bundles, Range, RangeCommit, RequiredCheck, Requirements};

/// The most characters of a subject, a command or a list of files.
const TEXT_LENGTH: usize = 300;

/// What is proved of a range.
#[derive(Serialize)]
pub(super) struct Findings {
    /// Whether nothing has failed.
    pub(super) verified: bool,
    /// The oldest first.
    commits: Vec<CommitFinding>,
    checks: Vec<CheckFinding>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Ok,
    /// It is a hold.
    Skipped,
    Failed,
}

#[derive(Serialize)]
struct CommitFinding {
    commit: String,
    subject: String,
    state: State,
    problem: Option<String>,
    policy_sha256: Option<String>,
}

#[derive(Serialize)]
struct CheckFinding {
    name: String,
    commit: String,
    state: State,
    problem: Option<String>,
    passes: Vec<Checked>,
}

impl Findings {
    /// Judges each commit, and then each of the `checks` on the last one that is no hold.
    pub(super) fn of(
        range: &Range,
        bundles: &Bundles,
        requirements: &Requirements,
        checks: &[RequiredCheck],
    ) -> Self {
        let judge_commit = |commit| CommitFinding::of(commit, bundles, requirements);
        let commits: Vec<_> = range.commits.iter().rev().map(judge_commit).collect();
        let judge_check = |check| CheckFinding::of(check, range, bundles, requirements);
        let checks: Vec<_> = checks.iter().map(judge_check).collect();

        let of_checks = checks.iter().map(|check| check.state);
        let mut states = commits.iter().map(|commit| commit.state).chain(of_checks);
        Self {
            verified: states.all(|state| state != State::Failed),
            commits,
            checks,
        }
    }
}

impl CommitFinding {
    fn of(commit: &RangeCommit, bundles: &Bundles, requirements: &Requirements) -> Self {
        let listed = &commit.listed;
        let mut finding = Self {
            commit: listed.commit.id.clone(),
            subject: one_line(&listed.subject, TEXT_LENGTH),
            state: State::Skipped,
            problem: None,
            policy_sha256: None,
        };
        if commit.is_hold {
            return finding;
        }
        match requirements.made_in_sandbox(&listed.commit, bundles) {
            Ok(statement) => {
                finding.state = State::Ok;
                finding.policy_sha256 = Some(statement.predicate.policy_sha256);
            }
            Err(cause) => {
                finding.state = State::Failed;
                finding.problem = Some(cause.to_string());
            }
        }
        finding
    }
}

impl CheckFinding {
    fn of(
        required: &RequiredCheck,
        range: &Range,
        bundles: &Bundles,
        requirements: &Requirements,
    ) -> Self {
        let (state, problem, passes) = match requirements.passed(required, range, bundles) {
            Ok(passes) => (State::Ok, None, passes),
            Err(cause) => {
                let problem = one_line(&cause.to_string(), TEXT_LENGTH);
                (State::Failed, Some(problem), Vec::new())
            }
        };
        Self {
            name: required.name.to_string(),
            commit: range.last_work().id.clone(),
            state,
            problem,
            passes,
        }
    }

    /// Returns the lines that stand below the check's own: what each pass ran, and all that any has found.
    fn details(&self) -> BTreeSet<String> {
        let mut lines = BTreeSet::from_iter(self.problem.clone());
        for pass in &self.passes {
            let chooser = if pass.pinned { "policy" } else { "design" };
            let command = on_one_line(&pass.command);
            lines.insert(format!("it ran what the {chooser} says: {command}"));

            let remarks = pass.evidence.iter().flat_map(Evidence::remarks);
            for remark in remarks.filter(|remark| remark.is_warning) {
                let paths = remark.paths.join(", ");
                lines.insert(format!("warning: {} {paths}", remark.text));
            }
        }
        lines
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for each in &self.commits {
            write_entry(f, each.state, &each.commit, &each.subject, &each.problem)?;
        }
        for each in &self.checks {
            let title = format!("the check {}", each.name);
            write_entry(f, each.state, &each.commit, &title, &each.details())?;
        }
        let ending = match self.verified {
            true => "Verified.",
            false => "Not verified.",
        };
        writeln!(f, "{ending}")
    }
}

/// Writes a line for a commit or a check, and its details below.
fn write_entry<'a>(
    f: &mut fmt::Formatter<'_>,
    state: State,
    commit: &str,
    title: &str,
    details: impl IntoIterator<Item = &'a String>,
) -> fmt::Result {
    let state = match state {
        State::Ok => "ok",
        State::Skipped => "skipped",
        State::Failed => "FAILED",
    };
    writeln!(f, "{state:8} {commit:.12} {title}")?;
    for detail in details {
        writeln!(f, "{:8} {}", "", one_line(detail, TEXT_LENGTH))?;
    }
    Ok(())
}
