//! Says why a repository could not be fetched, read, merged or pushed to.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use connect_policy::{BranchName, Refusal, Size};
use connect_protocol::Reason;

use super::git::complaint::Complaint;
use crate::secrets::Kind;
use crate::store::StateError;

/// A failure of git, of a remote, or of the files that the daemon keeps for a repository.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    State(#[from] StateError),

    // git in the daemon's own repositories.
    #[error("cannot run git: {0}; install git 2.34 or later")]
    GitMissing(io::Error),
    #[error("the repository uses Git LFS; install git-lfs on this machine")]
    GitLfsMissing,
    #[error("git {command} failed: {complaint}")]
    Git {
        command: String,
        complaint: Complaint,
    },
    #[error("git cat-file failed: no such object: {0}")]
    NoSuchObject(String),
    #[error("git cat-file failed: cannot read {0}")]
    UnreadableObject(String),
    #[error("git diff-tree failed: unexpected line: {0}")]
    UnexpectedDiffLine(String),
    #[error("git fetch failed: it brought no commit")]
    NothingFetched,
    #[error("git check-ignore failed: no answer for {}; is a .gitignore very large?", .0.display())]
    IgnoreRulesUnanswered(PathBuf),

    // The machine's settings for a remote.
    /// The settings for the network, a credential or a key file cannot be used. It holds their own message.
    #[error("{0}")]
    Settings(String),
    #[error("[credentials.{table}]: {why}")]
    Token { table: String, why: String },
    #[error("there is no SSH key for {repository}; add [ssh.NAME] for {host} to connectd.toml")]
    NoSshKey { repository: String, host: String },
    #[error("[ssh.{table}]: {cause}")]
    SshFile { table: String, cause: Box<Error> },

    // The remote.
    #[error("cannot {action} {repository}: {complaint}; {fix}")]
    Remote {
        action: RemoteAction,
        repository: String,
        complaint: Complaint,
        fix: String,
    },
    #[error("{repository} has no {lack}")]
    NoBase { repository: String, lack: Lack },
    #[error(
        "the check would take its set-up or dev container from {0}, which has commits of the change \
         itself; check out the base, and run it again"
    )]
    TrustedHasChange(BranchName),
    #[error(
        "{repository} has no branch or commit `{revision}`; check its name, fetch it first, or leave it out for a run that has pushed nothing"
    )]
    NoStart {
        repository: String,
        revision: String,
    },
    #[error("the LFS server does not have {}; push it there", .0.display())]
    LargeFileMissing(PathBuf),
    #[error("the repository has more than {0} submodules; set `update = none` on some")]
    TooManySubmodules(usize),

    // Policy.
    #[error("{0}")]
    Refused(Refusal),
    #[error("{0} stands for another branch on the remote; use another name")]
    BranchIsAlias(BranchName),
    #[error(
        "{0} is checked out, and connectd moves no branch under your files; use --base {0} to go on from it"
    )]
    BranchCheckedOut(BranchName),
    #[error("submodule {}: {why}", path.display())]
    SubmoduleUrl { path: PathBuf, why: String },
    #[error("submodule {}: {refusal}", path.display())]
    SubmoduleRefused {
        path: PathBuf,
        refusal: Box<Refusal>,
    },
    /// It holds a path in which secrets are masked.
    #[error(
        "nothing was pushed, because the changed files up to {0} hold more than 1 MiB of private keys and \
         tokens; if they are test data, list their paths in the policy's `git.secret_fixtures`"
    )]
    TooManyKeys(String),

    // A commit of an earlier attempt that the run's branch lacks.
    #[error(
        "{branch} was deleted, and with it the run's commit {commit}; \
         restore it with `git push origin {commit}:refs/heads/{branch}`"
    )]
    BranchDeleted { branch: BranchName, commit: String },
    /// In a working copy, `origin` is another repository, which must not get the commit.
    #[error(
        "{branch} was deleted, and with it the run's commit {commit}; \
         restore it with `git branch {branch} {commit}`"
    )]
    LocalBranchDeleted { branch: BranchName, commit: String },
    #[error(
        "{branch} lacks the run's commit {commit}, which {base} has; merge {base} into it, or delete it"
    )]
    CommitOnlyInBase {
        branch: BranchName,
        commit: String,
        base: BranchName,
    },
    #[error(
        "{branch} was reset or rewritten, and lacks the run's commit {commit}; merge that into it again"
    )]
    BranchRewritten { branch: BranchName, commit: String },

    // A person's uncommitted changes.
    #[error(
        "{0} is not at the commit that the uncommitted changes were made on; leave out --branch or --dirty"
    )]
    SnapshotElsewhere(BranchName),
    /// The file's name is masked.
    #[error(
        "the uncommitted file {file} holds {kind}, which no sandbox may get; take it out, \
         have git ignore the file, or leave out --dirty"
    )]
    SnapshotLeak { file: String, kind: Kind },

    // Sizes.
    #[error("{repository} does not fit with {floor} of disk kept free; free some space")]
    DiskFloor { repository: String, floor: Size },
    #[error("the names of the repository's files take more than 256 MiB")]
    TooMuchOutput,
    #[error("git {command} needs more than 200 MiB for these changes; leave less")]
    GitOutOfMemory { command: String },
    #[error("{excess}, at {path}; add build output to .gitignore")]
    TooMuchChanged { excess: Excess, path: String },
    #[error("it does not fit in `limits.outbox` ({0})")]
    PatchTooLong(Size),
    #[error("a file in it is too large to compare in 200 MiB of memory")]
    PatchOutOfMemory,

    // Merging and resuming.
    #[error("merging {0} takes more than 1 GiB of memory; merge it by hand")]
    MergeOutOfMemory(String),
    #[error("a merge needs git 2.38 or later, and this machine's is older; install a newer one")]
    GitTooOldToMerge,
    #[error("it copies files, or its binary files are too large")]
    PatchUnbounded,
    /// It holds the first few paths.
    #[error("it conflicts with later changes to {}", .0.join(", "))]
    PatchConflicts(Vec<String>),

    // Pushing.
    #[error("{0} moved while the attempt ran, so nothing was pushed")]
    BranchMoved(BranchName),
    /// The push was ended for this reason, and cannot land.
    #[error("nothing was pushed, because {}", .0.message)]
    NotPushed(Reason),
    #[error(transparent)]
    Unconfirmed(UnconfirmedPush),
}

