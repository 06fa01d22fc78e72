//! Gives reason codes to the errors of sandboxes and the engine.

use connect_protocol::{Reason, ReasonCode};

use crate::sandbox::Error;

impl From<Error> for Reason {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::Ended(reason) => return reason,
            Error::State(error) => return error.into(),
            Error::Repo(error) => return error.into(),

            Error::EngineUnreachable { .. }
            | Error::Unsupported(_)
            | Error::Engine { .. }
            | Error::OverlayRefused(_)
            | Error::EngineHungUp
            | Error::NotStopped
            | Error::LimitsDiscarded(_)
            | Error::WrongOverlay { .. }
            | Error::WrongMount { .. }
            | Error::OtherMount(_)
            | Error::Unremovable(_)
            | Error::ImageMissing { .. }
            | Error::Pull { .. }
            | Error::PullUnrecorded(_)
            | Error::ImageFolders(_)
            | Error::ImageUnsaved(_)
            | Error::HomeFile { .. }
            | Error::NoAnswer(_)
            | Error::DiedAtStart(_)
            | Error::Unfit(_)
            | Error::Processors(_)
            | Error::ServiceLacks { .. }
            | Error::ServiceFolder { .. } => ReasonCode::Host,

            Error::Shim { .. } | Error::Protocol(_) | Error::Died { .. } => ReasonCode::Sandbox,
            Error::OutOfMemory(_) => ReasonCode::Memory,
            Error::OutOfProcesses(_) => ReasonCode::Processes,
            Error::DiskLimit { .. }
            | Error::DiskFloor { .. }
            | Error::EngineDiskFloor(_)
            | Error::NoRoomForImage(_) => ReasonCode::Disk,
            Error::ScriptExited(_)
            | Error::KeptAuthority(_)
            | Error::ScriptNotStarted(_)
            | Error::ServiceEnded { .. } => ReasonCode::Exit,
            Error::ServiceTooSlow | Error::ServiceNeverReady { .. } => ReasonCode::Timeout,
        };
        Self::new(code, error)
    }
}
