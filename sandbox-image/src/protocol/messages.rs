//! The messages between the daemon and the shim.
//!
//! The daemon gives each request an `id`, which the shim repeats in its answers.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::files::FileCall;

/// A request from the daemon.
#[derive(Debug, Serialize, Deserialize)]
pub enum ToShim {
    /// Gives the shim its grant. It is the first message, and is sent once. Answered by `Ready` or `Unfit`.
    Start(Grant),
    /// Calls a file tool. Answered by `Done`. The bytes of an image come before that, as any number of `Output`.
    File { id: u64, call: FileCall },
    /// Saves the frame's payload, which is a command's output. Answered by `Done`, with the file's path as JSON.
    Save { id: u64 },
    /// Starts a program. Answered by any number of `Output`, then `Exited`; or by a failed `Done` if it
    /// cannot start.
    Spawn { id: u64, program: Program },
    /// Makes a terminal or a pipe for an [`Invocation::Shell`] or an [`Invocation::Piped`]. Answered like `Bind`, with its outer end.
    OpenConsole { id: u64, part: Console },
    /// Kills what `Spawn` started, with its process group.
    Kill { id: u64 },
    /// Binds a socket in the container's network. Answered by `Opened`, or a failed `Done`.
    Bind {
        id: u64,
        protocol: Protocol,
        address: SocketAddr,
    },
    /// Connects to a port on loopback, and hangs up. Answered by `Done`, with a [`Listening`] as JSON.
    Knock { id: u64, port: u16 },
    /// Opens a folder, which then outlives the container. Answered like `Bind`.
    Open { id: u64, folder: String },
    /// Asks what is at a mount's target. Answered by `Done`, with a [`Mounted`] as JSON.
    Inspect { id: u64, target: String },
    /// Asks what the container has beside the mounts at `expected`. Answered by `Done`, with a [`Survey`] as JSON.
    Survey { id: u64, expected: Vec<String> },
    /// Asks which processors the container may use. Answered by `Done`, with their numbers as JSON.
    Processors { id: u64 },
    /// Keeps every program that starts later on these processors. Answered by `Done`.
    Pin { id: u64, processors: Vec<usize> },
    /// Searches the image for Java's trust stores. Answered by `Done`, with their paths as JSON.
    FindJavaStores { id: u64 },
    /// Adds up the container's own files, without its mounts. Answered by `Done`, with the bytes as JSON.
    MeasureSystem { id: u64 },
}

/// What the container has at a path.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mounted {
    pub device: u64,
    pub inode: u64,
    pub read_only: bool,
    /// Its owner's id in the container.
    pub owner: u32,
    /// The options of the overlay that it is in, if it is in one.
    pub overlay: Option<String>,
}

/// What the engine gave a container without being asked.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Survey {
    /// The mount points that are neither expected nor the kernel's own.
    pub other_mounts: Vec<String>,
    /// The SELinux label or the AppArmor profile of its processes.
    pub label: Option<String>,
}

/// How a port accepts connections.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Listening {
    /// It accepts none.
    Not,
    /// On every address, as a server does that expects clients from other containers.
    Everywhere,
    /// On 127.0.0.1 alone, in a process that `Spawn` started.
    LocallyInProgram,
    /// On 127.0.0.1 alone, in some other process.
    LocallyElsewhere,
}

/// The part of a grant that the shim enforces.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Grant {
    pub read: bool,
    pub search: bool,
    pub edit: bool,
    /// Whether any program may be started.
    pub spawn: bool,
    /// The programs that may run, as names and absolute paths. `None` leaves programs unrestricted.
    pub commands: Option<Vec<String>>,
    /// Whether `commands` lists something that runs any code, so that no library need be refused.
    pub any_code: bool,
    /// Whether `fallocate` works, for small amounts.
    pub may_reserve: bool,
    /// Whether programs run as root, and may write the container's own files.
    pub as_root: bool,
    /// The folders whose content the phase controls.
    pub writable: Vec<String>,
    /// The whole environment of every program.
    pub env: Vec<(String, String)>,
    /// The limit on memory, in bytes. The shim checks that the kernel holds it.
    pub memory: u64,
    /// The limit on processes and threads. The shim checks that the kernel holds it.
    pub processes: u64,
    /// The processor time for each tenth of a second, in microseconds. The shim checks that the kernel holds it.
    pub cpu_quota: u64,
    /// The limit on each process's open files. The shim sets it, and fails if the engine has left it less.
    pub open_files: u64,
    /// Whether a program may turn core dumps on again.
    pub may_dump_core: bool,
}

/// A program to start, with its environment and its input.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Program {
    pub invocation: Invocation,
    /// Variables that are added to the container's environment.
    pub env: Vec<(String, String)>,
    /// A file in the container to read standard input from; by default there is no input.
    pub stdin: Option<String>,
    /// Keeps standard error apart. Merged, the two streams stay in their true order.
    pub split_stderr: bool,
}

/// What to run, and through which shell.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Invocation {
    /// A command line for `/bin/sh`.
    Sh(String),
    /// As `Sh`, but it stops at its first failing command.
    Script(String),
    /// A command line for bash where the image has it and the grant allows it, else for `/bin/sh`.
    Bash(String),
    /// A program, looked up in `PATH`, and its arguments.
    Argv(Vec<String>),
    /// A person's shell, chosen as for `Bash`. Its streams are those that `OpenConsole` has made.
    Shell,
    /// As `Argv`, but on the pipes that `OpenConsole` has made.
    Piped(Vec<String>),
}

/// What connects a person to their shell: a terminal, or else three pipes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Console {
    Terminal,
    Input,
    Output,
    Errors,
}

/// The protocol of a socket that the shim binds.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Protocol {
    Tcp,
    Udp,
}

/// A message from the shim. The daemon treats every one as hostile.
#[derive(Debug, Serialize, Deserialize)]
pub enum FromShim {
    /// Every layer was found in force.
    Ready,
    /// This host or image cannot enforce the grant.
    Unfit { why: String },
    /// A request is finished. For a file tool, the text is for the model, whether the call worked or not.
    Done {
        id: u64,
        result: Result<String, String>,
    },
    /// A socket, a folder or a console is open. Its descriptor is attached to the frame.
    Opened { id: u64 },
    /// A program has written something. The bytes are the frame's payload.
    Output { id: u64, stream: Stream },
    /// A program has exited. The status is as a shell reports it: a signal is 128 plus its number.
    Exited { id: u64, status: i32 },
    /// A program that `commands` does not list was asked for.
    Refused { program: String },
    /// The container has hit its limit on a resource.
    Exceeded(Resource),
    /// The disk space of deleted files that are still open, which a walk of the folders cannot see.
    Unlinked {
        bytes: u64,
        /// False if a process hides its descriptors, so that there may be more.
        complete: bool,
    },
}

/// One of a program's two output streams.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// Something that the container's cgroup limits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Resource {
    Memory,
    Processes,
}
