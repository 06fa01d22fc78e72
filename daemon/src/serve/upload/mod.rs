//! Delivers a finished attempt from its journal to the orchestrator.
//!
//! A journal stays on disk until its result is acknowledged. If the orchestrator refuses a part for good,
//! the attempt is reported as failed, and the journal's files are set aside for the operator.

mod conversation;
mod error;
mod log;
mod report;
mod request;
mod transfer;

use std::time::Duration;

use connect_client::{Client, Upload};
use connect_policy::{Id, Size};
use connect_protocol::work::{Lease, Report};
use connect_protocol::{Artefact, Receipt, Undelivered};
use tracing::Instrument;

use self::conversation::send_rest_of_conversation;
pub(super) use self::conversation::stream_conversation;
use self::error::UploadError;
pub(super) use self::log::send_log;
use self::log::send_rest_of_log;
use self::report::{note_refusal, report_of};
use super::device::Device;
use super::error::brief;
use super::metrics::GaugeGuard;
use super::pending::PendingUpload;
use crate::attestation;
use crate::journal::Journal;
use crate::store::blocking;

/// How often a delivery that drags on asks whether its run still waits for it.
const ASK_IF_WANTED_EVERY: Duration = Duration::from_secs(5);

/// Delivers an attempt's log, artefacts and result, and then removes its journal.
///
/// It returns early if the run stops waiting for them, so that the attempt's slot is free. The delivery
/// then goes on in the background, because the cost and the receipt are still owed.
pub(super) async fn deliver(
    device: &Device,
    journal: Journal,
    pending: &PendingUpload,
    receipt: Option<Receipt>,
) {
    let attempt = journal.id().clone();
    let client = device.client.clone();
    let max_upload = pending.max_upload;
    let undelivered = GaugeGuard::new(&device.service.metrics.undelivered);
    let delivery = async move {
        let sent = send_all(&client, &journal, max_upload, receipt).await;
        let span = tracing::Span::current();
        blocking(move || span.in_scope(|| close_journal(journal, sent))).await;
        drop(undelivered);
    };
    tokio::select! {
        _ = tokio::spawn(delivery.in_current_span()) => {}
        () = until_unwanted(&device.client, &attempt) => {
            tracing::info!("the run does not wait for this attempt; its delivery goes on in the background");
        }
    }
}

/// Keeps what the orchestrator will not take, for the operator to find.
pub(super) fn set_aside(journal: Journal, why: &str) {
    match journal.set_aside() {
        Ok(kept) => {
            let kept = kept.display();
            tracing::warn!("not delivered in full, and kept in {kept}: {why}");
        }
        Err(error) => tracing::error!("not delivered ({why}), and cannot be moved: {error}"),
    }
}

/// Returns once the attempt's run has been stopped, or has gone on without it.
async fn until_unwanted(client: &Client, attempt: &Id) {
    loop {
        tokio::time::sleep(ASK_IF_WANTED_EVERY).await;
        if let Ok(Lease::Cancelled | Lease::Lost) = client.renew(attempt, false).await {
            return;
        }
    }
}

fn close_journal(journal: Journal, sent: Result<(), UploadError>) {
    if let Err(error) = sent {
        set_aside(journal, &brief(&error));
    } else if let Err(error) = journal.remove() {
        tracing::warn!("cannot remove the journal: {error}");
    }
}

/// Sends the log, the artefacts and the shared conversation, and then the result. An error means that the orchestrator does not
/// have all of it.
async fn send_all(
    client: &Client,
    journal: &Journal,
    max_upload: Size,
    receipt: Option<Receipt>,
) -> Result<(), UploadError> {
    let attempt = journal.id();
    let mut report = report_of(receipt);
    tokio::task::block_in_place(|| {
        report.last_message = journal.last_message();
        if let Some(receipt) = &report.receipt {
            report.attestation = attestation::kept_or_new(journal.state_dir(), receipt);
        }
    });

    let log = journal.log();
    let (log_sent, artefacts_sent, ()) = tokio::join!(
        send_rest_of_log(client, attempt, &log),
        send_artefacts(client, journal, max_upload, &report.result.artefacts),
        send_rest_of_conversation(client, journal),
    );
    if let Err(error) = &artefacts_sent {
        note_refusal(&mut report, Undelivered::Artefacts, error);
    } else if let Err(error) = &log_sent {
        note_refusal(&mut report, Undelivered::Log, error);
    }

    if let Err(error) = send_report(client, attempt, &report).await {
        // Without any result the lease would run out, and the run would repeat the phase with no word why.
        note_refusal(&mut report, Undelivered::Result, &error);
        send_report(client, attempt, &report).await?;
        return Err(error);
    }
    artefacts_sent?;
    log_sent
}

async fn send_artefacts(
    client: &Client,
    journal: &Journal,
    max_upload: Size,
    artefacts: &[Artefact],
) -> Result<(), UploadError> {
    // Checked here, so that gigabytes are not sent only to be refused.
    let total_bytes: u64 = artefacts.iter().map(|artefact| artefact.bytes).sum();
    if total_bytes > max_upload.0 {
        return Err(UploadError::ArtefactsTooLarge(max_upload));
    }

    let folder = journal.artefacts();
    let mut files = Vec::new();
    for artefact in artefacts {
        let name = artefact.path.as_str();
        files.push((name.to_owned(), folder.join(name)));
    }
    let upload = blocking(move || Upload::of_artefacts(files)).await;
    let upload = upload.map_err(UploadError::Unreadable)?;
    transfer::send(client, journal.id(), "cannot upload artefacts", upload).await
}

