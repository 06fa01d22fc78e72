//! Works out which `/connect` commands work on a thread now.

use connect_policy::{Design, Trigger};
use connect_protocol::runs::{Control, Status};
use connect_protocol::status::{Ci, OfferedCommand};

use crate::engine::Run;
use crate::store::{Branch, Thread};

/// Lists the commands that the run and its branch would take, in the order in which to show them.
pub(crate) fn offered_commands(
    thread: &Thread,
    run: &Run,
    design: &Design,
    branch: &Branch,
) -> Vec<OfferedCommand> {
    if why_finished(thread, branch).is_some() {
        return Vec::new();
    }
    let is_live = !run.status().has_ended();
    let any_answer = Control::Answer { text: "?".into() };
    let takes_answer = run.accepts(design, any_answer);
    let takes_approval = run.accepts(design, Control::Approve);
    let is_decision = takes_answer || takes_approval;
    let is_retry_of_use = !is_decision || run.lacks_earlier_work() || run.is_in_doubt();
    let has_money = run.budget.is_none_or(|budget| run.cost < budget.get());
    let may_release = branch.ci.as_ref().is_some_and(Ci::can_be_released);
    let takes_message = takes_message(run, design);
    let takes_follow_up =
        design.entry_for(Trigger::ReviewComment).is_some() && run.branch().is_some();

    let offers = [
        (OfferedCommand::Answer, takes_answer),
        (OfferedCommand::Approve, takes_approval),
        (OfferedCommand::Reject, run.accepts(design, Control::Reject)),
        (
            OfferedCommand::Retry,
            takes_retry(run) && is_retry_of_use && has_money,
        ),
        (OfferedCommand::Ci, may_release),
        (
            OfferedCommand::Tell,
            takes_message && run.status() == Status::Running,
        ),
        (OfferedCommand::FollowUp, takes_follow_up && !is_live),
        (OfferedCommand::Stop, is_live),
    ];
    let offered = offers.into_iter().filter(|(_, works)| *works);
    offered.map(|(command, _)| command).collect()
}

/// Says why the thread takes no more commands, if that is so.
pub(super) fn why_finished(thread: &Thread, branch: &Branch) -> Option<&'static str> {
    let pull_request = branch.pull_request.map(|known| known.number);
    let is_issue = pull_request != Some(thread.number);
    if is_issue && branch.is_issue_closed {
        return Some("the issue has been closed");
    }
    branch.why_finished()
}

/// Whether the run has come to a halt from which a restart takes it on.
pub(super) fn takes_retry(run: &Run) -> bool {
    matches!(
        run.status(),
        Status::Failed | Status::Stopped | Status::NeedsInput
    )
}

/// Whether the run is live, and has an agent to read a message.
pub(super) fn takes_message(run: &Run, design: &Design) -> bool {
    let has_agent = design.phases.iter().any(|phase| phase.model.is_some());
    has_agent && !run.status().has_ended()
}
