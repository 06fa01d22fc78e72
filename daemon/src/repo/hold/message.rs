//! Words the messages of holds, and recognises them.

/// The subject of the empty commit that holds CI.
const HOLD: &str = "Hold CI until a person releases it [skip ci]";
/// The subject of the commit that takes its place for the instant of a release.
const REWIND: &str = "Hide this branch's changes while CI is released [skip ci]";

/// Returns whether `message` is that of a hold of either kind.
///
/// A work commit's never is, because its skip markers are disarmed.
pub(crate) fn is_hold(message: &str) -> bool {
    matches!(message.lines().next(), Some(HOLD | REWIND))
}

/// Returns whether `message` is that of a rewind: a hold that undoes its branch's changes.
pub(crate) fn is_rewind(message: &str) -> bool {
    message.lines().next() == Some(REWIND)
}
