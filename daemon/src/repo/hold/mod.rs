//! Holds a forge's CI with one commit at the tip of a run's branch, and releases it.

mod markers;
mod message;

pub(crate) use self::markers::disarm_skip_markers;
pub(crate) use self::message::{is_hold, is_rewind};
