//! Builds the assignment that answers a device's claim.

use connect_policy::Trigger;
use connect_protocol::phase::EncodedPhase;
use connect_protocol::work::Assignment;

use super::description::describe_pull_request;
use crate::app::App;
use crate::error::{Error, Result};
use crate::store::DeviceAttempt;

/// Builds the assignment for an attempt that a device has claimed.
pub(crate) async fn build(app: &App, attempt: DeviceAttempt) -> Result<Assignment> {
    let (run, (_, reviewers), design_version, must_contain, asked_by) = tokio::try_join!(
        app.store.summary(&attempt.run),
        app.store.design_of(&attempt.run),
        app.store.design_of_attempt(&attempt),
        app.store.required_commit(&attempt.lineage),
        app.store.asked_by(&attempt.run),
    )?;
    let design = app.store.design(&design_version).await?;
    let Some(phase) = design.phase(&attempt.phase) else {
        return Err(Error::no_such("phase", &attempt.phase));
    };

    let mut phase = phase.clone();
    if phase.triggers().contains(&Trigger::Conflict) {
        let repair = app.store.repair_of(&run.id).await?;
        phase.merge_base |= repair.is_some_and(|repair| repair.cause == Trigger::Conflict);
    }
    let mut delivery = None;
    if phase.deliver.is_some() {
        phase.reviewers.extend(reviewers);
        delivery = Some(describe_pull_request(app, &run, &design, &attempt.lineage).await?);
    }
    let run_url = (!phase.check.is_off()).then(|| app.run_url(&run.id));
    Ok(Assignment {
        attempt: attempt.id,
        run: run.id,
        phase: EncodedPhase::encode(phase),
        repository: run.repository,
        base: run.base,
        branch: run.branch,
        must_contain,
        budget_cap: attempt.cap,
        max_upload: app.config().max_upload,
        delivery,
        asked_by,
        run_url,
    })
}
