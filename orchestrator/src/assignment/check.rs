//! Refuses a result that cannot be true. A device may be hostile.

use std::collections::BTreeSet;

use connect_policy::{Design, Id, Usd};
use connect_protocol::AttemptResult;
use connect_protocol::work::Report;

use crate::app::App;
use crate::error::{Error, Result};
use crate::store::DeviceAttempt;

const MAX_URL_BYTES: usize = 2048;
const MAX_EVIDENCE_BYTES: usize = 2 << 20;

/// Checks a result's artefacts, branch, commits, check and pull request.
pub(super) async fn check_result(
    app: &App,
    attempt: &DeviceAttempt,
    design: &Design,
    result: &AttemptResult,
) -> Result<()> {
    check_artefacts(app, &attempt.id, result).await?;

    // Or one device could steer the run's later phases onto the branch of another run.
    if let Some(branch) = &result.branch
        && !branch.as_str().ends_with(attempt.lineage.as_str())
    {
        return Err(invalid("names a branch that is not this run's"));
    }

    let checked = result.check.iter().map(|check| &check.commit);
    let pushed = result.commit.iter().chain(&result.unconfirmed_commit);
    if !pushed.chain(checked).all(|commit| is_commit_hash(commit)) {
        return Err(invalid("names a commit that is no hash"));
    }

    let phase = design.phase(&attempt.phase);
    let is_check = phase.is_some_and(|phase| !phase.check.is_off());
    if (result.check.is_some() || result.evidence.is_some()) && !is_check {
        return Err(invalid("tells of a check, though its phase is none"));
    }

    if let Some(url) = &result.pull_request {
        if !is_web_address(url) {
            return Err(invalid("names a pull request that is no web address"));
        }
        let opens_one = phase.is_some_and(|phase| phase.deliver.is_some());
        if !opens_one {
            return Err(invalid("names a pull request, though its phase opens none"));
        }
    }
    Ok(())
}

/// Checks the size of a report's attestation and of its check, which are passed on whole.
pub(super) fn check_evidence(report: &Report) -> Result<()> {
    let result = &report.result;
    let all = (&report.attestation, &result.check, &result.evidence);
    if serde_json::to_vec(&all)?.len() > MAX_EVIDENCE_BYTES {
        return Err(invalid("has more than 2 MiB of evidence"));
    }
    Ok(())
}

/// Returns the result's cost, if that is a possible amount.
pub(super) fn checked_cost(result: &AttemptResult) -> Result<Usd> {
    Usd::try_from(result.usage.cost_usd).map_err(|_| invalid("has an impossible cost"))
}

/// Requires the result to list exactly the uploaded files, with their sizes and hashes.
async fn check_artefacts(app: &App, attempt: &Id, result: &AttemptResult) -> Result<()> {
    let manifest = app.blobs.manifest(attempt).await?;
    let uploaded: BTreeSet<_> = manifest
        .iter()
        .map(|file| (file.path.as_str(), file.bytes, &file.sha256))
        .collect();
    let listed: BTreeSet<_> = result
        .artefacts
        .iter()
        .map(|file| (file.path.as_str(), file.bytes, &file.sha256))
        .collect();
    if listed != uploaded {
        return Err(invalid("lists other artefacts than were uploaded"));
    }
    Ok(())
}

/// Whether `text` is a SHA-1 or SHA-256 hash in hexadecimal.
pub(crate) fn is_commit_hash(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_web_address(text: &str) -> bool {
    let has_scheme = text.starts_with("https://") || text.starts_with("http://");
    let is_plain = text.bytes().all(|byte| byte.is_ascii_graphic());
    has_scheme && is_plain && text.len() <= MAX_URL_BYTES
}

fn invalid(why: &str) -> Error {
    Error::Invalid(format!("the result {why}"))
}
