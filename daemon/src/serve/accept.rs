//! Decides whether this machine takes an assignment, and starts its journal if so.

use std::io;
use std::sync::Arc;

use connect_policy::Refusal;
use connect_protocol::phase::UnreadablePhase;
use connect_protocol::work::Assignment;
use tokio::sync::Notify;

use super::device::Device;
use super::error::brief;
use super::pending::PendingUpload;
use super::retry::retry;
use crate::attempt::{AttemptRequest, report};
use crate::config::Policies;
use crate::journal::{Events, Journal, Observer};
use crate::store::blocking;

/// An attempt that has its journal, so that it is reported whatever becomes of this process.
pub(super) struct Accepted {
    pub(super) request: AttemptRequest,
    /// The attempt keeps its grant under these. A later reload can only close egress rules for it.
    pub(super) policies: Arc<Policies>,
    pub(super) pending: PendingUpload,
    pub(super) journal: Journal,
    pub(super) events: Events,
    /// Notified when the log has grown.
    pub(super) log_grew: Arc<Notify>,
}

/// Why this machine hands an assignment back. Another device might be able to run it.
#[derive(Debug, thiserror::Error)]
enum Declined {
    #[error(transparent)]
    Unreadable(#[from] UnreadablePhase),
    #[error(transparent)]
    Policy(#[from] Refusal),
    #[error("it has already run an attempt with this id")]
    AlreadyRun,
    #[error("it cannot start a journal: {0}")]
    Journal(io::Error),
}

/// Accepts an assignment, or tells the orchestrator why not and returns `None`.
#[tracing::instrument(skip_all, fields(run = %assignment.run, attempt = %assignment.attempt))]
pub(super) async fn accept_or_decline(
    device: &Arc<Device>,
    assignment: Assignment,
) -> Option<Accepted> {
    let attempt = assignment.attempt.clone();
    let accepting_device = device.clone();
    let why = match blocking(move || accept(&accepting_device, assignment)).await {
        Ok(accepted) => return Some(accepted),
        Err(declined) => brief(&declined),
    };
    tracing::warn!("declined: {why}");
    let decline = || device.client.decline(&attempt, why.clone());
    // If this is refused, the lease runs out instead.
    let _ = retry("cannot decline", decline).await;
    None
}

/// Checks the assignment against the policy, and writes its journal. It waits for the disk.
fn accept(device: &Device, assignment: Assignment) -> Result<Accepted, Declined> {
    let attempt = assignment.attempt.clone();
    let pending = PendingUpload {
        device: device.id.clone(),
        run: assignment.run.clone(),
        max_upload: assignment.max_upload,
    };
    let policies = device.service.policies.borrow().clone();
    let request = admit(&policies, assignment)?;
    // Or an orchestrator could replace the machine's record of an earlier attempt.
    if Journal::has_kept_receipt(device.state_dir(), &attempt) {
        return Err(Declined::AlreadyRun);
    }

    let log_grew = Arc::new(Notify::new());
    let mut journal = Journal::create(device.state_dir(), &attempt).map_err(Declined::Journal)?;
    let opened = share_if_allowed(&journal, &policies, &request)
        .and_then(|()| open_events(&mut journal, &pending, &request, log_grew.clone()));
    let events = match opened {
        Ok(events) => events,
        Err(error) => {
            // What this leaves, a later sweep finds.
            let _ = journal.remove();
            return Err(Declined::Journal(error));
        }
    };
    Ok(Accepted {
        request,
        policies,
        pending,
        journal,
        events,
        log_grew,
    })
}

/// Turns an assignment into a request, if the phase can be read and the policy allows all of it.
fn admit(policies: &Policies, assignment: Assignment) -> Result<AttemptRequest, Declined> {
    let phase = assignment.phase.decode()?;
    let policy = &policies.listing(&assignment.repository)?.policy;
    let grant = policy.admit(&phase)?;
    let branch = assignment.branch.as_ref();
    policy.git.admit_branch(branch, &assignment.run)?;

    // A cap is kept only if it lowers the budget, so that a reason can name the limit that was hit.
    let budget = grant.limits.budget_usd;
    let budget_cap = assignment.budget_cap.filter(|cap| *cap < budget);
    Ok(AttemptRequest {
        base: assignment.base,
        branch: assignment.branch,
        must_contain: assignment.must_contain,
        budget_cap,
        delivery: assignment.delivery,
        asked_by: assignment.asked_by,
        run_url: assignment.run_url,
        ..AttemptRequest::new(assignment.run, phase, assignment.repository)
    })
}

/// Has an agent's conversation shared, if the repository's policy says so. Nothing else decides that.
fn share_if_allowed(
    journal: &Journal,
    policies: &Policies,
    request: &AttemptRequest,
) -> io::Result<()> {
    let listing = policies.listing(&request.repository);
    let is_allowed = listing.is_ok_and(|file| file.policy.share_conversation);
    if is_allowed && request.phase.model.is_some() {
        journal.share_conversation()?;
    }
    Ok(())
}

/// Records in a new journal that its result is owed, and opens it for events.
fn open_events(
    journal: &mut Journal,
    pending: &PendingUpload,
    request: &AttemptRequest,
    log_grew: Arc<Notify>,
) -> io::Result<Events> {
    let blank = report::blank(request, journal);
    journal.save_claim(pending, &blank)?;
    Events::new(journal, Box::new(LogNotifier(log_grew)))
}

struct LogNotifier(Arc<Notify>);

impl Observer for LogNotifier {
    fn logged(&mut self) {
        self.0.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::serve::fixture::{Fixture, assignment};

    /// Returns the reason that the orchestrator is given.
    async fn decline(fixture: &Fixture, changes: Value) -> String {
        let accepted = accept_or_decline(&fixture.device, assignment(changes)).await;
        assert!(accepted.is_none());
        assert!(Journal::owed(fixture.device.state_dir()).is_empty());
        let body = fixture.received("decline").pop().unwrap();
        body["reason"].as_str().unwrap().to_owned()
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_phase_with_an_unknown_key_is_declined_with_the_key_and_the_fix() {
        let fixture = Fixture::start().await;
        let mut phase = json!({"name": "p", "run": "true", "tools": ["shell"], "limits": {}});
        phase["limits"]["gpus"] = json!(1);
        let reason = decline(&fixture, json!({"phase": phase})).await;
        let advice = "does not understand `limits.gpus` in the phase; upgrade it";
        assert!(reason.contains(advice), "{reason}");

        phase["limits"] = json!({});
        let known = assignment(json!({"phase": phase}));
        assert!(accept_or_decline(&fixture.device, known).await.is_some());
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn what_the_policy_refuses_is_declined_by_its_rule() {
        let fixture = Fixture::start().await;
        let phase = json!({"name": "p", "run": "true", "tools": ["shell"], "egress": ["any"]});
        for (changes, rule) in [
            (json!({"repository": "file:///other"}), "`repositories`"),
            (json!({"branch": "main"}), "`git.branch_prefix`"),
            (json!({"phase": phase}), "`egress`"),
        ] {
            let reason = decline(&fixture, changes).await;
            assert!(reason.contains(rule), "{reason}");
        }
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn an_accepted_attempt_is_owed_at_once_and_its_id_is_never_taken_again() {
        let fixture = Fixture::start().await;
        let journal = fixture.accept().await.journal;
        assert!(Journal::owed(fixture.device.state_dir()).contains(journal.id()));

        journal.finish(&journal.draft().unwrap()).unwrap();
        journal.remove().unwrap();
        assert!(decline(&fixture, json!({})).await.contains("already run"));
    }

    #[tokio::test]
    async fn only_a_cap_below_the_phases_budget_is_kept() {
        let fixture = Fixture::start().await;
        let policies = fixture.device.service.policies.borrow().clone();
        let kept = |cap: &str| {
            let request = admit(&policies, assignment(json!({"budget_cap": cap})));
            request.unwrap().budget_cap.is_some()
        };
        assert!(kept("4.99"));
        assert!(!kept("5"));
    }
}
