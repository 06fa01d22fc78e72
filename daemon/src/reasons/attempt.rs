//! Gives reason codes to the errors of an attempt's own steps, and of its deadlines.

use connect_protocol::{Reason, ReasonCode};

use crate::attempt::Error;
use crate::deadline::{StoppedUnsaved, TimedOut};

impl From<Error> for Reason {
    fn from(error: Error) -> Self {
        let code = match &error {
            Error::StateFolder { .. }
            | Error::ForeignStateFolder { .. }
            | Error::Network(_)
            | Error::Unfinished => ReasonCode::Host,
            Error::DiskShort(_) => ReasonCode::Disk,
            Error::Refused(_) | Error::Protected { .. } | Error::SubmoduleLost { .. } => {
                ReasonCode::Policy
            }
            Error::Unmet { .. } | Error::ScopeList { .. } => ReasonCode::Requires,
            Error::CannotResume(_) => ReasonCode::Resume,
            Error::OutOfScope { .. } => ReasonCode::Scope,
            Error::Leak { .. } | Error::SecretInMessage(_) => ReasonCode::Secret,
            Error::Unresolved(_) => ReasonCode::Conflict,
            Error::Unreadable { .. }
            | Error::NothingToDeliver(_)
            | Error::Forge(_)
            | Error::Unconfirmed(_) => ReasonCode::Git,
            Error::LeaseRanOut | Error::LeaseEnded | Error::Died => ReasonCode::Cancelled,
            Error::Setup(cause)
            | Error::RootSetup(cause)
            | Error::Prerequisite { cause, .. }
            | Error::Trial { cause, .. }
            | Error::WithFix { cause, .. } => cause.code,
        };
        Self::new(code, error)
    }
}

impl From<TimedOut> for Reason {
    fn from(error: TimedOut) -> Self {
        Self::new(ReasonCode::Timeout, error)
    }
}

impl From<StoppedUnsaved> for Reason {
    fn from(error: StoppedUnsaved) -> Self {
        Self::new(error.0.code, error)
    }
}
