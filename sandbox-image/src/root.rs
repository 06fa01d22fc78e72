//! Checks and measures a sandbox that runs as root, to install system packages.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use connect_shim::{ROOT_CAPABILITIES, space_in_image};
use nix::sys::statvfs::{FsFlags, statvfs};

/// The kernel's own files. Root owns them, so without any capability it could change the host's settings, or
/// lift the container's limits.
const KERNEL_FILES: [&str; 6] = [
    "/proc/sys",
    "/proc/sysrq-trigger",
    "/sys",
    // In the second version of cgroups, and then in the first.
    "/sys/fs/cgroup/cgroup.controllers",
    "/sys/fs/cgroup/memory",
    "/sys/fs/cgroup/pids",
];

/// Fails, and says why, unless root is confined to the container's own files. `status` is this process's.
pub(crate) fn verify(status: &str) -> Result<(), &'static str> {
    // The permitted set limits what this process can use, and the bounding set what an exec can gain.
    if !has_only_listed(status, "CapPrm:") || !has_only_listed(status, "CapBnd:") {
        return Err("the container has more capabilities than a package manager needs");
    }
    // Its owner may change the mode of any file there, for the whole host. Under a rootless engine that owner is
    // someone else.
    let may_change_proc = is_roots("/proc") && is_writable("/proc");
    if may_change_proc || KERNEL_FILES.into_iter().any(is_writable) {
        return Err("the container can write /proc or /sys");
    }
    // Such an engine would leave out of the image each file that the real root has written.
    if !is_roots("/") {
        return Err("the engine remaps user ids, so `setup.as_root` cannot make an image");
    }
    Ok(())
}

/// Tells whether the capability set `field` has none but [`ROOT_CAPABILITIES`].
fn has_only_listed(status: &str, field: &str) -> bool {
    let mut listed = 0_u64;
    for capability in ROOT_CAPABILITIES {
        listed |= 1 << capability.number;
    }
    let Some(mask) = status.lines().find_map(|line| line.strip_prefix(field)) else {
        return false;
    };
    u64::from_str_radix(mask.trim(), 16).is_ok_and(|set| set & !listed == 0)
}

fn is_roots(path: &str) -> bool {
    fs::metadata(path).is_ok_and(|file| file.uid() == 0)
}

fn is_writable(path: &str) -> bool {
    statvfs(path).is_ok_and(|filesystem| !filesystem.flags().contains(FsFlags::ST_RDONLY))
}

/// Returns the space that the container's own files would take in an image. It enters no mount.
pub(crate) fn measure() -> io::Result<u64> {
    let mut walk = Walk {
        device: fs::metadata("/")?.dev(),
        pending: vec![PathBuf::from("/")],
        linked: HashSet::new(),
        bytes: 0,
    };
    while let Some(folder) = walk.pending.pop() {
        // Any other error means that a program has just removed or replaced the folder.
        if let Err(error) = walk.count_in(&folder)
            && error.kind() == ErrorKind::InvalidFilename
        {
            return Err(io::Error::other("its folders are nested too deeply"));
        }
    }
    Ok(walk.bytes)
}

struct Walk {
    device: u64,
    pending: Vec<PathBuf>,
    /// The files with several names that have been counted, by device and inode.
    linked: HashSet<(u64, u64)>,
    bytes: u64,
}

impl Walk {
    fn count_in(&mut self, folder: &Path) -> io::Result<()> {
        for entry in fs::read_dir(folder)?.flatten() {
            let Ok(file) = entry.metadata() else {
                continue;
            };
            if file.is_dir() && file.dev() == self.device {
                self.pending.push(entry.path());
            }
            let length = self.length_once(&file);
            self.bytes = self.bytes.saturating_add(space_in_image(length));
        }
        Ok(())
    }

    /// Returns the length of a regular file that has not been seen under another name, and otherwise 0.
    fn length_once(&mut self, file: &Metadata) -> u64 {
        if !file.is_file() {
            return 0;
        }
        let is_new = file.nlink() < 2 || self.linked.insert((file.dev(), file.ino()));
        if is_new { file.len() } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_more_capability_is_noticed() {
        let allows = |mask| has_only_listed(&format!("CapBnd:\t{mask}\n"), "CapBnd:");
        assert!(allows("00000000000000cb"));
        assert!(!allows("00000000000800cb"));
        assert!(!allows("none"));
        assert!(!has_only_listed("", "CapBnd:"));
    }
}
