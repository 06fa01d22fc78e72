//! Defines what crosses the wire between `connectd` and the orchestrator. Nothing here does I/O.
//!
//! Doc comments on the types and their fields become the descriptions in `docs/openapi.json`.

#[macro_use]
mod display;

pub mod access;
pub mod audit;
pub mod bundle;
pub mod check;
pub mod conversation;
pub mod errands;
pub mod forge;
pub mod inbox;
mod json_file;
pub mod messages;
pub mod pairing;
pub mod phase;
mod receipt;
mod result;
pub mod runs;
pub mod status;
pub mod terminal;
pub mod uploads;
pub mod work;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::inbox::{APPROVED_STOPS, RESUME_PATCH, RESUME_STATE};
pub use self::receipt::{Connection, DevContainerUse, GitCommit, Layer, Receipt, ToolCall};
pub use self::result::{
    Artefact, AttemptResult, Denial, DenialKind, NOT_STARTED, Outcome, Reason, ReasonCode,
    StopReached, SubAgent, Undelivered, Usage,
};

/// The header in which both sides send [`VERSION`]. Each refuses a peer that sends another.
pub const VERSION_HEADER: &str = "connect-protocol";
/// The version of the protocol.
pub const VERSION: &str = "1";

/// The body of every refusal.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    /// A word for programs.
    pub error: String,
    /// What happened, and the fix.
    pub error_description: String,
}
