//! Holds a forge's CI with one commit at the tip of a run's branch, and releases it.
//!
//! A skip marker in a work commit would reach the base with a rebase or a squash. So the marker is in a
//! commit of its own, the *hold*: an empty child of the latest work commit. The next push replaces it and a
//! release drops it, each by compare-and-swap. Everything else in the daemon sees only the work commit.
//!
//! A forge compares a push with the branch's last tip, so to a workflow that filters pushes by path, dropping
//! an empty commit changes nothing. Where there is such a workflow, a release goes by way of a second kind of
//! hold, the *rewind*. It is a child of the work commit too, but has the files of the merge base:
//!
//! ```text
//! held        merge base ── work ── hold      the files of `work`
//! releasing   merge base ── work ── rewind    the files of `merge base`
//! released    merge base ── work
//! ```
//!
//! Neither has any content of its own, so dropping one loses nothing. If a release dies at the rewind, CI is
//! still held, and the next release or push goes on from there.

// `forge` imports this file and git's access imports `forge`, so only what runs no git is re-exported.
pub(super) mod commit;
pub(super) mod message;
mod path_filters;
pub(super) mod release;

pub(crate) use self::message::is_hold;
