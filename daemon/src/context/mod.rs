//! Builds a phase's prompt from parts that are measured, and shrunk until they fit its `context_budget`.

pub(crate) mod audit;
mod error;
pub(crate) mod gather;
pub(crate) mod guides;
pub(crate) mod inbox;
pub(crate) mod markdown;
mod outline;
mod part;
pub(crate) mod progress;
pub(crate) mod quote;
pub(crate) mod skills;

pub(crate) use self::error::ContextError;
pub(crate) use self::part::{Layer, Measure, Part, fit};
