//! Looks for a device of the host's that the engine has put in the container, such as a GPU.

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

/// What every container has in `/dev`. The last three are filesystems of its own.
const USUAL: [&str; 11] = [
    "console", "full", "null", "ptmx", "random", "tty", "urandom", "zero", "mqueue", "pts", "shm",
];

/// Returns the first device in `/dev` that is not a usual one.
pub(crate) fn find_unusual() -> Option<PathBuf> {
    let mut entries = fs::read_dir("/dev").ok()?.flatten();
    entries.find_map(|entry| {
        let is_usual = USUAL.iter().any(|name| entry.file_name() == *name);
        if is_usual {
            return None;
        }
        find_at(&entry.path())
    })
}

/// Returns `path` if it is a device, or else the first device below it.
fn find_at(path: &Path) -> Option<PathBuf> {
    // A folder's entry would give the type of the file that a mounted device covers.
    let kind = fs::symlink_metadata(path).ok()?.file_type();
    if kind.is_char_device() || kind.is_block_device() {
        return Some(path.to_owned());
    }
    if !kind.is_dir() {
        return None;
    }
    let mut entries = fs::read_dir(path).ok()?.flatten();
    entries.find_map(|entry| find_at(&entry.path()))
}
