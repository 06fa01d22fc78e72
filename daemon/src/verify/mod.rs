//! Decides, offline, whether each commit of a range was made in a sandbox by a trusted machine.
//!
//! Only the keys that a person gives are trusted. Bundles may come from anywhere: one counts only if such
//! a key has signed it, and its statement is about the very commit that the repository has.
//!
//! ```text
//! range     the commits to judge, and which of them are holds
//! bundles   finding bundles in folders and at an orchestrator
//! judge     what the bundles prove of one commit
//! ```

mod bundles;
mod judge;
mod range;

pub(crate) use self::bundles::Bundles;
pub(crate) use self::judge::{RequiredCheck, Requirements};
pub(crate) use self::range::{Range, RangeCommit};
