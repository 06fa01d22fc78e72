//! Writes the read-only files that the daemon provides: the shim, its socket, and those of a provision.
//!
//! Most are in one folder, which the container sees at `/.connectd`. Each of the others is a mount of its own.

use std::fs::Permissions;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use connect_shim::{PROVIDED, SHIM, SOCKET};
use fs_err::{self as fs, File};
use sha2::{Digest, Sha256};
use tokio::net::UnixListener;
use tokio::process::Command;

use super::owner::Owner;
use super::processors;
use super::provision::Provision;
use crate::store::{Cache, Entry};

/// The shim's executable, which the daemon's build embeds.
pub(crate) static SHIM_PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shim"));

const READ_ONLY: u32 = 0o444;
const EXECUTABLE: u32 = 0o555;

/// The shim's executable on disk. It stays for as long as this lives.
pub(super) struct ShimProgram {
    pub(super) path: PathBuf,
    _entry: Entry,
}

/// Writes the embedded shim to disk, once for each version of it.
pub(super) async fn shim_program(cache: &Cache) -> io::Result<ShimProgram> {
    let entry = cache.open("shim", &[env!("SHIM_HASH")]).await?;
    let path = entry.data().join("shim");
    if let Some(draft) = entry.draft().await? {
        // Another process reads the bytes, or they would stay in the daemon's resident memory.
        let mut print_shim = Command::new("/proc/self/exe");
        print_shim
            .arg("shim")
            .stdout(File::create(&path)?.into_file());
        let status = print_shim.kill_on_drop(true).status().await?;
        // The file cannot be run while it is open for writing.
        drop(print_shim);
        if !status.success() {
            return Err(io::Error::other("the shim could not be written"));
        }
        fs::set_permissions(&path, Permissions::from_mode(EXECUTABLE))?;
        draft.finish().await?;
    }
    Ok(ShimProgram {
        path,
        _entry: entry,
    })
}

/// The provided files of one container.
pub(super) struct Provided {
    /// The host's paths to mount read-only, and where.
    pub(super) mounts: Vec<(PathBuf, String)>,
    /// The container's path from which the engine starts the shim.
    pub(super) entrypoint: String,
    /// Waits for the shim to connect.
    pub(super) listener: UnixListener,
    /// The listener's path on the host.
    pub(super) socket: PathBuf,
    folder: PathBuf,
}

impl Provided {
    /// Writes the files into the new `folder`.
    pub(super) async fn create(
        folder: &Path,
        cache: &Cache,
        provision: &Provision,
    ) -> io::Result<Self> {
        let owner = Owner::of_sandboxes();
        let shared = folder.join("provided");
        owner.create(&shared)?;

        let mut mounts = vec![(shared.clone(), PROVIDED.to_owned())];
        for (target, content) in &provision.files {
            if let Some(file) = place_in(&shared, target) {
                write_read_only(&file, content)?;
                continue;
            }
            // Files with the same content are one file, because an image's links may lead them to one place.
            let file = folder.join(hex::encode(Sha256::digest(content)));
            write_read_only(&file, content)?;
            // The last file for a path wins, because the engine refuses two.
            mounts.retain(|(_, earlier)| earlier != target);
            mounts.push((file, target.clone()));
        }
        for file in &provision.provided {
            let path = place_in(&shared, &file.path).expect("it is below /.connectd");
            write_read_only(&path, &file.content)?;
            if file.is_program {
                fs::set_permissions(path, Permissions::from_mode(EXECUTABLE))?;
            }
        }
        for (source, target) in &provision.folders {
            // The engine cannot make a mount point in a read-only mount.
            if let Some(mount_point) = place_in(&shared, target) {
                fs::create_dir_all(mount_point)?;
            }
            mounts.push((source.clone(), target.clone()));
        }

        let socket = place_in(&shared, SOCKET).expect("the socket is provided");
        let listener = listen_at(&socket)?;
        owner.give(&shared)?;

        let shim = shim_program(cache).await?;
        let own_shim = place_in(&shared, SHIM).expect("the shim is provided");
        fs::hard_link(&shim.path, &own_shim)?;

        // An image's link can lead a volume to cover `/.connectd`, with a program of its own in the shim's place.
        // No link can lead to a path that is drawn now. `as_root` has no volume, and would keep that path in its image.
        let mut entrypoint = SHIM.to_owned();
        if !provision.as_root {
            entrypoint = format!("{PROVIDED}-{:016x}/shim", rand::random::<u64>());
            mounts.push((own_shim, entrypoint.clone()));
        }
        Ok(Self {
            mounts,
            entrypoint,
            listener,
            socket,
            folder: folder.to_owned(),
        })
    }

    /// Puts a file in place of the kernel's list of processors, and returns it to be filled.
    pub(super) fn replace_processor_list(&mut self) -> io::Result<File> {
        let path = self.folder.join("processors");
        let file = File::create(&path)?;
        file.set_permissions(Permissions::from_mode(READ_ONLY))?;
        self.mounts.push((path, processors::ONLINE.to_owned()));
        Ok(file)
    }
}

/// Returns where a path of the container is in `shared`. `None` if it is outside `/.connectd`.
fn place_in(shared: &Path, target: &str) -> Option<PathBuf> {
    let below = Path::new(target).strip_prefix(PROVIDED).ok()?;
    Some(shared.join(below))
}

/// Binds a socket through its folder's descriptor, because a socket's path may have only 107 bytes.
fn listen_at(socket: &Path) -> io::Result<UnixListener> {
    let folder = File::open(socket.parent().unwrap_or(socket))?;
    let short_folder = PathBuf::from(format!("/proc/self/fd/{}", folder.as_raw_fd()));
    UnixListener::bind(short_folder.join(socket.file_name().unwrap_or_default()))
}

fn write_read_only(path: &Path, content: &[u8]) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    if path.exists() {
        fs::remove_file(path)?;
    }
    fs::write(path, content)?;
    fs::set_permissions(path, Permissions::from_mode(READ_ONLY))
}
