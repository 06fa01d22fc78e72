//! Checks from inside the container that the engine confined it as the daemon asked.

use std::path::PathBuf;
use std::{fs, io};

use nix::sys::prctl;
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{AccessFlags, access, geteuid};

use crate::{devices, label, root};

/// The container's own cgroup: in the second version of cgroups, and then in the first.
const CGROUPS: [&str; 4] = [
    "/sys/fs/cgroup/cgroup.procs",
    "/sys/fs/cgroup/cpu/cgroup.procs",
    "/sys/fs/cgroup/memory/cgroup.procs",
    "/sys/fs/cgroup/pids/cgroup.procs",
];

/// Why the container's confinement cannot be relied on.
#[derive(Debug, thiserror::Error)]
pub(crate) enum LayerError {
    #[error("cannot read {path}: {source}")]
    Read {
        path: &'static str,
        source: io::Error,
    },
    #[error("{0}; use an engine and a `runtime` that honour its settings")]
    Missing(&'static str),
    #[error("cannot give up new privileges: {0}")]
    Privileges(nix::Error),
    #[error(
        "the engine gave the container the device {0}; \
         take it out of the engine's default devices, or name another `runtime`"
    )]
    Device(PathBuf),
    #[error(
        "under crun, AppArmor has labelled the container {0}, so its processes cannot signal or trace each other; \
         turn off the engine's own `no-new-privileges`, or use runc"
    )]
    StackedLabel(String),
}

/// Fails unless every layer of confinement that the engine provides is in force.
pub(crate) fn verify(as_root: bool) -> Result<(), LayerError> {
    verify_surroundings()?;
    verify_privileges(as_root)
}

/// Checks the settings for which engines have different defaults.
fn verify_surroundings() -> Result<(), LayerError> {
    // The gateway listens on ports 53, 80 and 443.
    if read("/proc/sys/net/ipv4/ip_unprivileged_port_start")?.trim() != "0" {
        return Err(LayerError::Missing(
            "the container cannot listen on low ports",
        ));
    }

    if let Some(device) = devices::find_unusual() {
        return Err(LayerError::Device(device));
    }

    // A program that may write its cgroup can make others below it, and freeze the shim in one.
    if CGROUPS.into_iter().any(may_write) {
        return Err(LayerError::Missing("the container can write its cgroup"));
    }

    match label::own() {
        Some(label) if label::is_stacked_with_crun(&label) => Err(LayerError::StackedLabel(label)),
        _ => Ok(()),
    }
}

/// Checks what keeps the container from the host.
fn verify_privileges(as_root: bool) -> Result<(), LayerError> {
    let status = read("/proc/self/status")?;
    let has_network = has_ipv4_route()? || has_ipv6_address();

    // Only the first process of a PID namespace takes all the others with it when it exits.
    if std::process::id() != 1 {
        return Err(LayerError::Missing(
            "the container has no process namespace of its own",
        ));
    }

    // Without this flag, the kernel honours set-user-ID bits and file capabilities at an exec. Nothing has run
    // before the shim, so it is as good from here as from the engine, which cannot always set it.
    prctl::set_no_new_privs().map_err(LayerError::Privileges)?;

    // A kernel with tunnel drivers gives every namespace a device of each kind, down and with no route.
    // So routes and addresses count, and devices do not.
    if has_network {
        return Err(LayerError::Missing(
            "the container has a network beside loopback",
        ));
    }

    if as_root {
        return root::verify(&status).map_err(LayerError::Missing);
    }

    // Root owns the image's files and much of /proc, even without capabilities.
    if geteuid().is_root() {
        return Err(LayerError::Missing("the container runs as root"));
    }

    // The permitted set limits what this process can use, and the bounding set what an exec can gain.
    if !is_empty_set(&status, "CapPrm:") || !is_empty_set(&status, "CapBnd:") {
        return Err(LayerError::Missing("the container has capabilities"));
    }

    // `commands` allows programs by their paths, which holds only while their files cannot change.
    if !is_read_only("/") || may_write("/dev") {
        return Err(LayerError::Missing(
            "the container's system files are writable",
        ));
    }
    Ok(())
}

fn read(path: &'static str) -> Result<String, LayerError> {
    fs::read_to_string(path).map_err(|source| LayerError::Read { path, source })
}

/// Tells whether `/proc/self/status` has the capability set `field`, with no capability in it.
fn is_empty_set(status: &str, field: &str) -> bool {
    match status.lines().find_map(|line| line.strip_prefix(field)) {
        Some(mask) => mask.trim().bytes().all(|digit| digit == b'0'),
        None => false,
    }
}

/// Tells whether there is a route through any device but loopback.
fn has_ipv4_route() -> Result<bool, LayerError> {
    let table = read("/proc/net/route")?;
    // The first line names the columns. Each other line starts with its device.
    Ok(table.lines().skip(1).any(|line| !line.starts_with("lo\t")))
}

/// Tells whether any device but loopback has an IPv6 address.
fn has_ipv6_address() -> bool {
    // A kernel without IPv6 lacks this file. Each line ends with its device.
    let table = read("/proc/net/if_inet6").unwrap_or_default();
    table.lines().any(|line| !line.ends_with(" lo"))
}

fn may_write(path: &str) -> bool {
    access(path, AccessFlags::W_OK).is_ok()
}

fn is_read_only(path: &str) -> bool {
    statvfs(path).is_ok_and(|filesystem| filesystem.flags().contains(FsFlags::ST_RDONLY))
}
