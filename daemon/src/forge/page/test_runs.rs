//! Writes the part of a pull request that says what has tested it, and what checks found.

use connect_protocol::check::{CheckResult, Remark};
use connect_protocol::forge::STATUS_PREFIX;
use connect_protocol::work::TestRun;

use super::markdown::SHORTENED;
use super::run::code;

const MAX_RUNS: usize = 15;
/// The most files that one sentence names.
const MAX_PATHS: usize = 10;
/// Once the list has this many bytes, it names no more files. GitHub takes 65,536 characters in all.
const BYTES_WITH_PATHS: usize = 4000;
/// Once it has this many, it ends.
const MOST_BYTES: usize = 8000;

/// Lists the runs. Failures come first and findings next, so that none of those is left out.
pub(super) fn list(runs: &[TestRun]) -> String {
    if runs.is_empty() {
        return String::new();
    }
    let mut runs: Vec<&TestRun> = runs.iter().collect();
    runs.sort_by_key(|run| (run.passed, !has_findings(run)));

    // A check names its own commit, which stays true if a follow-up pushes and then does not deliver.
    let mut text = match runs.iter().any(|run| run.check.is_some()) {
        true => "connectd ran these:\n".to_owned(),
        false => "connectd ran these on the agent's last commit:\n".to_owned(),
    };
    for (index, run) in runs.into_iter().enumerate() {
        if index == MAX_RUNS || text.len() > MOST_BYTES {
            text += &format!("\n- {SHORTENED}");
            break;
        }
        text += &format!("\n- {}", headline(run));
        if run.is_outdated {
            text += "\n  - **That is not the last commit, which has not been checked.**";
        }
        for remark in run.evidence.iter().flat_map(|it| it.remarks()) {
            let has_room = text.len() < BYTES_WITH_PATHS;
            text += &format!("\n  - {}", sentence(&remark, has_room));
        }
        if let Some(problem) = run.check.as_ref().and_then(|it| it.status_problem.as_ref()) {
            text += &format!("\n  - **Its status was not posted:** {}", code(problem));
        }
    }
    text
}

fn has_findings(run: &TestRun) -> bool {
    let evidence = run.evidence.as_ref();
    evidence.is_some_and(|evidence| !evidence.findings().is_empty())
}

fn headline(run: &TestRun) -> String {
    let name = match &run.command {
        Some(command) => code(command),
        None => format!("The phase {}", code(&run.phase)),
    };
    let ending = if run.passed { "passed" } else { "**failed**" };
    match &run.check {
        Some(check) => format!("{name} {ending} {}.", as_check(&run.phase, check)),
        None => format!("{name} {ending}."),
    }
}

fn as_check(phase: &str, check: &CheckResult) -> String {
    let commit = code(&format!("{:.10}", check.commit));
    let status = code(&format!("{STATUS_PREFIX}{phase}"));
    let pinned = if check.pinned {
        ", which the policy pins"
    } else {
        ""
    };
    format!("on {commit}, as the check {status}{pinned}")
}

fn sentence(remark: &Remark<'_>, has_room: bool) -> String {
    let mut sentence = match remark.is_warning {
        true => format!("**{}**", remark.text),
        false => remark.text.to_owned(),
    };
    let most = if has_room { MAX_PATHS } else { 0 };
    let named = remark.paths.iter().take(most);
    let mut paths: Vec<String> = named.map(|path| code(path)).collect();
    if remark.paths.len() > most {
        paths.push("more on the run's page".to_owned());
    }
    if !paths.is_empty() {
        sentence += &format!(" {}.", paths.join(", "));
    }
    sentence
}
