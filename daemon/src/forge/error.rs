//! Lists why a forge cannot be used, and why a call to it fails.

use std::time::Duration;

use connect_client::causes;
use connect_policy::{BranchName, RepoUrl};
use connect_protocol::forge::PullRequestState;
use reqwest::{Method, StatusCode};
use url::Url;

use crate::config::TableError;
use crate::net::NetError;
use crate::secrets::SecretError;

/// Why something could not be done on a forge. The message has the fix, and may quote the forge.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ForgeError {
    #[error("no forge is set up for {0}; add [forges.NAME] to connectd.toml")]
    NotConfigured(RepoUrl),
    #[error("{repository} gives no address for the forge's API ({why}); set `api_url`")]
    NoApiAddress { repository: String, why: String },
    #[error("{0} is not OWNER/NAME on its forge; for a forge below a path, set `api_url`")]
    NotOwnerAndName(RepoUrl),
    #[error("the forge's `api_url` is on another host; give [forges.NAME] its own `token_file`")]
    ApiOnAnotherHost,
    #[error("no credential is for {0}; add [credentials.NAME] to connectd.toml")]
    NoCredential(RepoUrl),
    #[error("`app_key_file` is not an RSA key in PEM; use the file that GitHub generated")]
    InvalidAppKey,
    #[error("cannot sign with `app_key_file`")]
    Signing,
    #[error(transparent)]
    Table(#[from] TableError),
    #[error(transparent)]
    Secret(#[from] SecretError),
    #[error(transparent)]
    Net(#[from] NetError),
    #[error("{0}")]
    Client(reqwest::Error),
    #[error("{method} {path} on the forge failed: {cause}")]
    Call {
        method: Method,
        path: String,
        cause: CallError,
    },
    #[error("the forge's rate limit is reached for another {}", humantime::format_duration(*.0))]
    RateLimited(Duration),
    #[error("the forge lists more than {most} pages at {path}")]
    TooManyPages { path: String, most: usize },
    #[error(
        "the repository {old} has been renamed or moved to {new}; \
         use its new address in the policy, in [[intake]] and for new runs"
    )]
    Moved { old: String, new: String },
    #[error("{0} has been deleted or moved, or never existed")]
    Gone(String),
    #[error("{0:?} is not a user's name")]
    NotALogin(String),
    #[error("more than {0} teams are named; name fewer in `allow`")]
    TooManyTeams(usize),
    #[error(
        "the GitHub App may not write code; give it the permission \"Contents: read and write\""
    )]
    AppCannotWrite,
    #[error("cannot see who is in the team {team} ({why}); {fix}")]
    HiddenTeam {
        team: String,
        why: String,
        fix: &'static str,
    },
    #[error("the forge did not serve it; on Gitea, the webhook must send the event Workflow Jobs")]
    HiddenLog,
    #[error("pull request #{number} is not from this repository's branch {branch}")]
    ForeignPullRequest { number: u64, branch: BranchName },
    #[error(
        "pull request #{number} of {branch} was {state}, so no other is opened; \
         for more work, start a run on a new branch"
    )]
    Ended {
        number: u64,
        branch: BranchName,
        state: PullRequestState,
    },
    #[error("the forge has yet to list the last push in pull request #{0}; try again")]
    Lagging(u64),
    #[error("the attempt's lease has ended")]
    LeaseEnded,
    #[error("GitHub refused {mutation}: {why}")]
    Mutation { mutation: &'static str, why: String },
}

impl ForgeError {
    /// Whether no device could do it, now or later.
    pub(crate) fn is_final(&self) -> bool {
        matches!(
            self,
            Self::Moved { .. }
                | Self::Gone(_)
                | Self::NotALogin(_)
                | Self::TooManyTeams(_)
                | Self::HiddenTeam { .. }
                | Self::ForeignPullRequest { .. }
                | Self::Ended { .. }
        )
    }

    /// Whether the same call may work later: the forge did not answer, or had a fault of its own.
    pub(crate) fn is_transient(&self) -> bool {
        let Self::Call { cause, .. } = self else {
            return false;
        };
        match cause {
            CallError::Transport(_) => true,
            CallError::Refused { status, .. } => status.is_server_error(),
            _ => false,
        }
    }

    /// Returns how long the forge's rate limit lasts, if that is the cause.
    pub(crate) fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::RateLimited(wait) => Some(*wait),
            _ => None,
        }
    }

    /// Returns the status with which the forge refused a call, if it did.
    pub(super) fn status(&self) -> Option<StatusCode> {
        match self {
            Self::Call { cause, .. } => cause.status(),
            _ => None,
        }
    }

    /// Whether the forge answered 403 or 404, either of which can mean that the account may not look.
    pub(super) fn is_hidden(&self) -> bool {
        matches!(
            self.status(),
            Some(StatusCode::FORBIDDEN | StatusCode::NOT_FOUND)
        )
    }

    /// Whether the account lacks a permission.
    pub(super) fn is_not_allowed(&self) -> bool {
        self.is_hidden() || matches!(self, Self::AppCannotWrite | Self::Mutation { .. })
    }

    /// Returns where the forge redirected a call to, if it did.
    pub(super) fn redirect(&self) -> Option<&Url> {
        match self {
            Self::Call {
                cause: CallError::Redirected(location),
                ..
            } => Some(location),
            _ => None,
        }
    }

    /// Turns an answer that there is no such thing into [`Self::Gone`].
    ///
    /// It is for a part of a repository that has just been read, where that answer is about the part.
    pub(super) fn or_gone(self, what: String) -> Self {
        let is_missing = matches!(
            self.status(),
            Some(StatusCode::NOT_FOUND | StatusCode::GONE)
        );
        if is_missing || self.redirect().is_some() {
            return Self::Gone(what);
        }
        self
    }
}

/// Turns the answer 404 into `None`.
pub(super) fn if_found<T>(answer: Result<T, ForgeError>) -> Result<Option<T>, ForgeError> {
    match answer {
        Err(error) if error.status() == Some(StatusCode::NOT_FOUND) => Ok(None),
        answer => answer.map(Some),
    }
}

/// Why one call to a forge's API failed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CallError {
    #[error("{}", causes(.0))]
    Transport(reqwest::Error),
    #[error("its answer is too large")]
    TooLarge,
    /// `explanation` has the status, what the forge said and the fix.
    #[error("{explanation}")]
    Refused {
        status: StatusCode,
        explanation: String,
    },
    /// Its query is left out of the message, because it may hold a signature.
    #[error("it redirects to {}; check `api_url`", &.0[..url::Position::AfterPath])]
    Redirected(Box<Url>),
    #[error("{0}; check `api` and `api_url`")]
    UnexpectedAnswer(serde_json::Error),
}

impl CallError {
    /// Returns the status with which the forge refused the call, if it did.
    fn status(&self) -> Option<StatusCode> {
        match self {
            Self::Refused { status, .. } => Some(*status),
            _ => None,
        }
    }
}
