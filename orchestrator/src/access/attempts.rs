//! Reads the logs, artefacts, conversations, receipts and attestations of the attempts that a caller can see.

use connect_client::archive::Source;
use connect_policy::Id;
use connect_protocol::Receipt;
use connect_protocol::bundle::Bundle;
use connect_protocol::runs::{Page, Paging};

use super::handle::Access;
use super::runs::VisibleRun;
use crate::app::App;
use crate::assignment::is_commit_hash;
use crate::blobs::Chunks;
use crate::error::{Error, Result};
use crate::store::ConversationState;

/// An attempt of a run that the caller can see.
pub(crate) struct VisibleAttempt {
    id: Id,
    run: VisibleRun,
    is_open: bool,
}

impl Access {
    /// Finds an attempt.
    pub(crate) async fn attempt(&self, id: &Id) -> Result<VisibleAttempt> {
        let missing = Error::no_such("attempt", id);
        let Some(place) = self.app.store.place_of(id).await? else {
            return Err(missing);
        };
        if !self.reach().covers(place.ownership.team.as_ref()) {
            return Err(self.hide(format!("attempt:{id}"), missing).await);
        }
        Ok(VisibleAttempt {
            id: id.clone(),
            is_open: place.is_open(),
            run: VisibleRun {
                access: self.clone(),
                id: place.run,
                ownership: place.ownership,
            },
        })
    }

    /// Lists the attestations of a commit, from the runs that the caller can see.
    pub(crate) async fn attestations(&self, commit: &str, paging: &Paging) -> Result<Page<Bundle>> {
        if !is_commit_hash(commit) {
            return Err(Error::Invalid("name the commit by its full id".to_owned()));
        }
        let store = &self.app.store;
        store.attestations(commit, self.reach(), paging).await
    }
}

impl VisibleAttempt {
    /// Returns the attempt's id.
    pub(crate) fn id(&self) -> &Id {
        &self.id
    }

    /// Returns its run.
    pub(crate) fn run(&self) -> &VisibleRun {
        &self.run
    }

    /// Whether its log and its conversation could still grow when it was found.
    pub(crate) fn is_open(&self) -> bool {
        self.is_open
    }

    /// Returns the length of its log.
    pub(crate) async fn log_length(&self) -> Result<u64> {
        self.app().blobs.log_length(&self.id).await
    }

    /// Reads up to `limit` bytes of its log.
    pub(crate) async fn read_log(&self, offset: u64, limit: usize) -> Result<Vec<u8>> {
        self.app().blobs.read_log(&self.id, offset, limit).await
    }

    /// Returns where its conversation is, and how long.
    pub(crate) async fn conversation_state(&self) -> Result<ConversationState> {
        self.app().store.conversation_state(&self.id).await
    }

    /// Reads up to `limit` bytes of its shared conversation.
    pub(crate) async fn read_conversation(&self, offset: u64, limit: usize) -> Result<Vec<u8>> {
        self.app()
            .blobs
            .read_conversation(&self.id, offset, limit)
            .await
    }

    /// Reads the first `limit` bytes of an artefact, if it left one of that name.
    pub(crate) async fn read_artefact(&self, path: &str, limit: usize) -> Result<Option<Vec<u8>>> {
        self.app().blobs.read_artefact(&self.id, path, limit).await
    }

    /// Returns an artefact's size and content, if it left one of that name.
    pub(crate) async fn stream_artefact(&self, path: &str) -> Result<Option<(u64, Chunks)>> {
        self.app().blobs.stream_artefact(&self.id, path).await
    }

    /// Returns all its artefacts, for an archive.
    pub(crate) async fn artefacts(&self) -> Result<Vec<(String, Source)>> {
        self.app().blobs.sources(&self.id, "").await
    }

    /// Returns its receipt.
    pub(crate) async fn receipt(&self) -> Result<Receipt> {
        self.app().store.receipt(&self.id).await
    }

    /// Returns its attestation, if it has one.
    pub(crate) async fn find_attestation(&self) -> Result<Option<Bundle>> {
        self.app().store.attestation(&self.id).await
    }

    /// Returns its attestation, and fails if it has none.
    pub(crate) async fn attestation(&self) -> Result<Bundle> {
        let found = self.find_attestation().await?;
        found.ok_or_else(|| Error::no_such("attestation for", &self.id))
    }

    fn app(&self) -> &App {
        &self.run.access.app
    }
}
