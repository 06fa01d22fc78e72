//! Says why an attempt's own steps refuse or fail it.

use std::io;
use std::path::PathBuf;

use connect_policy::{BranchName, Refusal, Size};
use connect_protocol::Reason;

use crate::secrets::Kind;

/// A failure that no sandbox, model or git is the source of.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    // The machine.
    #[error("cannot use {}: {source}; set `state_dir` to a folder of this user's", path.display())]
    StateFolder { path: PathBuf, source: io::Error },
    #[error(
        "{} belongs to {user}; use `sudo -u {user}`, or set CONNECTD_STATE_DIR to another folder",
        path.display()
    )]
    ForeignStateFolder { path: PathBuf, user: String },
    #[error("{0}")]
    Network(String),
    #[error(
        "less than {0} of disk is free for `state_dir`; free some space, or lower `min_free_disk`"
    )]
    DiskShort(Size),

    // Before the phase.
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("the phase requires {what}; {fix}")]
    Unmet { what: String, fix: String },
    #[error(
        "`scope_from` needs a list of paths in the item's `{field}`: {why}; correct the list of items"
    )]
    ScopeList { field: String, why: String },
    #[error("an earlier attempt's unpublished changes cannot be resumed ({0}), so nothing has run")]
    CannotResume(String),
    #[error("`setup` failed: {}", .0.message)]
    Setup(Reason),
    #[error("`setup.as_root` failed: {}", .0.message)]
    RootSetup(Reason),
    #[error("the check `{command}` did not finish: {}", cause.message)]
    Prerequisite { command: String, cause: Reason },

    // After a check's command.
    #[error("the command passed, but running it on {files} did not finish: {}", cause.message)]
    Trial { files: &'static str, cause: Reason },

    // Publishing. A `subject` is a path, and how it came to change if the phase did not change it itself.
    #[error(
        "nothing was pushed, because {subject} is a protected path; a person must make that change"
    )]
    Protected { subject: String },
    #[error(
        "nothing was pushed, because {subject} is a submodule, and was moved or removed; \
         a person must make that change"
    )]
    SubmoduleLost { subject: String },
    #[error(
        "nothing was pushed, because {subject} is outside the phase's `scope`; \
         widen that, or leave the file alone"
    )]
    OutOfScope { subject: String },
    #[error("nothing was pushed, because {file} holds {kind}; {fix}")]
    Leak {
        file: String,
        kind: Kind,
        fix: &'static str,
    },
    #[error(
        "nothing was pushed, because the commit's message would hold a secret; \
         take it out of the first line of {0}"
    )]
    SecretInMessage(&'static str),
    #[error("nothing was pushed, because {0}")]
    Unresolved(String),
    #[error("nothing was pushed, because connectd {why}")]
    Unreadable { why: String },
    #[error("the attempt's lease ran out, so nothing was pushed")]
    LeaseRanOut,

    // Delivering.
    #[error("there is nothing to deliver: no phase has pushed to {0}")]
    NothingToDeliver(BranchName),
    #[error("{0}")]
    Forge(String),
    #[error("the attempt's lease has ended")]
    LeaseEnded,

    // Receipts that another process finishes.
    #[error("the attempt was interrupted")]
    Unfinished,
    #[error("connectd died during the attempt")]
    Died,
    /// A push may still land, and this tells a person what to look for.
    #[error("{0}")]
    Unconfirmed(String),

    /// Another part's failure, with a fix that only the attempt knows.
    #[error("{}; {fix}", cause.message)]
    WithFix { cause: Reason, fix: String },
}
