//! Tells the daemon what the engine really mounted.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use connect_shim::{Mounted, Survey};
use nix::sys::stat::{major, minor};
use nix::sys::statfs::{OVERLAYFS_SUPER_MAGIC, statfs};
use nix::sys::statvfs::FsFlags;

use crate::label;

/// The runtime mounts the kernel's own filesystems at and below these.
const KERNEL_FOLDERS: [&str; 3] = ["/dev", "/proc", "/sys"];

/// Describes the file at `target`, and the filesystem that it is on.
pub(crate) fn inspect(target: &str) -> io::Result<Mounted> {
    let file = fs::metadata(target)?;
    let filesystem = statfs(target)?;
    let overlay = if filesystem.filesystem_type() == OVERLAYFS_SUPER_MAGIC {
        mount_options(file.dev())?
    } else {
        None
    };
    Ok(Mounted {
        device: file.dev(),
        inode: file.ino(),
        read_only: filesystem.flags().contains(FsFlags::ST_RDONLY),
        owner: file.uid(),
        overlay,
    })
}

/// Returns the container's label, and the mounts that it has beside those at `expected`.
pub(crate) fn survey(expected: &[String]) -> io::Result<Survey> {
    // The table has each mount point with its links followed.
    let expected: Vec<PathBuf> = expected
        .iter()
        .filter_map(|target| fs::canonicalize(target).ok())
        .collect();
    let is_expected = |point: &Path| {
        let is_kernels = KERNEL_FOLDERS.iter().any(|top| point.starts_with(top));
        is_kernels || point == "/" || expected.iter().any(|target| target == point)
    };

    let mut other_mounts = Vec::new();
    for line in read_table()?.lines() {
        let point = unescape(line.split(' ').nth(4).unwrap_or_default());
        // No program reaches a mount that the shim cannot.
        if !is_expected(Path::new(&point)) && Path::new(&point).exists() {
            other_mounts.push(point);
        }
    }
    Ok(Survey {
        other_mounts,
        label: label::own(),
    })
}

/// Returns the kernel's table of mounts.
fn read_table() -> io::Result<String> {
    let table = fs::read("/proc/self/mountinfo")?;
    Ok(String::from_utf8_lossy(&table).into_owned())
}

/// Returns the options of the filesystem on `device`, from the kernel's table of mounts.
fn mount_options(device: u64) -> io::Result<Option<String>> {
    let wanted = format!("{}:{}", major(device), minor(device));
    for line in read_table()?.lines() {
        let fields: Vec<&str> = line.split(' ').collect();
        if let [_id, _parent, line_device, .., options] = fields[..]
            && line_device == wanted
        {
            return Ok(Some(unescape(options)));
        }
    }
    Ok(None)
}

/// Decodes a field of the table, which has a space, a comma and the like as a backslash and three octal digits.
fn unescape(field: &str) -> String {
    let mut pieces = field.split('\\');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        if let Some((digits, rest)) = piece.split_at_checked(3)
            && let Ok(byte) = u8::from_str_radix(digits, 8)
        {
            text.push(byte.into());
            text.push_str(rest);
        } else {
            text.push_str(piece);
        }
    }
    text
}
