//! Makes up for what Podman does otherwise than Docker with the same request.

use std::collections::HashMap;

use bollard::models::{ContainerConfig, HostConfig, Mount as ApiMount, MountType};
use serde_json::Value;

use super::images::find::Image;
use super::mount::{Mount, Source};
use super::named_volumes::NamedVolume;
use super::profile::{Product, Profile};
use super::unsupported::Unsupported;

/// Podman gives a read-only container a writable folder in memory at each of these, unless it has a mount there.
const MADE_WRITABLE: [&str; 3] = ["/run", "/tmp", "/var/tmp"];

/// Red Hat's Podman puts the host's subscription keys here, unless the container has a mount there.
const SUBSCRIPTIONS: &str = "/run/secrets";

/// An empty file of Podman's, by which programs know that they are in a container.
pub(super) const MARKER: &str = "/run/.containerenv";

/// Keeps Podman from giving a volume the owner and the mode of the image's folder at its place.
///
/// Podman leaves a volume alone if it finds `uid=` between two commas of the options. An overlay has no such option,
/// so it stands in a comment, which `mount` does not pass on.
const KEEP_OWNER: &str = r#"comment="keep,uid=0,owner""#;

const FIRST_KERNEL_WITH_LOWERS_APART: [u32; 2] = [6, 8];

/// Returns whether the kernel takes each lower folder of an overlay as an option of its own.
///
/// Podman runs the program `mount`, whose newer versions pass no option of more than 255 bytes. The list of all
/// lower folders is longer.
pub(super) fn can_name_lowers_apart() -> bool {
    let Ok(system) = nix::sys::utsname::uname() else {
        return false;
    };
    let release = system.release().to_string_lossy();
    let numbers = release
        .split(['.', '-'])
        .map_while(|part| part.parse().ok());
    numbers.collect::<Vec<u32>>() >= FIRST_KERNEL_WITH_LOWERS_APART.into()
}

/// Returns whether the engine would cover an overlay at `target`.
///
/// Podman overlooks a volume where it puts its folders in memory, though not a folder of the host's.
pub(super) fn covers_an_overlay(profile: &Profile, target: &str) -> bool {
    profile.product == Product::Podman && MADE_WRITABLE.contains(&target)
}

/// Adds a mount at each place where Podman would otherwise put one of its own.
pub(super) fn take_its_places(mounts: &mut Vec<Mount>, is_read_only: bool) {
    let mut places = vec![SUBSCRIPTIONS];
    if is_read_only {
        places.extend(MADE_WRITABLE);
    }
    for place in places {
        if mounts.iter().any(|mount| mount.target == place) {
            continue;
        }
        let temporary = mounts.iter().find(|mount| mount.target == "/tmp");
        let mount = match temporary {
            // A sandbox lacks this mount if its image has a link there, which leads to /tmp as a rule.
            Some(temporary) if place == "/var/tmp" => Mount {
                target: place.to_owned(),
                ..temporary.clone()
            },
            _ if place == "/run" => Mount::read_only(Source::Image, place),
            _ => Mount::read_only(Source::Empty, place),
        };
        mounts.push(mount);
    }
}

/// Returns the mounts of a container that is never started, and whose files are to be those of its image.
///
/// Podman fills an image's volume only at a start, and until then shows it empty. It makes none where there is
/// another mount, and does not look into one that is in memory.
pub(super) fn mounts_to_read_image(profile: &Profile, image: &Image) -> Vec<ApiMount> {
    if profile.product != Product::Podman {
        return Vec::new();
    }
    let in_memory = |target: &String| ApiMount {
        typ: Some(MountType::TMPFS),
        target: Some(target.clone()),
        ..Default::default()
    };
    // A sandbox with any other path is refused later.
    let plain = image.volumes.iter().filter(|path| is_plain(path));
    plain.map(in_memory).collect()
}

/// Fails if a path would not reach Podman's runtime as it is.
///
/// Podman joins a mount's fields with commas and parses them again. A submodule's path could so add any option.
pub(super) fn check_paths(mounts: &[Mount]) -> Result<(), Unsupported> {
    for mount in mounts {
        let mut paths = vec![mount.target.clone()];
        if let Source::Bind(source) = &mount.source {
            paths.push(source.display().to_string());
        }
        if let Some(path) = paths.into_iter().find(|path| !is_plain(path)) {
            return Err(Unsupported::Path(path));
        }
    }
    Ok(())
}

fn is_plain(path: &str) -> bool {
    !path.contains([',', '"']) && !path.contains(char::is_control)
}

/// Gives each overlay of `container` a name, and returns the volumes to make first.
///
/// Podman ignores the options of a volume that has none, and would mount an empty folder.
pub(super) fn name_overlays(host: &mut HostConfig, container: &str) -> Vec<NamedVolume> {
    let mut volumes = Vec::new();
    for mount in host.mounts.iter_mut().flatten() {
        let Some(mut options) = take_driver_options(mount) else {
            continue;
        };
        if let Some(mount_options) = options.get_mut("o") {
            *mount_options = format!("{mount_options},{KEEP_OWNER}");
        }
        let name = format!("{container}-{}", volumes.len());
        mount.source = Some(name.clone());
        volumes.push(NamedVolume { name, options });
    }
    volumes
}

fn take_driver_options(mount: &mut ApiMount) -> Option<HashMap<String, String>> {
    mount.volume_options.take()?.driver_config?.options
}

/// Asks for the empty folders in the older form, in which Podman can be told not to fill them from the image.
pub(super) fn keep_empty(host: &mut HostConfig, mounts: &[Mount]) {
    let mut folders = HashMap::new();
    for mount in mounts {
        let options = match mount.source {
            Source::Empty => "ro,notmpcopyup",
            Source::Image => "ro,tmpcopyup",
            Source::Bind(_) | Source::Overlay { .. } => continue,
        };
        folders.insert(mount.target.clone(), options.to_owned());
    }
    host.tmpfs = Some(folders);
    if let Some(asked) = &mut host.mounts {
        asked.retain(|mount| mount.typ != Some(MountType::TMPFS));
    }
}

/// Returns the Dockerfile lines that give a committed image these `settings`, where its container had others.
///
/// Podman 4.3 ignores the settings that come with a commit, and keeps the container's.
pub(super) fn changes_to_restore(settings: &ContainerConfig) -> String {
    let as_json = |words: &Option<Vec<String>>| Value::from(words.clone().unwrap_or_default());
    let mut lines = vec![
        format!("ENTRYPOINT {}", as_json(&settings.entrypoint)),
        format!("CMD {}", as_json(&settings.cmd)),
    ];
    if let Some(user) = &settings.user
        && !user.is_empty()
        && is_plain(user)
    {
        lines.push(format!("USER {user}"));
    }
    lines.join("\n")
}
