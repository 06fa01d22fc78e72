//! Words the messages of holds, and recognises them.

/// The subject of the empty commit that holds CI.
const HOLD: &str = "Hold CI until a person releases it [skip ci]";
/// The subject of the commit that takes its place for the instant of a release.
const REWIND: &str = "Hide this branch's changes while CI is released [skip ci]";
/// Starts the trailer that names the commit at which the branch left its base.
const MERGE_BASE: &str = "Merge-base: ";

/// Returns whether `message` is that of a hold of either kind.
///
/// A work commit's never is, because its skip markers are disarmed.
pub(crate) fn is_hold(message: &str) -> bool {
    matches!(message.lines().next(), Some(HOLD | REWIND))
}

/// Returns whether `message` is that of a rewind: a hold that undoes its branch's changes.
pub(super) fn is_rewind(message: &str) -> bool {
    message.lines().next() == Some(REWIND)
}

/// Returns the message of an empty hold, on a branch that left its base at the commit `merge_base`.
pub(in crate::repo) fn of_hold(merge_base: &str) -> String {
    format!(
        "{HOLD}\n\n\
         This commit is empty. A release drops it, and connectd's next push\n\
         replaces it. Do not merge it or build on it: release CI first.\n\n\
         {MERGE_BASE}{merge_base}\n"
    )
}

/// Returns the message of a rewind that has the files of the commit `merge_base`.
pub(super) fn of_rewind(merge_base: &str) -> String {
    format!(
        "{REWIND}\n\n\
         This commit is dropped within seconds, so that workflows which filter\n\
         pushes by path see every change. If it stays, release CI again. If it\n\
         was merged, the changes were not: they are in its parent.\n\n\
         {MERGE_BASE}{merge_base}\n"
    )
}

/// Returns what a hold's message names as the merge base.
pub(super) fn merge_base_in(message: &str) -> Option<&str> {
    let mut lines = message.lines();
    lines.find_map(|line| line.strip_prefix(MERGE_BASE))
}
