//! Gives reason codes to the errors of git, remotes and a phase's changes.

use connect_protocol::{Reason, ReasonCode};

use crate::repo::Error;

impl From<Error> for Reason {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::State(error) => return error.into(),
            _ if error.is_full_disk() => {
                return Self::new(ReasonCode::Disk, format!("{error}; free some space"));
            }
            Error::NotPushed(ref cause) => cause.code,

            Error::GitMissing(_)
            | Error::GitLfsMissing
            | Error::Settings(_)
            | Error::Token { .. }
            | Error::NoSshKey { .. }
            | Error::SshFile { .. } => ReasonCode::Host,

            Error::Git { .. }
            | Error::NoSuchObject(_)
            | Error::UnreadableObject(_)
            | Error::UnexpectedDiffLine(_)
            | Error::NothingFetched
            | Error::IgnoreRulesUnanswered(_)
            | Error::Remote { .. }
            | Error::NoBase { .. }
            | Error::NoStart { .. }
            | Error::LargeFileMissing(_)
            | Error::TooManySubmodules(_) => ReasonCode::Git,
            // A run would repeat a cancelled attempt by itself, so an unconfirmed push is never that.
            Error::Unconfirmed(_) => ReasonCode::Git,

            Error::Refused(_)
            | Error::BranchIsAlias(_)
            | Error::BranchCheckedOut(_)
            | Error::TrustedHasChange(_)
            | Error::SubmoduleUrl { .. }
            | Error::SubmoduleRefused { .. } => ReasonCode::Policy,

            Error::BranchDeleted { .. }
            | Error::LocalBranchDeleted { .. }
            | Error::CommitOnlyInBase { .. }
            | Error::BranchRewritten { .. } => ReasonCode::MissingCommit,

            Error::DiskFloor { .. }
            | Error::TooMuchOutput
            | Error::GitOutOfMemory { .. }
            | Error::TooMuchChanged { .. }
            | Error::PatchTooLong(_)
            | Error::PatchOutOfMemory => ReasonCode::Disk,

            Error::TooManyKeys(_) | Error::SnapshotLeak { .. } => ReasonCode::Secret,
            Error::MergeOutOfMemory(_) | Error::BranchMoved(_) | Error::SnapshotElsewhere(_) => {
                ReasonCode::Conflict
            }
            Error::GitTooOldToMerge => ReasonCode::Host,
            Error::PatchUnbounded | Error::PatchConflicts(_) => ReasonCode::Resume,
        };
        Self::new(code, error)
    }
}
