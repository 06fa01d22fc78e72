//! What passes between a run and the device that has its attempt.

mod assignment;
mod report;

pub use self::assignment::{assignment, inbox};
pub use self::report::accept;
