//! Describes a mount of a container.

use std::path::PathBuf;

/// One mount that the engine is asked for.
#[derive(Clone)]
pub(super) struct Mount {
    /// Its path in the container.
    pub(super) target: String,
    pub(super) source: Source,
    pub(super) read_only: bool,
}

/// What a mount shows.
#[derive(Clone)]
pub(super) enum Source {
    /// A file or folder of the host.
    Bind(PathBuf),
    /// An overlay, with the options that name its folders.
    Overlay { folders: String },
    /// An empty folder in memory.
    Empty,
    /// A copy in memory of what the image has there.
    Image,
}

impl Mount {
    /// Returns a mount that cannot be written.
    pub(super) fn read_only(source: Source, target: &str) -> Self {
        Self {
            target: target.to_owned(),
            source,
            read_only: true,
        }
    }
}
