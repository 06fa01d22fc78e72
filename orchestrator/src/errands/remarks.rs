//! Words what a status comment says beyond the run's state: what else is going on, and what to do.

use connect_policy::{Finding, Trigger};
use connect_protocol::ReasonCode;
use connect_protocol::runs::{RunDetail, Status};

use crate::checks::{Ending, LatestCheck};
use crate::engine::Run;
use crate::store::{Repair, ThreadRun};
use crate::text::short_commit;

/// Says what a repair is for.
pub(super) fn purpose_of(repair: &Repair) -> String {
    let fault = match repair.cause {
        Trigger::Conflict => "a conflict with the base",
        _ => "a failed check",
    };
    format!("This run was started to repair {fault}.")
}

/// Says what is amiss with a check, if anything. The description may be older, or not exist yet.
pub(super) fn trouble_with(latest: &LatestCheck<'_>) -> Option<String> {
    let phase = &latest.attempt.phase;
    let commit = short_commit(&latest.check.commit);
    if latest.is_outdated {
        return Some(format!(
            "The check `{phase}` has not run since `{commit}`, which is not the last commit."
        ));
    }
    let opening = format!(
        "The check `{phase}` {} on `{commit}`",
        latest.ending.words()
    );
    if latest.ending != Ending::Passed {
        return Some(format!("{opening}."));
    }
    let findings = latest.evidence?.findings();
    let findings: Vec<&str> = findings.into_iter().map(Finding::as_str).collect();
    let list = findings.join("`, `");
    (!findings.is_empty()).then(|| format!("{opening}, and found `{list}`."))
}

/// Names the thread's other runs that have not ended, if there are any.
pub(super) fn other_live_runs(run: &Run, all: &[ThreadRun]) -> Option<String> {
    let others = all
        .iter()
        .filter(|it| it.id != run.id && !it.status.has_ended());
    let describe = |other: &ThreadRun| match other.status {
        Status::NeedsInput => format!("`{}` waits for a person too", other.id),
        Status::Paused => format!("`{}` is paused", other.id),
        _ => format!("`{}` is under way", other.id),
    };
    let others: Vec<String> = others.map(describe).collect();
    let list = others.join(", and ");
    (!others.is_empty()).then(|| format!("This is not the only run here: {list}."))
}

/// Says how the run goes on, where its reason and the commands leave that unclear.
pub(super) fn way_on(run: &Run, detail: &RunDetail) -> Option<String> {
    let id = &run.id;
    if run.status() == Status::Paused {
        return Some(format!(
            "An admin lets it go on with `connect-orchestrator run resume {id}`."
        ));
    }
    if lacks_budget(detail) {
        return Some(format!(
            "An admin gives it more with `connect-orchestrator run restart {id} --budget USD`."
        ));
    }
    let after_rebase =
        "If the branch was only rebased, nothing is lost, and approving goes on from it as it is.";
    let is_commit_missing = last_reason(detail) == Some(ReasonCode::MissingCommit);
    (run.lacks_earlier_work() && is_commit_missing).then(|| after_rebase.to_owned())
}

/// Whether the run waits because its own budget is too small, so that trying again cannot help.
pub(super) fn lacks_budget(detail: &RunDetail) -> bool {
    let run = &detail.run;
    let Some(budget) = run.budget_usd else {
        return false;
    };
    let left = budget.get() - run.cost_usd;
    let last_cap = detail.attempts.last().and_then(|last| last.budget_cap);
    let had_all_that_is_left = last_cap.is_some_and(|cap| cap.get() >= left);
    let ran_out = last_reason(detail) == Some(ReasonCode::Budget) && had_all_that_is_left;
    run.status == Status::NeedsInput && (ran_out || left.is_sign_negative() || left.is_zero())
}

/// Says that the run has ended before an agent had finished with a message, if it has.
pub(super) fn left_over(detail: &RunDetail) -> Option<String> {
    let has_open_message = detail.messages.iter().any(|message| !message.done);
    let remark = "The run ended before an agent had finished with every message to it. \
                  Ask again for what is still wanted.";
    (detail.run.status.has_ended() && has_open_message).then(|| remark.to_owned())
}

fn last_reason(detail: &RunDetail) -> Option<ReasonCode> {
    let result = detail.attempts.last()?.result.as_ref()?;
    result.reason.as_ref().map(|reason| reason.code)
}
