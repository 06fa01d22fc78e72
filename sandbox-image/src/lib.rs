//! What the daemon and the shim share: their messages, and the paths in a container.
//!
//! The shim itself is the program in `main.rs`. The daemon links this library alone.

pub mod lfs_pointer;
mod protocol;

pub use protocol::files::{FileCall, FileOperation, MAX_SAVED, Query, Reach};
pub use protocol::frame::{MAX_FRAME, decode, encode};
pub use protocol::image::{FileOutput, Image, ImageFormat, MAX_IMAGE};
pub use protocol::messages::{
    Console, FromShim, Grant, Invocation, Listening, Mounted, Program, Protocol, Resource, Stream,
    Survey, ToShim,
};
pub use protocol::paths::{
    BECOME_USER, HOME, INBOX, LEFTOVERS, LFS_FILTER, OUTBOX, PROVIDED, SHELL, SHIM, SKILLS, SOCKET,
    WORKSPACE,
};
pub use protocol::root::{Capability, ROOT_CAPABILITIES, space_in_image};
