//! Turns a path that a model wrote into one below a root folder, if the call may reach it.
//!
//! The shim has the user and the mounts of a shell, so the kernel gives the two the same files, but for those in
//! `/proc`. There the shim could open its own memory and descriptors, and those of the programs that it traces,
//! and no Landlock rule holds its writes. So no call reaches a process's folder, and none writes there.
//!
//! That must hold while a program swaps links. So the links in a path are followed here, and the result is opened
//! from its folder at the top of the container, such as `/tmp`. The top is read-only and nothing can mount, so a
//! link that appears meanwhile can lead elsewhere in `/tmp`, but never to `/proc`.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use connect_shim::{INBOX, OUTBOX, SKILLS, WORKSPACE};

use super::path::RootedPath;
use super::saved::CONFINED_SEARCHES;

/// The folders that every agent's file tools reach.
const FOLDERS: [&str; 4] = [WORKSPACE, INBOX, OUTBOX, SKILLS];

/// The folders whose files are the kernel's state and settings.
pub(super) const KERNEL_FOLDERS: [&str; 2] = ["/proc", "/sys"];

/// The most links that are followed in one path. It is the kernel's own limit.
const MAX_LINKS: usize = 40;

/// Why a path is not reached. The model reads these messages, after the path.
#[derive(Debug, thiserror::Error)]
pub(super) enum ReachError {
    #[error("it is outside {WORKSPACE}, {INBOX} and {OUTBOX}")]
    Outside,
    #[error("the file tools do not reach a process's files in /proc; use the shell")]
    ProcessFolder,
    #[error("its links never end")]
    LinkLoop,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// What a path means if its last part is a link.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LastLink {
    Target,
    Itself,
}

/// Resolves `written` for an agent that has no shell. A relative path starts at the workspace.
pub(super) fn in_folders(written: &str) -> Result<RootedPath, ReachError> {
    let absolute = without_parent_components(&Path::new(WORKSPACE).join(written));
    for root in FOLDERS {
        if let Ok(below) = absolute.strip_prefix(root) {
            return Ok(RootedPath::fixed_root(Path::new(root))?.join(below));
        }
    }
    if let Ok(below) = absolute.strip_prefix(CONFINED_SEARCHES) {
        return Ok(RootedPath::replaceable_root(Path::new(CONFINED_SEARCHES))?.join(below));
    }
    Err(ReachError::Outside)
}

/// Resolves `written` as a shell in the workspace would.
pub(super) fn in_container(written: &str, last_link: LastLink) -> Result<RootedPath, ReachError> {
    let absolute = without_links(Path::new(WORKSPACE).join(written), last_link)?;
    Ok(from_top_folder(&absolute)?)
}

/// Gives a path that has no links its folder at the top as its root, or `/` if it is in none.
pub(super) fn from_top_folder(absolute: &Path) -> io::Result<RootedPath> {
    let top: PathBuf = absolute.components().take(2).collect();
    let is_folder = fs::symlink_metadata(&top).is_ok_and(|found| found.is_dir());
    let root = if is_folder || is_agents_folder(&top) {
        &top
    } else {
        Path::new("/")
    };
    let below = absolute.strip_prefix(root).map_err(io::Error::other)?;
    Ok(RootedPath::fixed_root(root)?.join(below))
}

/// Tells whether `path` is the folder in `/proc` of a process or of a thread.
pub(super) fn is_process_folder(path: &Path) -> bool {
    let Ok(name) = path.strip_prefix("/proc") else {
        return false;
    };
    name.to_string_lossy().parse::<u32>().is_ok()
}

fn is_agents_folder(path: &Path) -> bool {
    FOLDERS.iter().any(|folder| path == Path::new(folder))
}

/// Follows the links and each `..` in `path`. Parts that do not exist stay as they are.
///
/// It stops at a process's folder, which `canonicalize` would pass through by way of the shim's descriptors.
fn without_links(mut path: PathBuf, last_link: LastLink) -> Result<PathBuf, ReachError> {
    for _ in 0..=MAX_LINKS {
        match follow_first_link(&path, last_link)? {
            Some(followed) => path = followed,
            None => return Ok(without_parent_components(&path)),
        }
    }
    Err(ReachError::LinkLoop)
}

/// Returns `path` with the target of its first link in that link's place, or `None` if it has no link.
fn follow_first_link(path: &Path, last_link: LastLink) -> Result<Option<PathBuf>, ReachError> {
    let mut passed = PathBuf::new();
    let mut components = path.components();
    while let Some(component) = components.next() {
        step(&mut passed, component);
        if is_process_folder(&passed) {
            return Err(ReachError::ProcessFolder);
        }

        let rest = components.as_path();
        let is_meant_itself = rest.as_os_str().is_empty() && last_link == LastLink::Itself;
        // The workspace keeps its name, even in an image that has a link where it is mounted.
        if is_meant_itself || is_agents_folder(&passed) {
            continue;
        }
        if let Ok(target) = read_link(&passed) {
            passed.pop();
            return Ok(Some(passed.join(target).join(rest)));
        }
    }
    Ok(None)
}

/// Reads a link from its folder at the top, in case a folder above it has become a link meanwhile.
fn read_link(absolute: &Path) -> io::Result<PathBuf> {
    let link = from_top_folder(absolute)?;
    link.folder.read_link_contents(&link.relative)
}

/// Resolves each `..` by the text alone, without looking at the filesystem.
fn without_parent_components(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        step(&mut resolved, component);
    }
    resolved
}

/// Moves `path` down into `component`, or up if that is `..`.
fn step(path: &mut PathBuf, component: Component<'_>) {
    if component == Component::ParentDir {
        path.pop();
    } else {
        path.push(component);
    }
}
