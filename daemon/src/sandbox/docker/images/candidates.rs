//! Lists the paths of an image that may have to be writable.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};

use connect_shim::{HOME, INBOX, OUTBOX, PROVIDED, WORKSPACE};

use super::find::{DEFAULT_PATH, Image};

/// The sandbox has mounts of its own at these, below them or above them.
const TAKEN: [&str; 10] = [
    WORKSPACE,
    INBOX,
    OUTBOX,
    HOME,
    PROVIDED,
    "/tmp",
    "/proc",
    "/sys",
    "/dev",
    "/etc/passwd",
];

/// The folders beside `/tmp` that any user may write on a usual system.
pub(in crate::sandbox::docker) const OTHER_TEMPORARY: [&str; 2] = ["/var/tmp", "/run/lock"];

/// Folders that a service wants writable, beside those that its image calls for.
#[derive(Debug, Default)]
pub(in crate::sandbox::docker) struct MoreFolders {
    pub(in crate::sandbox::docker) always: Vec<String>,
    /// Only if anyone may write it, or root does not own it.
    pub(in crate::sandbox::docker) if_open: Vec<String>,
}

/// The conditions under which a folder is copied out. Any one is enough.
#[derive(Clone, Copy, Default)]
pub(super) struct Wanted {
    pub(super) always: bool,
    /// The image has it.
    pub(super) if_there: bool,
    /// Anyone may write it, or root does not own it.
    pub(super) if_open: bool,
    /// Others cannot enter it.
    pub(super) if_closed: bool,
    /// If it is not copied, an empty folder takes its place.
    pub(super) temporary: bool,
    /// Not a condition: root is known not to own it, whatever the engine's archive says.
    pub(super) is_not_roots: bool,
}

/// The paths to look at, sorted, so that a folder comes before those in it.
pub(super) type Candidates<'a> = BTreeMap<&'a str, Wanted>;

/// Returns the image's volumes, `more`, the folders that its variables name, the homes that have tools on its
/// `PATH`, the sandbox's own home, and the temporary folders beside `/tmp`.
pub(super) fn candidates<'a>(image: &'a Image, more: &'a MoreFolders) -> Candidates<'a> {
    let mut candidates = Candidates::new();
    for path in &image.volumes {
        if is_free_for_mount(path) || is_in_own_folder(path) {
            candidates.entry(path).or_default().always = true;
        }
    }
    for path in &more.always {
        if is_free_in_service(path) || is_in_own_folder(path) {
            candidates.entry(path).or_default().always = true;
        }
    }
    for path in &more.if_open {
        if is_free_in_service(path) {
            candidates.entry(path).or_default().if_open = true;
        }
    }
    for (name, value) in image.variables() {
        let path = value.trim_end_matches('/');
        if name != "PATH" && is_free_for_mount(path) {
            candidates.entry(path).or_default().if_open = true;
        }
    }
    for path in possible_homes(image) {
        candidates.entry(path).or_default().if_closed = true;
    }
    candidates.entry(HOME).or_default().if_there = true;
    for path in OTHER_TEMPORARY {
        candidates.entry(path).or_default().temporary = true;
    }
    candidates
}

/// Returns the first two levels of each unusual folder on `PATH`, such as `/root` and `/home/app`.
fn possible_homes(image: &Image) -> BTreeSet<&str> {
    let paths = image.variables().filter(|(name, _)| *name == "PATH");
    let mut homes = BTreeSet::new();
    for entry in paths.flat_map(|(_, path)| path.split(':')) {
        if DEFAULT_PATH.split(':').any(|usual| usual == entry) {
            continue;
        }
        let levels = Path::new(entry.trim_end_matches('/')).ancestors();
        // The root is a component too.
        let upper_levels = levels.filter(|level| level.components().count() <= 3);
        homes.extend(upper_levels.filter_map(Path::to_str));
    }
    homes.retain(|home| is_free_for_mount(home));
    homes
}

/// Returns whether a mount at this path would be clear of the sandbox's own.
pub(in crate::sandbox::docker) fn is_free_for_mount(text: &str) -> bool {
    let path = Path::new(text);
    let overlaps = |taken: &&str| path.starts_with(taken) || Path::new(taken).starts_with(path);
    is_plain(text) && !TAKEN.iter().any(overlaps)
}

/// Returns the same for a service. It has no workspace, so its image may use that path.
fn is_free_in_service(text: &str) -> bool {
    let is_in_workspace = is_plain(text) && Path::new(text).starts_with(WORKSPACE);
    is_in_workspace || is_free_for_mount(text)
}

/// Returns whether the path is below the sandbox's home folder or `/tmp`.
fn is_in_own_folder(text: &str) -> bool {
    let mut folders_above = Path::new(text).ancestors().skip(1);
    is_plain(text)
        && folders_above.any(|above| above == Path::new(HOME) || above == Path::new("/tmp"))
}

/// Returns whether the text is one absolute path without `..`, and not a list of paths or words.
fn is_plain(text: &str) -> bool {
    let goes_up = Path::new(text)
        .components()
        .any(|part| part == Component::ParentDir);
    text.starts_with('/') && !text.contains([':', ' ']) && !goes_up
}
