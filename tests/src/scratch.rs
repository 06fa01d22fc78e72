//! Gives a test folders, ports and filesystems of its own.

use std::net::TcpListener;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::process::{as_root, clean_up, eventually, succeed};

/// Makes a folder that is removed when dropped.
pub fn new_folder() -> TempDir {
    tempfile::Builder::new()
        .prefix("connectd-test-")
        .tempdir()
        .unwrap()
}

/// Returns a free port, for a server that must be told one.
pub fn free_port() -> u16 {
    let [port] = free_ports();
    port
}

/// Returns distinct free ports. They lie below those that the kernel gives to other tests' connections.
pub(crate) fn free_ports<const N: usize>() -> [u16; N] {
    let bind = || TcpListener::bind(("127.0.0.1", rand::random_range(10_000..32_000))).ok();
    // All are held at once, so that none is drawn twice.
    let listeners: [TcpListener; N] = std::array::from_fn(|_| eventually("a free port", bind));
    listeners.map(|listener| listener.local_addr().unwrap().port())
}

/// A filesystem of one test's own, unmounted when dropped.
pub struct Mount(PathBuf);

impl Mount {
    /// Mounts a filesystem of type `kind` at `place`, which is made if it is missing.
    pub fn new(kind: &str, options: &str, place: &Path) -> Self {
        std::fs::create_dir_all(place).unwrap();
        let mut mount = as_root("mount");
        mount.args(["-t", kind, "-o", options, kind]).arg(place);
        succeed(&mut mount);
        Self(place.to_owned())
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        clean_up(as_root("umount").arg("--lazy").arg(&self.0));
    }
}
