//! Keeps the receipt as far as it is known, for a process that may have to finish it after a crash.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use connect_policy::{BranchName, Grant, ImageRef, RunBranch};
use connect_protocol::check::CheckResult;
use connect_protocol::{AttemptResult, DevContainerUse, GitCommit, Receipt};
use jiff::Timestamp;

use super::error::Error;
use super::request::AttemptRequest;
use crate::config::PolicyFile;
use crate::journal::Journal;
use crate::repo::Oid;
use crate::store::StateError;

/// The facts of a receipt that say what the attempt ran under. Each is recorded when it is settled.
pub(super) struct ReceiptDraft<'a> {
    journal: &'a Journal,
    receipt: Mutex<Receipt>,
    has_started: AtomicBool,
}

/// Returns the receipt of an attempt in which nothing has happened.
pub(crate) fn blank(request: &AttemptRequest, journal: &Journal) -> Receipt {
    Receipt {
        connectd: env!("CARGO_PKG_VERSION").to_owned(),
        attempt: journal.id().clone(),
        run: request.run.clone(),
        phase: request.phase.name.clone(),
        repository: request.repository.clone(),
        started_at: Timestamp::now(),
        finished_at: Timestamp::now(),
        policy_sha256: None,
        reloaded_policies: Vec::new(),
        image: request.phase.image.clone(),
        image_digest: None,
        devcontainer: None,
        model: request.model().cloned(),
        limits: None,
        start_commit: None,
        git_commit: None,
        layers: Vec::new(),
        tool_calls: Vec::new(),
        connections: Vec::new(),
        omitted: 0,
        result: AttemptResult::failed(Error::Unfinished.into()),
    }
}

impl<'a> ReceiptDraft<'a> {
    /// Starts the draft, in memory.
    pub(super) fn new(request: &AttemptRequest, journal: &'a Journal) -> Self {
        Self {
            journal,
            receipt: Mutex::new(blank(request, journal)),
            has_started: AtomicBool::new(false),
        }
    }

    /// Records the policy that judges the request, whether or not it admits it.
    pub(super) fn record_policy(&self, policy: &PolicyFile) {
        self.lock().policy_sha256 = Some(policy.sha256.clone());
    }

    /// Records a dev container and the image that the phase has with it, whether or not that is admitted.
    pub(super) fn record_devcontainer(&self, used: DevContainerUse, image: &ImageRef) {
        let mut receipt = self.lock();
        receipt.devcontainer = Some(used);
        receipt.image = image.clone();
    }

    /// Records what was admitted.
    pub(super) fn record_grant(&self, grant: &Grant, branch: &RunBranch) {
        let mut receipt = self.lock();
        receipt.limits = Some(grant.limits.clone());
        receipt.result.branch = Some(branch.name().clone());
    }

    /// Records the branch that the run started from.
    pub(super) fn record_base(&self, base: &BranchName) {
        self.lock().result.base = Some(base.clone());
    }

    /// Records the commit that the attempt's own will follow.
    pub(super) fn record_start_commit(&self, commit: &Oid) {
        self.lock().start_commit = Some(commit.to_string());
    }

    /// Records the commit that the attempt is about to push or to check.
    pub(super) fn record_commit(&self, commit: GitCommit) {
        self.lock().git_commit = Some(commit);
    }

    /// Records where a check stands.
    pub(super) fn record_check(&self, check: CheckResult) {
        self.lock().result.check = Some(check);
    }

    /// Records that a check has not run after all.
    pub(super) fn forget_check(&self) {
        self.lock().result.check = None;
    }

    /// Records on disk that programs are about to run in this image.
    ///
    /// They can reach hosts, so from here on the attempt has spent its irreversible approvals.
    pub(super) fn record_image(&self, id: &str) -> Result<(), StateError> {
        self.lock().image_digest = Some(id.to_owned());
        self.save()
    }

    /// Records that the phase's own work has begun, so that a failure is no longer a refusal.
    pub(super) fn record_started(&self) {
        self.has_started.store(true, Ordering::Relaxed);
    }

    /// Returns whether the phase's own work has begun.
    pub(super) fn has_started(&self) -> bool {
        self.has_started.load(Ordering::Relaxed)
    }

    /// Writes the draft to the journal.
    pub(super) fn save(&self) -> Result<(), StateError> {
        Ok(self.journal.save_draft(&self.receipt())?)
    }

    /// Returns the receipt so far.
    pub(super) fn receipt(&self) -> Receipt {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, Receipt> {
        self.receipt
            .lock()
            .expect("no panic while the receipt is held")
    }
}
