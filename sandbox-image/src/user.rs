//! Changes the shim from the container's root to an ordinary user, under a rootless engine.
//!
//! Such an engine maps only the container's root to the host's user, who owns the sandbox's folders. So the shim
//! starts as that root, and makes a user namespace in which the same user has an ordinary id. That namespace owns
//! none of the container's others, and has no root.
#![expect(
    unsafe_code,
    reason = "no library in use has a call for the bounding set"
)]

use std::fmt::Display;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{fs, io};

use nix::errno::Errno;
use nix::sched::{CloneFlags, unshare};

/// An id of the container that is not the host's user.
const OTHER_ID: u32 = 1;

/// Takes the ids that the arguments name, and starts the shim anew with no capabilities. It returns only on failure.
pub(crate) fn become_and_restart() -> io::Result<()> {
    let mut arguments = std::env::args().skip(2);
    let uid = arguments.next().unwrap_or_default();
    let gid = arguments.next().unwrap_or_default();

    // The runtime has made this folder for root, and unlike the image's files it can be written.
    chown("/dev", Some(OTHER_ID), Some(OTHER_ID)).map_err(|error| {
        io::Error::other(format!(
            "cannot give /dev to another user ({error}); the engine's user needs a range in /etc/subuid and /etc/subgid"
        ))
    })?;

    unshare(CloneFlags::CLONE_NEWUSER).map_err(|error| {
        io::Error::other(format!(
            "cannot make a user namespace ({error}); a rootless engine's containers must be allowed one"
        ))
    })?;

    // The kernel lets a process map its own group only once it has given up changing its groups.
    write("/proc/self/setgroups", "deny")?;
    write("/proc/self/uid_map", &format!("{uid} 0 1"))?;
    write("/proc/self/gid_map", &format!("{gid} 0 1"))?;

    // A new namespace comes with every capability in it.
    empty_bounding_set().map_err(|error| failed("drop the capabilities", error))?;

    // An exec by a user other than root drops the rest. It also ties the process's memory to the new namespace,
    // so that its files in /proc can belong to someone other than the programs' user.
    let error = Command::new("/proc/self/exe").exec();
    Err(failed("start the shim again", error))
}

fn write(path: &str, text: &str) -> io::Result<()> {
    fs::write(path, text).map_err(|error| failed(&format!("write {path}"), error))
}

fn empty_bounding_set() -> nix::Result<()> {
    let mut capability: libc::c_ulong = 0;
    loop {
        // SAFETY: this call takes a number, and touches no memory.
        let result = unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability) };
        match Errno::result(result) {
            Ok(_) => capability += 1,
            // The kernel has no capability of this number.
            Err(Errno::EINVAL) => return Ok(()),
            Err(error) => return Err(error),
        }
    }
}

fn failed(action: &str, error: impl Display) -> io::Error {
    io::Error::other(format!("cannot {action}: {error}"))
}
