//! Runs work in a container that was never used before.
//!
//! [`run`] is the one way to do that, for a set-up command, a check and the phase alike. It takes a
//! [`SandboxSpec`], and returns a [`Stopped`], through which alone the sandbox's files can be read.
//! Only `docker` knows where those files are on the host, their owner, and whether they are overlays.

pub(crate) mod apt;
pub mod channel;
mod context;
mod death;
mod docker;
mod error;
mod frames;
mod gateway;
mod limits;
mod role;
mod run;
pub(crate) mod script;
mod services;
pub(crate) mod shell;
mod shim;
mod spec;
mod stopped;

pub(crate) use self::context::SandboxContext;
pub use self::docker::capture::sandbox_git::index_file;
pub(crate) use self::docker::cleanup::Cleanup;
pub(crate) use self::docker::engine::Engine;
pub(crate) use self::docker::images::build::BuildRequest;
pub(crate) use self::docker::images::extend::{Extension, Network};
pub(crate) use self::docker::leftovers::remove_scratch;
pub(crate) use self::docker::provided::SHIM_PROGRAM;
pub(crate) use self::docker::root::records::remove_evicted_images;
pub(crate) use self::docker::root::slot::RootSlot;
pub(crate) use self::docker::sandboxes::Sandboxes;
pub(crate) use self::docker::setup::result::SetupResult;
pub(crate) use self::docker::setup::slot::SetupSlot;
pub(crate) use self::docker::workspace::Layout;
pub(crate) use self::error::Error;
pub use self::limits::LimitReasons;
pub(crate) use self::role::Role;
pub(crate) use self::run::run;
pub(crate) use self::shell::ShellStreams;
pub(crate) use self::shim::{Process, ProcessEvent, Shim, encode_image};
pub(crate) use self::spec::{ExtraProgram, ProvidedFile, SandboxSpec};
pub(crate) use self::stopped::Stopped;
