//! Lists the system calls that a sandbox may not make, and those that the shim traces under `commands`.

use nix::unistd::Pid;
use seccompiler::Error;

use super::bpf;
use super::rules::{Calls, equals, exceeds, has_flag, lacks_flag};

/// The first argument of `ioprio_set` that selects every process of a user.
const IOPRIO_WHO_USER: u32 = 3;

const FS_IOC_RESVSP: u32 = 0x4030_5828;
const FS_IOC_RESVSP64: u32 = 0x4030_582a;
const FS_IOC_ZERO_RANGE: u32 = 0x4030_5839;

/// The most that one `fallocate` may reserve where it works at all. It is the engine's usual size of `/dev/shm`.
const MAX_RESERVATION: u64 = 64 << 20;

/// The lowest number of a system call of the x32 ABI.
const FIRST_X32_CALL: u32 = 0x4000_0000;

/// The calls that Docker's usual profile allows only with `CAP_SYS_ADMIN`, and that no other rule here covers.
const FOR_ADMINISTRATORS: [libc::c_long; 19] = [
    libc::SYS_bpf,
    libc::SYS_fanotify_init,
    libc::SYS_fsconfig,
    libc::SYS_fsmount,
    libc::SYS_fsopen,
    libc::SYS_fspick,
    libc::SYS_mount,
    libc::SYS_mount_setattr,
    libc::SYS_move_mount,
    libc::SYS_open_tree,
    libc::SYS_perf_event_open,
    libc::SYS_quotactl,
    libc::SYS_quotactl_fd,
    libc::SYS_setdomainname,
    libc::SYS_sethostname,
    libc::SYS_setns,
    libc::SYS_syslog,
    libc::SYS_umount2,
    libc::SYS_unshare,
];

/// Installs the filters for the shim and for all that it starts. `threads` are the shim's own.
///
/// With `may_reserve`, `fallocate` works for small amounts.
pub(crate) fn confine_sandbox(threads: &[Pid], may_reserve: bool) -> Result<(), Error> {
    forbid_escapes(threads)?;
    forbid_reserving_disk(may_reserve)?;
    hide_opaque_calls()?;
    hide_x32_calls()
}

/// Forbids the calls that reach beyond the sandbox, or that could slow down the shim's `threads`.
fn forbid_escapes(threads: &[Pid]) -> Result<(), Error> {
    let mut calls = Calls::default();

    // Podman's profile allows most of these, and so does Docker's where the shim had to change its user.
    for call in FOR_ADMINISTRATORS {
        calls.add(call);
    }

    // A user namespace would bring capabilities, and with them mounts.
    calls.add_if(libc::SYS_clone, [has_flag(0, libc::CLONE_NEWUSER)]);

    // This family reaches the hypervisor from any network namespace.
    calls.add_if(libc::SYS_socket, [equals(0, libc::AF_VSOCK)]);

    // Keyrings belong to the user id, which the daemon and other attempts share.
    calls.add(libc::SYS_keyctl);
    calls.add(libc::SYS_add_key);
    calls.add(libc::SYS_request_key);

    // These set the priority of every process of the user, and so of the shim too.
    calls.add_if(libc::SYS_setpriority, [equals(0, libc::PRIO_USER)]);
    calls.add_if(libc::SYS_ioprio_set, [equals(0, IOPRIO_WHO_USER)]);

    // The kernel lets any process of the same user lower another's limits and priority.
    for thread in threads {
        let id = thread.as_raw();
        calls.add_if(libc::SYS_prlimit64, [equals(0, id)]);
        calls.add_if(libc::SYS_sched_setaffinity, [equals(0, id)]);
        calls.add_if(libc::SYS_sched_setattr, [equals(0, id)]);
        calls.add_if(libc::SYS_sched_setparam, [equals(0, id)]);
        calls.add_if(libc::SYS_sched_setscheduler, [equals(0, id)]);
        calls.add_if(libc::SYS_setpriority, [equals(1, id)]);
        calls.add_if(libc::SYS_ioprio_set, [equals(1, id)]);
    }

    calls.fail_with(libc::EPERM)
}

/// Forbids reserving disk space, which fills a disk faster than the daemon can measure it.
fn forbid_reserving_disk(may_reserve: bool) -> Result<(), Error> {
    let mut calls = Calls::default();

    // These are `fallocate` by other names.
    calls.add_if(libc::SYS_ioctl, [equals(1, FS_IOC_RESVSP)]);
    calls.add_if(libc::SYS_ioctl, [equals(1, FS_IOC_RESVSP64)]);
    calls.add_if(libc::SYS_ioctl, [equals(1, FS_IOC_ZERO_RANGE)]);

    // Punching a hole gives space back.
    let mut takes_space = vec![lacks_flag(1, libc::FALLOC_FL_PUNCH_HOLE)];
    // PostgreSQL reserves its shared memory, and musl does not fall back to writing.
    if may_reserve {
        takes_space.push(exceeds(3, MAX_RESERVATION));
    }
    calls.add_if(libc::SYS_fallocate, takes_space);

    // Programs that are told "not supported" write instead.
    calls.fail_with(libc::EOPNOTSUPP)
}

/// Hides the calls whose arguments are in memory, where a filter cannot see them.
fn hide_opaque_calls() -> Result<(), Error> {
    let mut calls = Calls::default();
    calls.add(libc::SYS_clone3);
    calls.add(libc::SYS_io_uring_setup);
    // Programs that are told "no such call" use the older ones.
    calls.fail_with(libc::ENOSYS)
}

/// Hides the x32 calls. They are the same calls under other numbers, which the other filters would let through.
fn hide_x32_calls() -> Result<(), Error> {
    let program = [
        bpf::load_call_number(),
        bpf::skip_unless_at_least(FIRST_X32_CALL, 1),
        bpf::verdict(libc::SECCOMP_RET_ERRNO | bpf::word(libc::ENOSYS)),
        bpf::verdict(libc::SECCOMP_RET_ALLOW),
    ];
    seccompiler::apply_filter_all_threads(&program)
}

/// The kinds of new code that the shim checks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Traced {
    Programs,
    ProgramsAndLibraries,
}

/// Installs the filters for a program under `commands`, which stop it for the shim wherever new code arrives.
pub(crate) fn trace_new_code(traced: Traced) -> Result<(), Error> {
    forbid_evading_tracer()?;

    let mut calls = Calls::default();
    calls.add(libc::SYS_execve);
    calls.add(libc::SYS_execveat);
    if traced == Traced::ProgramsAndLibraries {
        // A library is loaded by mapping its file as executable.
        let is_executable = has_flag(2, libc::PROT_EXEC);
        let is_file = lacks_flag(3, libc::MAP_ANONYMOUS);
        calls.add_if(libc::SYS_mmap, [is_executable, is_file]);
    }
    calls.stop_for_tracer()
}

fn forbid_evading_tracer() -> Result<(), Error> {
    let mut calls = Calls::default();

    // A child made with this flag does not inherit its parent's tracer.
    calls.add_if(libc::SYS_clone, [has_flag(0, libc::CLONE_UNTRACED)]);

    // The verdict of a filter with a listener outranks that of one with a tracer.
    calls.add_if(
        libc::SYS_seccomp,
        [has_flag(1, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER)],
    );

    // Either call could put code into a process that has already been checked.
    calls.add(libc::SYS_ptrace);
    calls.add(libc::SYS_process_vm_writev);

    calls.fail_with(libc::EPERM)
}
