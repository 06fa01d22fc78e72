//! Keeps an attempt's record on disk. Everything is written here first; uploads and `--out` read from here.
//!
//! ```text
//! attempts/<id>/    until the result is delivered
//!     steps, log, inbox/, artefacts/, scratch/
//!     tally         what the events have added up to, one entry on each line
//!     conversation  what the orchestrator gets of the conversation, if the policy shares it
//!     claim.json    the orchestrator that is owed the result, if one is
//!     settled.json  claim.json, renamed as the journal's removal begins
//!     draft.json    the receipt so far, until receipt.json replaces it
//! receipts/<id>.json, attestations/<id>.json, transcripts/<id>.jsonl, results/<id>/    for `keep_for`
//! ```
//!
//! A process holds a lock on the folder of each of its attempts, so a folder whose lock is free has
//! been abandoned. A second lock, on `attempts/` itself, keeps that test true: making a journal takes it
//! shared, and whatever tries the journals' locks takes it exclusively. It is always taken first.

mod conversations;
mod counted_call;
mod error;
mod event;
mod events;
mod expiry;
mod folder;
pub(crate) mod layout;
mod listing;
mod log;
mod recorder;
mod records;
mod tally;
mod text;

pub(crate) use connect_protocol::terminal::Printable;

pub(crate) use self::conversations::Conversation;
pub(crate) use self::counted_call::CountedCall;
pub(crate) use self::error::LogError;
pub(crate) use self::event::{Event, PHASE_SANDBOX};
pub use self::event::{Observer, Step};
pub use self::events::Events;
pub(crate) use self::expiry::expire;
pub use self::folder::Journal;
pub(crate) use self::tally::MAX_CONNECTIONS;
pub(crate) use self::text::one_line;
