//! Gathers what the status comment of an issue or a pull request says.

use connect_policy::Trigger;
use connect_protocol::runs::{RunDetail, Status};
use connect_protocol::status::RunStatus;

use crate::app::App;
use crate::error::Result;
use crate::intake::offered_commands;
use crate::store::{Repair, Thread};

/// Returns the status of the thread's current run, if it has one.
pub(super) async fn status_of(app: &App, thread: &Thread) -> Result<Option<RunStatus>> {
    let store = &app.store;
    let Some(current) = store.current_run(thread).await? else {
        return Ok(None);
    };
    let overview = store.overview(&current.id).await?;
    let design = store.design(&overview.design).await?;
    let branch = store.branch(&current.lineage).await?;
    let run = overview.state;

    let mut commands = offered_commands(thread, &run, &design, &branch);
    if app.config.rules_for(&thread.repository).is_empty() {
        // Nobody is allowed to give any.
        commands.clear();
    }
    let mut remarks = Vec::new();
    remarks.extend(store.repair_of(&run.id).await?.map(|it| purpose_of(&it)));
    remarks.extend(branch.no_repair);
    remarks.extend(left_over(&store.run(&run.id).await?));

    Ok(Some(RunStatus {
        run_url: app.run_url(&run.id),
        status: run.status(),
        is_queued: run.status() == Status::Running && !current.is_at_work,
        reason: run.reason().map(str::to_owned),
        cost_usd: store.cost_of_branch(&current.lineage).await?,
        budget_usd: run.budget,
        branch: run.branch().cloned(),
        pull_request: branch.pull_request,
        ci: branch.ci,
        run: run.id,
        phase: run.phase,
        remarks,
        commands,
    }))
}

fn purpose_of(repair: &Repair) -> String {
    let fault = match repair.cause {
        Trigger::Conflict => "a conflict with the base",
        _ => "a failed check",
    };
    format!("This run was started to repair {fault}.")
}

/// Says that the run has ended before an agent had finished with a message, if it has.
fn left_over(detail: &RunDetail) -> Option<String> {
    let has_open_message = detail.messages.iter().any(|message| !message.done);
    let remark = "The run ended before an agent had finished with every message to it.";
    (detail.run.status.has_ended() && has_open_message).then(|| remark.to_owned())
}
