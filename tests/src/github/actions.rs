//! Starts and ends the jobs of the repository's one workflow.

use serde_json::json;

use super::shapes;
use super::state::{Ending, Job, State, now};
use super::webhooks::announce;

/// The name of the workflow's job, and so of its check run.
pub const CHECK: &str = shapes::JOB_NAME;

/// What keeps a workflow from running, anywhere in a commit's message.
const SKIP_MARKERS: [&str; 7] = [
    "[skip ci]",
    "[ci skip]",
    "[no ci]",
    "[skip actions]",
    "[actions skip]",
    "skip-checks:true",
    "skip-checks: true",
];

/// Starts the job for a push to `main`, unless any commit that was pushed has a skip marker.
pub(super) fn run_for_push(state: &mut State, before: &str, after: &str) {
    let pushed = state.git.commits_between(before, after);
    if !pushed.iter().any(|commit| skips(&commit.message)) {
        start(state, after);
    }
}

/// Starts the job for a pull request, unless its head has a skip marker or it has conflicts.
pub(super) fn run_for_pull_request(state: &mut State, number: u64) {
    let pull = state.pull(number);
    let head = state.git.commit(&pull.head).unwrap();
    let can_merge = state.git.merged_tree(&pull.base, &pull.head).is_some();
    if can_merge && !skips(&head.message) {
        start(state, &head.id);
    }
}

/// Ends a job on `commit` that has not ended yet. Returns whether there was one.
pub(super) fn finish(state: &mut State, commit: &str, has_passed: bool, log: &str) -> bool {
    let waits = |job: &Job| job.commit == commit && job.ending.is_none();
    let Some(index) = state.jobs.iter().position(waits) else {
        return false;
    };
    // GitHub puts the time before each line.
    let stamp = now().strftime("%FT%T.0000000Z");
    let lines = log.lines().map(|line| format!("{stamp} {line}\n"));
    state.jobs[index].ending = Some(Ending {
        at: now(),
        has_passed,
        log: lines.collect(),
    });
    announce_job(state, index, "completed");
    true
}

fn skips(message: &str) -> bool {
    SKIP_MARKERS.iter().any(|marker| message.contains(marker))
}

fn start(state: &mut State, commit: &str) {
    let id = state.new_id();
    state.jobs.push(Job {
        id,
        commit: commit.to_owned(),
        started_at: now(),
        ending: None,
    });
    announce_job(state, state.jobs.len() - 1, "created");
}

fn announce_job(state: &mut State, index: usize, action: &str) {
    let check_run = shapes::check_run(state, &state.jobs[index]);
    let fields = json!({"action": action, "check_run": check_run});
    announce(state, "check_run", "github-actions[bot]", fields);
}