/// What the daemon wanted of a remote.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum RemoteAction {
    #[error("read")]
    List,
    #[error("fetch")]
    Fetch,
    #[error("transfer the LFS files of")]
    TransferLargeFiles,
    #[error("push to")]
    Push,
    #[error("replace the commit that holds CI on")]
    ReplaceHold,
    #[error("drop the commit that holds CI on")]
    DropHold,
}

/// What a remote lacks that has no commit to start from.
#[derive(Debug, thiserror::Error)]
pub enum Lack {
    #[error("default branch, because its HEAD is detached; name a branch that it has with --base")]
    AttachedHead,
    #[error("commit yet; push a first commit to it")]
    AnyCommit,
    #[error("default branch with a commit; name a branch that it has with --base")]
    DefaultBranch,
    #[error("branch `{0}`; name a branch that it has with --base")]
    Branch(BranchName),
    #[error("branch `{0}`, and no such tag or commit; name one that it has with --base")]
    Revision(String),
}

/// The bound that a phase's changes have passed.
#[derive(Debug, thiserror::Error)]
pub enum Excess {
    #[error("more than {0} files changed")]
    Files(usize),
    #[error("the names of the changed files take more than 32 MiB")]
    NameBytes,
    #[error("a path is longer than {0} bytes")]
    PathLength(usize),
    #[error("a folder has more than {0} new entries")]
    FolderEntries(usize),
    #[error("the changed files are larger than `limits.disk` ({0})")]
    Bytes(Size),
}

/// A push that a server has received, without saying whether it took it.
#[derive(Debug, thiserror::Error)]
#[error(
    "{commit} may still land, because the remote has the push and has not answered; \
     see whether {branch} has it before you go on ({cause})"
)]
pub struct UnconfirmedPush {
    pub(super) commit: String,
    pub(super) branch: BranchName,
    /// The message of whatever ended the wait.
    pub(super) cause: String,
    pub(super) is_full_disk: bool,
}

impl Error {
    /// Returns whether a disk was full, be it the machine's or the remote's.
    pub(crate) fn is_full_disk(&self) -> bool {
        match self {
            Self::State(StateError(error)) => error.kind() == ErrorKind::StorageFull,
            Self::Git { complaint, .. } | Self::Remote { complaint, .. } => complaint.is_full_disk,
            Self::SshFile { cause, .. } => cause.is_full_disk(),
            Self::Unconfirmed(push) => push.is_full_disk,
            _ => false,
        }
    }

    /// Returns whether the policy or the remote's rules forbid it, so that another try would fail too.
    pub(crate) fn is_forbidden(&self) -> bool {
        match self {
            Self::Refused(_) | Self::BranchIsAlias(_) => true,
            Self::Remote { complaint, .. } => complaint.is_rejection && !complaint.is_full_disk,
            _ => false,
        }
    }

    /// Returns whether the cause is the network, access or what the remote has, and so no damaged mirror.
    pub(super) fn is_remotes_fault(&self) -> bool {
        match self {
            Self::LargeFileMissing(_)
            | Self::Remote {
                action: RemoteAction::TransferLargeFiles,
                ..
            } => true,
            Self::Git { complaint, .. } | Self::Remote { complaint, .. } => {
                complaint.is_remotes_fault
            }
            _ => false,
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::State(StateError(error))
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}
