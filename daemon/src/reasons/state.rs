//! Gives reason codes to the errors of the daemon's own files.

use std::io::ErrorKind;

use connect_protocol::{Reason, ReasonCode};

use crate::attestation::KeyError;
use crate::inbox;
use crate::store::{NoRoom, StateError};

impl From<StateError> for Reason {
    fn from(error: StateError) -> Self {
        if let Some(refusal) = NoRoom::within(&error.0) {
            return Self::new(ReasonCode::Disk, refusal);
        }
        match error.0.kind() {
            ErrorKind::StorageFull => {
                Self::new(ReasonCode::Disk, format!("{error}; free some space"))
            }
            _ => Self::new(ReasonCode::Host, error),
        }
    }
}

impl From<inbox::Error> for Reason {
    fn from(error: inbox::Error) -> Self {
        let code = match error {
            inbox::Error::TooLarge(_) => ReasonCode::Context,
            inbox::Error::Unreadable(_) => ReasonCode::Host,
        };
        Self::new(code, error)
    }
}

impl From<KeyError> for Reason {
    fn from(error: KeyError) -> Self {
        Self::new(ReasonCode::Host, error)
    }
}
