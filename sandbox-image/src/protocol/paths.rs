//! The paths in a container, and the shim's arguments, that the daemon and the shim must agree on.

/// The checkout of the repository.
pub const WORKSPACE: &str = "/workspace";

/// The read-only folder with the task and the artefacts of earlier phases.
pub const INBOX: &str = "/inbox";

/// The folder in which a phase leaves its artefacts.
pub const OUTBOX: &str = "/outbox";

/// The home folder of the phase's user.
pub const HOME: &str = "/home/agent";

/// The read-only folder with the shim, its socket and whatever else the daemon provides.
pub const PROVIDED: &str = "/.connectd";

/// The shim's own program.
pub const SHIM: &str = "/.connectd/shim";

/// The Unix socket on which the daemon waits for the shim.
pub const SOCKET: &str = "/.connectd/control";

/// The shell that runs command lines. It is allowed even when `commands` does not list it.
pub const SHELL: &str = "/bin/sh";

/// The folder that the shim empties, for a daemon that is not root, when this is its only argument.
pub const LEFTOVERS: &str = "/leftovers";

/// The first argument that makes the shim act as git's filter for LFS files.
pub const LFS_FILTER: &str = "lfs-filter";

/// The first argument that makes the shim change from root to a user before it serves. The user's id and the
/// group's follow.
pub const BECOME_USER: &str = "become-user";

/// The read-only folder that has a folder for each of an agent's skills.
pub const SKILLS: &str = "/.connectd/skills";
