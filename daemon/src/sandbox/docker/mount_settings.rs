//! Puts a mount in the terms of the engine's API.

use std::collections::HashMap;
use std::path::Path;

use bollard::models::{Mount, MountType, MountVolumeOptions, MountVolumeOptionsDriverConfig};

use super::mount::{self, Source};
use super::profile::Profile;

/// The options of a writable overlay. Without redirects a folder cannot be renamed, and `volatile` skips the
/// sync of the whole disk at the end.
const WRITABLE_OVERLAY: &str = "redirect_dir=on,index=off,metacopy=off,volatile";

/// The same for a rootless engine, whose overlays keep their marks in a user's attributes and have no redirects.
const WRITABLE_ROOTLESS_OVERLAY: &str = "userxattr,index=off,metacopy=off,volatile";

/// Returns a bind mount. Unlike a bind in the older form, it never creates a missing source as root.
pub(super) fn bind(source: &Path, target: &str, read_only: bool) -> Mount {
    Mount {
        typ: Some(MountType::BIND),
        source: Some(source.display().to_string()),
        target: Some(target.to_owned()),
        read_only: Some(read_only),
        ..Default::default()
    }
}

/// Returns the settings of one of a sandbox's mounts. An overlay's volume gets the `labels`.
pub(super) fn of(
    mount: &mount::Mount,
    profile: &Profile,
    labels: &HashMap<String, String>,
) -> Mount {
    match &mount.source {
        Source::Bind(source) => bind(source, &mount.target, mount.read_only),
        Source::Empty | Source::Image => Mount {
            typ: Some(MountType::TMPFS),
            target: Some(mount.target.clone()),
            read_only: Some(mount.read_only),
            ..Default::default()
        },
        Source::Overlay { folders } => {
            let options = match (mount.read_only, profile.is_rootless) {
                (true, false) => folders.clone(),
                (true, true) => format!("{folders},userxattr"),
                (false, false) => format!("{folders},{WRITABLE_OVERLAY}"),
                (false, true) => format!("{folders},{WRITABLE_ROOTLESS_OVERLAY}"),
            };
            overlay(&mount.target, options, labels)
        }
    }
}

/// Returns a volume without a name, which the engine mounts as an overlay and removes with the container.
fn overlay(target: &str, mount_options: String, labels: &HashMap<String, String>) -> Mount {
    let options = HashMap::from([
        ("type".to_owned(), "overlay".to_owned()),
        ("device".to_owned(), "overlay".to_owned()),
        ("o".to_owned(), mount_options),
    ]);
    let driver = MountVolumeOptionsDriverConfig {
        name: Some("local".into()),
        options: Some(options),
    };
    Mount {
        typ: Some(MountType::VOLUME),
        target: Some(target.to_owned()),
        volume_options: Some(MountVolumeOptions {
            no_copy: Some(true),
            labels: Some(labels.clone()),
            driver_config: Some(driver),
            ..Default::default()
        }),
        ..Default::default()
    }
}
