//! The types that cross the wire between `connectd` and the orchestrator, and nothing else.

mod receipt;
mod result;

pub use receipt::{Connection, Layer, Receipt, ToolCall};
pub use result::{Artefact, AttemptResult, Denial, DenialKind, Outcome, Reason, ReasonCode, Usage};
