//! Lists a container's mounts, and checks that the engine made each as it was asked to.
//!
//! An engine can accept a mount and make another. Podman, for one, ignores the options of a volume that
//! has no name, and mounts an empty folder. A phase would then seem to have deleted every file.
//! An engine's own settings can also add mounts, with anything of the host's in them.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use connect_shim::{HOME, INBOX, Mounted, OUTBOX, PROVIDED, Survey, WORKSPACE};
use futures_util::future::{join, join_all};

use super::images::find::Image;
use super::mount::{Mount, Source};
use super::owner::Owner;
use super::podman;
use super::profile::Product;
use super::provision::Provision;
use super::volume::{Backing, Volume};
use crate::sandbox::error::Error;
use crate::sandbox::shim::Shim;

/// An attempt's input and output pass through the mounts at and below these.
const ESSENTIAL: [&str; 4] = [WORKSPACE, INBOX, OUTBOX, PROVIDED];

/// The files that an engine writes for each container, and mounts unless it is given others.
const ENGINES_OWN: [&str; 6] = [
    "/etc/group",
    "/etc/hostname",
    "/etc/hosts",
    "/etc/passwd",
    "/etc/resolv.conf",
    podman::MARKER,
];

/// Returns all that a sandbox mounts. `provided` are the host's paths to mount read-only, and where.
pub(super) fn of_sandbox(
    product: Product,
    image: &Image,
    provision: &Provision,
    provided: &[(PathBuf, String)],
) -> Vec<Mount> {
    let mut mounts = Vec::new();
    for (source, target) in provided {
        mounts.push(Mount::read_only(Source::Bind(source.clone()), target));
    }
    let is_podman = product == Product::Podman;
    let lowers_apart = is_podman && podman::can_name_lowers_apart();
    for volume in &provision.volumes {
        mounts.push(Mount::of_volume(volume, lowers_apart));
    }
    // Left to itself, the engine gives each of an image's volumes a writable folder that nothing watches.
    for target in &image.volumes {
        if mounts.iter().all(|mount| mount.target != *target) {
            mounts.push(Mount::read_only(Source::Empty, target));
        }
    }
    if is_podman {
        podman::take_its_places(&mut mounts, !provision.as_root);
    }
    mounts
}

/// Fails unless the container has these mounts and no others.
///
/// No program may have started, so that the shim can be believed.
pub(super) async fn verify(mounts: &[Mount], shim: &Shim) -> Result<Survey, Error> {
    let questions: Vec<_> = mounts
        .iter()
        .map(|mount| shim.inspect(&mount.target))
        .collect();
    let mut expected: Vec<_> = mounts.iter().map(|mount| mount.target.clone()).collect();
    expected.extend(ENGINES_OWN.map(str::to_owned));
    let (answers, survey) = join(join_all(questions), shim.survey(expected)).await;

    for (mount, answer) in mounts.iter().zip(answers) {
        let is_right = match answer {
            Ok(found) => mount.is(&found) || is_harmlessly_covered(mount, &found, mounts),
            // The image may have it in a folder that the sandbox's user cannot enter.
            Err(_) => !mount.is_essential(),
        };
        if !is_right {
            return Err(mount.mismatch());
        }
    }
    let survey = survey.map_err(Error::of_shim("list the container's mounts"))?;
    match survey.other_mounts.first() {
        Some(other) => Err(Error::OtherMount(other.clone())),
        None => Ok(survey),
    }
}

impl Mount {
    /// With `lowers_apart`, each lower folder of an overlay is an option of its own.
    fn of_volume(volume: &Volume, lowers_apart: bool) -> Self {
        let source = match &volume.backing {
            Backing::Folder(folder) => Source::Bind(folder.clone()),
            Backing::Overlay {
                lowers,
                upper,
                work,
            } => {
                let folders = if volume.read_only {
                    // With no upper folder, an overlay is read-only.
                    lower_options([upper].into_iter().chain(lowers), lowers_apart)
                } else {
                    let lowers = lower_options(lowers.iter(), lowers_apart);
                    let upper = escaped(upper);
                    let work = escaped(work);
                    format!("{lowers},upperdir={upper},workdir={work}")
                };
                Source::Overlay { folders }
            }
        };
        Self {
            target: volume.target.clone(),
            source,
            read_only: volume.read_only,
        }
    }

    fn is_essential(&self) -> bool {
        let target = Path::new(&self.target);
        self.target == HOME || ESSENTIAL.iter().any(|folder| target.starts_with(folder))
    }

    /// Returns whether `found` is this mount.
    fn is(&self, found: &Mounted) -> bool {
        let has_source = match &self.source {
            Source::Bind(path) => match fs::metadata(path) {
                Ok(file) => file.dev() == found.device && file.ino() == found.inode,
                Err(_) => false,
            },
            Source::Overlay { folders } => match &found.overlay {
                Some(options) => names_exactly(options, folders),
                None => false,
            },
            Source::Empty | Source::Image => true,
        };
        // An engine can hand a volume to the owner of the image's folder at its place.
        let is_usable = self.read_only || found.owner == Owner::of_sandboxes().uid;
        has_source && found.read_only == self.read_only && is_usable
    }

    fn mismatch(&self) -> Error {
        let target = self.target.clone();
        let access = if self.read_only {
            "read-only"
        } else {
            "writable"
        };
        match self.source {
            Source::Overlay { .. } => Error::WrongOverlay { target, access },
            Source::Bind(_) | Source::Empty | Source::Image => Error::WrongMount { target, access },
        }
    }
}

/// Returns whether `found` is another of `mounts`, and neither of the two is essential.
///
/// An image's link can lead two mounts to one place, as one from `/var/tmp` to `/tmp` does.
fn is_harmlessly_covered(mount: &Mount, found: &Mounted, mounts: &[Mount]) -> bool {
    let may_cover = |other: &Mount| {
        let is_in_memory = matches!(other.source, Source::Empty | Source::Image);
        !other.is_essential() && !is_in_memory
    };
    !mount.is_essential()
        && mounts
            .iter()
            .any(|other| may_cover(other) && other.is(found))
}

/// Returns whether an overlay's `options` name exactly these `folders`.
fn names_exactly(options: &str, folders: &str) -> bool {
    // Kernels differ in the backslashes that they show.
    let between_commas = |text: &str| format!(",{},", text.replace('\\', ""));
    between_commas(options).contains(&between_commas(folders))
}

/// Returns the options that name an overlay's lower `folders`, the topmost first.
fn lower_options<'a>(folders: impl Iterator<Item = &'a PathBuf>, apart: bool) -> String {
    if apart {
        // This form has no escapes.
        let options = folders.map(|folder| format!("lowerdir+={}", folder.display()));
        return options.collect::<Vec<_>>().join(",");
    }
    let paths: Vec<_> = folders.map(|folder| escaped(folder)).collect();
    format!("lowerdir={}", paths.join(":"))
}

/// Returns a path as an overlay's options take it.
fn escaped(path: &Path) -> String {
    let path = path.display().to_string();
    path.replace('\\', r"\\")
        .replace(',', r"\,")
        .replace(':', r"\:")
}
