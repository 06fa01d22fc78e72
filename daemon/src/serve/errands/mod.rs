//! Does the orchestrator's errands on a forge. They need neither a slot nor the container engine.
//!
//! ```text
//! taking      asks for errands, runs a few at once, and reports each
//! task        holds one against the policy, and does it
//! conflicts   asks git what a forge will not say
//! ```

mod conflicts;
mod taking;
mod task;

pub(super) use self::taking::{Running, take_errands};
