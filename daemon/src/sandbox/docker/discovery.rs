//! Finds the engine's socket.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use bollard::errors::Error as ApiError;
use nix::unistd::{AccessFlags, access, geteuid};
use tokio::net::UnixStream;

const SYSTEM_DOCKER: &str = "/var/run/docker.sock";
const SYSTEM_PODMAN: &str = "/run/podman/podman.sock";
/// The socket of the packages' `connectd-podman.socket`, which the service's user may open.
const SERVICE_PODMAN: &str = "/run/connectd-podman.sock";

/// The socket that was found. A daemon stays with it, so that it does not move to another engine while its own
/// restarts.
static FOUND: OnceLock<PathBuf> = OnceLock::new();

/// Returns the engine's address: `DOCKER_HOST`, that of Docker's current context, or else a usual socket.
pub(super) fn address() -> Result<String, ApiError> {
    let usual = format!("unix://{}", usual_socket().display());
    bollard::context::resolve_host(&usual)
}

/// Returns the socket's path in an address. `None` if it is another kind of address.
pub(super) fn socket_in(address: &str) -> Option<&Path> {
    address.strip_prefix("unix://").map(Path::new)
}

/// Returns the id of the user who listens at `address`. `None` unless that is a Unix socket.
pub(super) async fn listening_user(address: &str) -> Option<u32> {
    let connection = UnixStream::connect(socket_in(address)?).await.ok()?;
    Some(connection.peer_cred().ok()?.uid())
}

/// Returns what to do about an engine at `address` that cannot be reached, because of `why`.
pub(super) fn fix_for(address: &str, why: &str) -> &'static str {
    if !why.to_lowercase().contains("permission denied") {
        return how_to_start();
    }
    if address.contains("podman") {
        "run this as the socket's owner, or start your own Podman: systemctl --user enable --now podman.socket"
    } else {
        "add this user to the docker group and log in again, or start a rootless engine"
    }
}

fn how_to_start() -> &'static str {
    let has_podman = Path::new("/usr/bin/podman").exists();
    if !has_podman {
        return "start Docker or Podman, or set DOCKER_HOST to its socket";
    }
    if geteuid().is_root() {
        return "start Docker, or Podman's socket (systemctl enable --now podman.socket), \
                or set DOCKER_HOST to the engine's";
    }
    // A user who can log in has this folder, and the service's user has none.
    if runtime_folder().exists() {
        "start Docker, or Podman's socket (systemctl --user enable --now podman.socket), \
         or set DOCKER_HOST to the engine's"
    } else {
        "start Docker, or Podman's socket for the service (sudo systemctl enable --now connectd-podman.socket), \
         or set DOCKER_HOST to the engine's"
    }
}

/// Returns the first usual socket that this user may open. Without one it is Docker's, for the error to name.
fn usual_socket() -> PathBuf {
    if let Some(found) = FOUND.get() {
        return found.clone();
    }
    let own = runtime_folder();
    let candidates = [
        SYSTEM_DOCKER.into(),
        own.join("docker.sock"),
        own.join("podman/podman.sock"),
        SYSTEM_PODMAN.into(),
        SERVICE_PODMAN.into(),
    ];
    let may_open = |socket: &PathBuf| access(socket, AccessFlags::W_OK).is_ok();
    match candidates.into_iter().find(may_open) {
        Some(socket) => FOUND.get_or_init(|| socket).clone(),
        None => SYSTEM_DOCKER.into(),
    }
}

/// Returns the folder in which this user's rootless engines have their sockets.
fn runtime_folder() -> PathBuf {
    let is_own = |folder: &Path| {
        folder
            .metadata()
            .is_ok_and(|found| found.uid() == geteuid().as_raw())
    };
    match std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from) {
        // After `sudo` or `su`, the variable may still name another user's.
        Some(folder) if is_own(&folder) => folder,
        _ => format!("/run/user/{}", geteuid()).into(),
    }
}
