//! Builds the assignment that answers a device's claim.

use connect_policy::{Id, PhaseName, Usd};
use connect_protocol::phase::EncodedPhase;
use connect_protocol::runs::RunSummary;
use connect_protocol::work::{Assignment, Delivery};
use rust_decimal::Decimal;

use crate::app::App;
use crate::error::{Error, Result};
use crate::store::DeviceAttempt;
use crate::text::shortened;

/// The most characters of one attempt's summary in a pull request.
const SUMMARY_LENGTH: usize = 4000;
/// A pull request has the summaries of this many commits, the latest ones.
const MAX_SUMMARIES: usize = 10;

/// Builds the assignment for an attempt that a device has claimed.
pub(crate) async fn build(app: &App, attempt: DeviceAttempt) -> Result<Assignment> {
    let (run, (_, reviewers), design_version, must_contain) = tokio::try_join!(
        app.store.summary(&attempt.run),
        app.store.design_of(&attempt.run),
        app.store.design_of_attempt(&attempt),
        app.store.required_commit(&attempt.lineage),
    )?;
    let design = app.store.design(&design_version).await?;
    let Some(phase) = design.phases.iter().find(|each| each.name == attempt.phase) else {
        return Err(Error::no_such("phase", &attempt.phase));
    };

    let mut phase = phase.clone();
    let mut delivery = None;
    if phase.deliver.is_some() {
        phase.reviewers.extend(reviewers);
        delivery = Some(describe_pull_request(app, &run, &attempt.lineage).await?);
    }
    Ok(Assignment {
        attempt: attempt.id,
        run: run.id,
        phase: EncodedPhase::encode(phase),
        repository: run.repository,
        base: run.base,
        branch: run.branch,
        must_contain,
        budget_cap: attempt.cap,
        max_upload: app.config.max_upload,
        delivery,
        asked_by: Vec::new(),
    })
}

/// Describes the whole branch, because a follow-up rewrites the pull request of the run before it.
async fn describe_pull_request(app: &App, run: &RunSummary, lineage: &Id) -> Result<Delivery> {
    let attempts = app.store.lineage(lineage).await?;
    let mut cost_usd = Decimal::ZERO;
    let mut committers = Vec::new();
    for attempt in &attempts {
        let Some(result) = &attempt.result else {
            continue;
        };
        if let Ok(cost) = Usd::try_from(result.usage.cost_usd) {
            cost_usd += cost.get();
        }
        if result.commit.is_some() {
            committers.push(attempt);
        }
    }

    let left_out = committers.len().saturating_sub(MAX_SUMMARIES);
    let mut summaries = Vec::new();
    for attempt in &committers[left_out..] {
        summaries.push(summary_of(app, &attempt.id, &attempt.phase).await?);
    }
    Ok(Delivery {
        title: run.title.clone(),
        summary: summaries.join("\n\n"),
        cost_usd: cost_usd.normalize(),
        issue: run.issue,
        run_url: app.run_url(&run.id),
        pull_request: None,
    })
}

/// Returns the start of an attempt's `summary.md`, under its phase's name.
async fn summary_of(app: &App, attempt: &Id, phase: &PhaseName) -> Result<String> {
    // A character takes up to four bytes.
    let max_bytes = 4 * SUMMARY_LENGTH;
    let blobs = &app.blobs;
    let bytes = blobs
        .read_artefact(attempt, "summary.md", max_bytes)
        .await?;
    let bytes = bytes.unwrap_or_default();
    let summary = shortened(&String::from_utf8_lossy(&bytes), SUMMARY_LENGTH);
    Ok(format!("{phase}:\n{summary}"))
}
