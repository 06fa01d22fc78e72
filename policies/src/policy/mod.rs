//! A machine's policy, and the decisions that it makes.

mod admit;
mod answer;
mod definition;
mod parse;
mod pinned_check;
mod warnings;

pub use self::definition::{Policy, STARTER_POLICY};
pub use pinned_check::PinnedCheck;
