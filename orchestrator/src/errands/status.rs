//! Gathers what the status comment of an issue or a pull request says.

use connect_protocol::runs::Status;
use connect_protocol::status::{OfferedCommand, RunStatus};

use super::remarks::{lacks_budget, left_over, other_live_runs, purpose_of, trouble_with, way_on};
use crate::app::App;
use crate::checks;
use crate::error::Result;
use crate::intake::offered_commands;
use crate::store::{Thread, ThreadRun};

/// Returns the status of the thread's current run, if it has one.
pub(super) async fn status_of(app: &App, thread: &Thread) -> Result<Option<RunStatus>> {
    let store = &app.store;
    let runs = store.runs_of(thread).await?;
    let Some(current) = ThreadRun::current(&runs) else {
        return Ok(None);
    };
    let overview = store.overview(&current.id).await?;
    let design = store.design(&overview.design).await?;
    let branch = store.branch(&current.lineage).await?;
    let run = overview.state;

    let mut commands = offered_commands(thread, &run, &design, &branch);
    if app.config().rules_for(&thread.repository).is_empty() {
        // Nobody is allowed to give any.
        commands.clear();
    }
    let detail = store.run(&run.id).await?;
    if lacks_budget(&detail) {
        commands.retain(|command| *command != OfferedCommand::Retry);
    }
    let mut remarks = Vec::from_iter(way_on(&run, &detail));
    remarks.extend(store.repair_of(&run.id).await?.map(|it| purpose_of(&it)));
    remarks.extend(branch.no_repair);
    remarks.extend(left_over(&detail));
    remarks.extend(other_live_runs(&run, &runs));
    let has_checks = design.phases.iter().any(|phase| !phase.check.is_off());
    // While the run goes on, it may yet mend what is amiss.
    if has_checks && run.status() != Status::Running {
        let attempts = store.lineage(&current.lineage).await?;
        let checks = checks::latest(&attempts, branch.ci.as_ref());
        remarks.extend(checks.iter().filter_map(trouble_with));
    }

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
