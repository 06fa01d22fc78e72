//! Finds out what a tree would bring to the remote: its changed entries, their content and its links.

mod blobs;
mod compare;
pub(super) mod difference;
mod inspect;
mod links;
mod marker_lines;
mod patch;

pub(crate) use self::compare::Comparison;
pub(crate) use self::difference::Difference;
pub(crate) use self::inspect::{Inspection, Leak};
pub(crate) use self::links::Links;
pub(crate) use self::patch::MASKED_NOTICE;
