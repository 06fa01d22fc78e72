//! Removing what the kernel leaves in an overlay's work folder. It belongs to root.

use std::{fs, io};

use connect_shim::LEFTOVERS;

/// `LEFTOVERS` holds one work folder for each overlay.
pub fn remove() -> io::Result<()> {
    fs::read_dir(LEFTOVERS)?.try_for_each(|entry| fs::remove_dir_all(entry?.path()))
}
