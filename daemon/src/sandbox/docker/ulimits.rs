//! Chooses the limits that each process of a container has, beside those of the whole container.

use std::fs;

use bollard::models::ResourcesUlimits;
use nix::sys::resource::{Resource, getrlimit};

use super::profile::{Product, Profile};

/// The limit on open files. Engines' defaults run from 1,024 to a billion, and programs fail at both ends.
const OPEN_FILES: u64 = 65_536;

/// Returns the limits that the engine is asked for.
pub(super) fn for_engine(profile: &Profile) -> Vec<ResourcesUlimits> {
    let mut ulimits = vec![ulimit("nofile", open_files())];
    // Podman's default is more than it may set on a host without `CAP_SYS_RESOURCE`.
    if profile.product == Product::Podman {
        ulimits.push(ulimit("nproc", processes()));
    }
    ulimits
}

/// Returns the limit on open files.
pub(super) fn open_files() -> u64 {
    // On a host that allows the daemon fewer, the engine may not be able to set more.
    OPEN_FILES.min(own_hard_limit(Resource::RLIMIT_NOFILE))
}

/// Returns whether the kernel hands core dumps to a program on the host, and not to a file in the container.
pub(super) fn host_takes_core_dumps() -> bool {
    match fs::read_to_string("/proc/sys/kernel/core_pattern") {
        Ok(pattern) => pattern.starts_with(['|', '@']),
        Err(_) => true,
    }
}

/// Returns as many processes as the host allows. The container's cgroup has the real limit.
fn processes() -> u64 {
    // Podman lowers its own limit to the kernel's.
    let text = fs::read_to_string("/proc/sys/kernel/pid_max").unwrap_or_default();
    let kernels = text.trim().parse().unwrap_or(u64::MAX);
    kernels.min(own_hard_limit(Resource::RLIMIT_NPROC))
}

fn own_hard_limit(resource: Resource) -> u64 {
    let (_soft, hard) = getrlimit(resource).expect("the kernel knows this resource");
    hard
}

fn ulimit(name: &str, value: u64) -> ResourcesUlimits {
    // No limit is -1 to the engine, and the largest number to the kernel.
    let value = Some(value.cast_signed());
    ResourcesUlimits {
        name: Some(name.to_owned()),
        soft: value,
        hard: value,
    }
}
