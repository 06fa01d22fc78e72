//! Turns a device's report into the event that the engine hears, and stores both.

use connect_policy::{Design, Finding, Id, PhaseName};
use connect_protocol::check::Evidence;
use connect_protocol::work::Report;
use connect_protocol::{AttemptResult, Outcome, Reason, ReasonCode};

use super::check::{check_evidence, check_result, checked_cost};
use super::lists::read_lists;
use super::resume::leaves_work_to_resume;
use crate::app::App;
use crate::engine::Finish;
use crate::error::Result;
use crate::store::{AuthenticatedDevice, DeviceAttempt};
use crate::text::{one_line, shortened};

// The most characters of each text that the engine keeps.
const QUESTION_LENGTH: usize = 4000;
const REASON_LENGTH: usize = 1000;
const VERDICT_LENGTH: usize = 100;

const MAX_STOP_POINTS: usize = 200;

/// Checks a device's report, and ends the attempt with it.
pub(crate) async fn accept(
    app: &App,
    attempt: &DeviceAttempt,
    device: &AuthenticatedDevice,
    report: &Report,
) -> Result<()> {
    let result = &report.result;
    let design_version = app.store.design_of_attempt(attempt).await?;
    let design = app.store.design(&design_version).await?;
    check_result(app, attempt, &design, result).await?;
    check_evidence(report)?;
    let cost = checked_cost(result)?;

    let reason = result.reason.as_ref().map(shortened_reason);
    let verdict = verdict_to_follow(&design, &attempt.phase, result);
    let stop_points = result.stop_points.iter().take(MAX_STOP_POINTS);
    let shortfall = match &reason {
        Some(reason) if result.daily_budget_spent => {
            Some(format!("{}; then restart the run", reason.message))
        }
        _ => attempt.shortfall.clone(),
    };
    let finish = Finish {
        attempt: attempt.id.clone(),
        outcome: result.outcome,
        reason,
        interrupted: report.interrupted,
        may_have_pushed: result.unconfirmed_commit.is_some(),
        undelivered: report.undelivered().is_some(),
        never_started: never_started(report),
        // The store finds that out, once it holds the run's lock.
        superseded: false,
        verdict: verdict.map(|verdict| one_line(verdict, VERDICT_LENGTH)),
        question: read_question(app, &attempt.id, result).await?,
        stop_points: stop_points.cloned().collect(),
        resumable: leaves_work_to_resume(result),
        cost,
        shortfall,
        base: result.base.clone(),
        branch: result.branch.clone(),
        pull_request: result.pull_request.clone(),
        lists: read_lists(app, attempt, &design).await?,
    };
    app.store.report(attempt, device, report, finish).await
}

/// Returns the verdict that the run goes by. Of a check's findings, only those that `next` lists count.
fn verdict_to_follow<'a>(
    design: &Design,
    phase: &PhaseName,
    result: &'a AttemptResult,
) -> Option<&'a str> {
    let phase = design.phase(phase);
    let Some(check) = phase.filter(|phase| !phase.check.is_off()) else {
        return result.verdict.as_deref();
    };
    let findings = result.evidence.as_ref().map(Evidence::findings)?;
    check.first_listed(&findings).map(Finding::as_str)
}

fn shortened_reason(reason: &Reason) -> Reason {
    Reason::new(reason.code, one_line(&reason.message, REASON_LENGTH))
}

/// Reads `question.md`, if the attempt asks something or will once its push is confirmed.
async fn read_question(app: &App, attempt: &Id, result: &AttemptResult) -> Result<Option<String>> {
    if result.outcome != Outcome::NeedsInput && result.unconfirmed_commit.is_none() {
        return Ok(None);
    }
    // A character takes up to four bytes.
    let max_bytes = 4 * QUESTION_LENGTH;
    let blobs = &app.blobs;
    let Some(bytes) = blobs
        .read_artefact(attempt, "question.md", max_bytes)
        .await?
    else {
        return Ok(None);
    };
    let question = String::from_utf8_lossy(&bytes);
    Ok(Some(shortened(&question, QUESTION_LENGTH)))
}

/// Whether the report proves that nothing of the phase ran, not even its set-up or a check.
fn never_started(report: &Report) -> bool {
    let Some(receipt) = &report.receipt else {
        return false;
    };
    // The receipt of an interrupted attempt may lack its last moments.
    if report.interrupted {
        return false;
    }
    let had_a_sandbox = receipt.image_digest.is_some()
        || !receipt.layers.is_empty()
        || !receipt.tool_calls.is_empty()
        || !receipt.connections.is_empty();

    let result = &report.result;
    let code = result.reason.as_ref().map(|reason| reason.code);
    let can_end_so_without_running = match result.outcome {
        Outcome::Completed => false,
        Outcome::NeedsInput => !result.stop_points.is_empty(),
        Outcome::Failed => code != Some(ReasonCode::Exit),
    };
    can_end_so_without_running && !had_a_sandbox
}
