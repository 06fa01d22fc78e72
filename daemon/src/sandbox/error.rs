//! Says why a sandbox could not be made, or did not come to a good end.

use std::io;
use std::path::PathBuf;

use connect_policy::{ImageRef, Size};
use connect_protocol::Reason;

use super::death::Death;
use super::docker::unsupported::Unsupported;
use super::role::Role;
use crate::repo;
use crate::store::StateError;

/// A failure of a sandbox, of what ran in it, or of the engine.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The attempt was ended, or a part of the daemon outside the sandbox failed.
    #[error("{}", .0.message)]
    Ended(Reason),
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    Repo(#[from] repo::Error),

    // The engine.
    #[error("cannot reach the container engine: {why}; {fix}")]
    EngineUnreachable { why: String, fix: &'static str },
    #[error(transparent)]
    Unsupported(#[from] Unsupported),
    #[error("the engine could not {action}: {said}")]
    Engine { action: &'static str, said: String },
    #[error("the engine could not start the container: {0}")]
    OverlayRefused(String),
    #[error("the engine hung up; see whether it is running")]
    EngineHungUp,
    #[error("the engine did not stop the container in 2 minutes")]
    NotStopped,
    #[error("this host cannot enforce the limits: {0}")]
    LimitsDiscarded(String),
    #[error(
        "{target} is not the {access} overlay that the engine was asked for; \
         set `workspaces` to \"checkout\", or use an engine that passes on a volume's options"
    )]
    WrongOverlay {
        target: String,
        access: &'static str,
    },
    #[error(
        "{target} is not the {access} mount that the engine was asked for; \
         the engine must see `state_dir` at the same path, and the image have no link there"
    )]
    WrongMount {
        target: String,
        access: &'static str,
    },
    #[error(
        "the engine gave the container a mount at {0:?}, which was not asked for; \
         take it out of the engine's default mounts and hooks, such as Podman's mounts.conf and containers.conf"
    )]
    OtherMount(String),
    #[error("cannot remove an attempt's files: {0}")]
    Unremovable(io::Error),

    // Images.
    #[error("the image {image} is missing; {fix}")]
    ImageMissing { image: ImageRef, fix: &'static str },
    #[error(
        "cannot pull {image}: {why}; \
         check its name, and for a private one add [credentials.NAME] for the registry"
    )]
    Pull { image: ImageRef, why: String },
    #[error("cannot record a pulled image in `state_dir`: {0}")]
    PullUnrecorded(io::Error),
    #[error("cannot copy the image's writable folders: {0}")]
    ImageFolders(io::Error),
    #[error("cannot make an image of its files: {0}")]
    ImageUnsaved(io::Error),
    #[error(
        "its image would leave the engine less than {0} (`min_free_disk`) of free disk; free some space"
    )]
    NoRoomForImage(Size),
    #[error(
        "the command copied the gateway's CA certificate to {0:?}, and no image may keep one; \
         remove that copy before the command ends"
    )]
    KeptAuthority(PathBuf),
    #[error("`home_files.\"{name}\"` in the policy: {why}")]
    HomeFile { name: String, why: String },

    // The shim.
    #[error("the sandbox did not answer: {0}")]
    NoAnswer(String),
    #[error("the sandbox ended as it started, {0}")]
    DiedAtStart(Death),
    /// The shim cannot enforce the grant on this host, and says why.
    #[error("{0}")]
    Unfit(String),
    #[error("cannot choose the sandbox's processors: {0}")]
    Processors(String),
    #[error("cannot {action}: {why}")]
    Shim { action: &'static str, why: String },
    #[error("the shim broke its protocol: {0}")]
    Protocol(io::Error),
    #[error("the container of {role} died {death}; run the phase again")]
    Died { role: Role, death: Death },

    // Limits. The first two hold a message of `LimitReasons`.
    #[error("{0}")]
    OutOfMemory(String),
    #[error("{0}")]
    OutOfProcesses(String),
    #[error("{role} wrote more than {limit}; raise `limits.disk`")]
    DiskLimit { role: Role, limit: Size },
    #[error(
        "less than {floor} (`min_free_disk`) was free, and {role} had written most; free some space"
    )]
    DiskFloor { role: Role, floor: Size },
    #[error("less than {0} (`min_free_disk`) of the engine's disk was free; free some space")]
    EngineDiskFloor(Size),

    // Scripts.
    #[error("the command exited with status {0}; see the log")]
    ScriptExited(i32),
    #[error("the command did not start: {0}")]
    ScriptNotStarted(String),

    // Services.
    #[error("the service {name} needs {what}, as its image names none")]
    ServiceLacks { name: String, what: &'static str },
    #[error(
        "`writable` of the service {name} has {folder}, which in its image is a file, is below one, or \
         links to a folder that connectd provides; name a folder itself"
    )]
    ServiceFolder { name: String, folder: String },
    #[error("the service {name} {how}; its last output is in the log")]
    ServiceEnded { name: String, how: String },
    #[error("a service has 3 minutes to start; check its `port` or `ready`")]
    ServiceTooSlow,
    #[error("the service {name} was never ready (its output is in the log): {}", timeout.message)]
    ServiceNeverReady { name: String, timeout: Reason },
}

impl Error {
    /// Returns whether the engine failed to mount an overlay. Plain folders may still work.
    pub(super) fn is_about_an_overlay(&self) -> bool {
        matches!(self, Self::OverlayRefused(_) | Self::WrongOverlay { .. })
    }

    /// Returns a function that makes an error of the shim's answer to `action`.
    pub fn of_shim(action: &'static str) -> impl Fn(String) -> Self {
        move |why| Self::Shim { action, why }
    }
}

impl From<Reason> for Error {
    fn from(reason: Reason) -> Self {
        Self::Ended(reason)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::State(StateError(error))
    }
}