async fn send_report(client: &Client, attempt: &Id, report: &Report) -> Result<(), UploadError> {
    let upload = Upload::of_report(report);
    transfer::send(client, attempt, "cannot report a result", upload).await
}

#[cfg(test)]
mod tests {
    use connect_protocol::{Outcome, Reason, ReasonCode};
    use rust_decimal::Decimal;

    use super::*;
    use crate::journal::Event;
    use crate::serve::fixture::Fixture;

    /// Delivers an attempt that pushed a commit and left one artefact, and returns the report that arrived.
    async fn deliver_one(
        fixture: &Fixture,
        failure: Option<Reason>,
        artefact_bytes: usize,
    ) -> Report {
        let accepted = fixture.accept().await;
        let journal = accepted.journal;
        accepted.events.note("a line");
        fs_err::write(journal.artefacts().join("a.md"), vec![0; artefact_bytes]).unwrap();

        let mut receipt = journal.draft().unwrap();
        let result = &mut receipt.result;
        if failure.is_none() {
            result.outcome = Outcome::Completed;
        }
        result.reason = failure;
        result.commit = Some("c".repeat(40));
        result.usage.cost_usd = Decimal::TWO;
        result.artefacts.push(Artefact {
            path: "a.md".parse().unwrap(),
            bytes: artefact_bytes as u64,
            sha256: String::new(),
        });
        deliver(&fixture.device, journal, &accepted.pending, Some(receipt)).await;

        assert!(Journal::owed(fixture.device.state_dir()).is_empty());
        let [report] = fixture.received("result").try_into().unwrap();
        serde_json::from_value(report).unwrap()
    }

    fn is_set_aside(fixture: &Fixture) -> bool {
        let state_dir = fixture.device.state_dir();
        state_dir.join("results/a/artefacts/a.md").exists()
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_delivered_attempt_leaves_no_files() {
        let fixture = Fixture::start().await;
        let report = deliver_one(&fixture, None, 1024).await;
        assert_eq!(report.result.outcome, Outcome::Completed);
        assert_eq!(report.undelivered, None);
        assert_eq!(fixture.received("artefacts").len(), 1);
        assert!(!is_set_aside(&fixture));
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_refused_upload_fails_the_attempt_and_keeps_its_cost_commit_and_files() {
        for (call, upload) in [
            ("artefacts", Undelivered::Artefacts),
            ("log", Undelivered::Log),
            ("result", Undelivered::Result),
        ] {
            let fixture = Fixture::start().await;
            fixture.refuse_once(call);
            let mut report = deliver_one(&fixture, None, 1).await;

            assert_eq!(report.undelivered.take(), Some(upload));
            // An earlier orchestrator goes by the message.
            assert_eq!(report.undelivered(), Some(upload));
            assert_eq!(report.receipt.is_none(), call == "result");
            let result = report.result;
            assert_eq!(result.outcome, Outcome::Failed);
            let ending = "not this one (before that, its outcome was `completed`)";
            assert!(result.reason.unwrap().message.ends_with(ending));
            assert_eq!(result.artefacts.is_empty(), call == "artefacts");
            assert_eq!(result.usage.cost_usd, Decimal::TWO);
            assert!(result.commit.is_some());
            assert!(is_set_aside(&fixture));
        }
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_refused_log_does_not_hide_why_an_attempt_failed() {
        let fixture = Fixture::start().await;
        fixture.refuse_once("log");
        let failure = Reason::new(ReasonCode::Exit, "it exited with 1");
        let report = deliver_one(&fixture, Some(failure.clone()), 1).await;
        assert_eq!(report.undelivered(), None);
        assert_eq!(report.result.reason, Some(failure));
        assert!(is_set_aside(&fixture));
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn an_orchestrator_that_takes_no_conversation_gets_the_result_all_the_same() {
        let fixture = Fixture::start().await;
        fixture.refuse_once("conversation");
        let accepted = fixture.accept().await;
        let journal = accepted.journal;
        journal.share_conversation().unwrap();
        fs_err::write(journal.shared_conversation().unwrap(), "{}\n").unwrap();
        accepted.events.emit(Event::Told(3));
        let receipt = journal.draft();
        deliver(&fixture.device, journal, &accepted.pending, receipt).await;

        let [report] = fixture.received("result").try_into().unwrap();
        assert!(report["undelivered"].is_null());
        assert_eq!(report["last_message"], 3);
        assert!(fixture.received("conversation").is_empty());
        assert!(!fixture.device.state_dir().join("results").exists());
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn artefacts_over_the_orchestrators_limit_are_not_sent() {
        let fixture = Fixture::start().await;
        let report = deliver_one(&fixture, None, 1025).await;
        assert_eq!(report.undelivered, Some(Undelivered::Artefacts));
        assert!(fixture.received("artefacts").is_empty());
    }
}
