//! Builds an attempt's report, and turns it into a failure if an upload is refused.

use connect_protocol::work::Report;
use connect_protocol::{AttemptResult, Outcome, ReasonCode, Receipt, Undelivered, Usage};

use super::error::UploadError;
use crate::attempt::report::interruption;
use crate::journal::one_line;
use crate::serve::error::DeliveryFailed;

/// The most characters that are kept of the reason that a refusal replaces.
const EARLIER_REASON_LENGTH: usize = 400;

/// Builds the report of an attempt. One that left no receipt was interrupted, at an unknown cost.
pub(super) fn report_of(receipt: Option<Receipt>) -> Report {
    let result = match &receipt {
        Some(receipt) => receipt.result.clone(),
        None => AttemptResult {
            usage: Usage {
                estimated: true,
                ..Usage::default()
            },
            ..AttemptResult::failed(interruption())
        },
    };
    let code = result.reason.as_ref().map(|reason| reason.code);
    Report {
        result,
        receipt,
        attestation: None,
        interrupted: code == Some(ReasonCode::Cancelled),
        undelivered: None,
        last_message: None,
    }
}

/// Fails the attempt for a refused upload, and leaves out of the report what the orchestrator would refuse.
pub(super) fn note_refusal(report: &mut Report, upload: Undelivered, cause: &UploadError) {
    let result = &mut report.result;
    match upload {
        // An attempt's own failure matters more than a log that is cut short.
        Undelivered::Log if result.outcome == Outcome::Failed => return,
        Undelivered::Log => {}
        Undelivered::Artefacts => result.artefacts.clear(),
        // What the run must know stays, such as the cost and the commit.
        Undelivered::Result => {
            report.receipt = None;
            report.attestation = None;
            result.verdict = None;
            result.pull_request = None;
            result.denials.clear();
            result.discarded.clear();
            result.stop_points.clear();
            result.sub_agents.clear();
            result.check = None;
            result.evidence = None;
        }
    }

    let earlier_ending = match &result.reason {
        Some(reason) => one_line(&reason.message, EARLIER_REASON_LENGTH),
        None => format!("its outcome was `{}`", result.outcome),
    };
    let failure = DeliveryFailed {
        upload,
        cause: cause.to_string(),
        earlier_ending,
    };
    result.outcome = Outcome::Failed;
    result.reason = Some(failure.into());
    report.undelivered = Some(upload);
}
