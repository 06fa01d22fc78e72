//! Names the journal's files and folders. Other versions of the daemon read them, so the names must stay.

// In the state folder.

/// The folder of journals.
pub(super) const ATTEMPTS: &str = "attempts";
/// The folder with the machine's copy of each receipt.
pub(super) const RECEIPTS: &str = "receipts";
/// The folder with the machine's copy of each attestation.
pub(crate) const ATTESTATIONS: &str = "attestations";
/// The folder of models' conversations.
pub(super) const TRANSCRIPTS: &str = "transcripts";
/// The folder of results that nobody took.
pub(super) const RESULTS: &str = "results";
/// The folder of the tasks of `connectd do` that wait for a person.
pub(crate) const TASKS: &str = "tasks";

// In a journal.

/// The folder of artefacts.
pub(crate) const ARTEFACTS: &str = "artefacts";
/// The log.
pub(crate) const LOG: &str = "log";
/// The part of the conversation that goes to the orchestrator. It exists only if the policy shares that.
pub(super) const SHARED_CONVERSATION: &str = "conversation";
/// The steps that the attempt has begun, one on each line.
pub(super) const STEPS: &str = "steps";
/// The entries of the tally, one on each line.
pub(super) const TALLY: &str = "tally";
/// The record of who is owed the result.
pub(super) const CLAIM: &str = "claim.json";
/// The name that [`CLAIM`] takes as the journal's removal begins.
pub(super) const REMOVAL_MARKER: &str = "settled.json";
/// The receipt so far.
pub(super) const DRAFT: &str = "draft.json";
/// The final receipt.
pub(crate) const RECEIPT: &str = "receipt.json";
