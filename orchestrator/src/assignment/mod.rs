//! Builds what a device is given for an attempt, and checks what it reports.
//!
//! A device gets the phase, the branch and the inbox, and never another attempt's conversation.

mod build;
mod check;
mod description;
mod inbox;
mod lists;
mod report;
mod resume;

pub(crate) use self::build::build;
pub(crate) use self::check::is_commit_hash;
pub(crate) use self::inbox::inbox;
pub(crate) use self::lists::read_list;
pub(crate) use self::report::accept;
