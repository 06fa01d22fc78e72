//! Decides what goes into a sandbox, and makes its folders.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use connect_policy::{Grant, Service};
use connect_shim::{HOME, INBOX, OUTBOX, WORKSPACE};
use fs_err as fs;

use super::container::ContainerContext;
use super::images::candidates::{MoreFolders, OTHER_TEMPORARY};
use super::images::find::Image;
use super::images::folders::{self, ImageFolders, WritableFolder};
use super::owner::Owner;
use super::provision::Provision;
use super::setup::result::SetupResult;
use super::volume::{Volume, VolumeMaker};
use super::workspace::Layout;
use super::{home, podman, root, trust};
use crate::egress::Trust;
use crate::inbox::Inbox;
use crate::sandbox::error::Error;
use crate::sandbox::spec::SandboxSpec;
use crate::store::{StateError, blocking};

const TEMPORARY: &str = "/tmp";

/// Anyone may write a temporary folder, and only a file's owner may remove it.
const TEMPORARY_MODE: u32 = 0o1777;

/// A sandbox that is ready to be started.
pub(super) struct Plan {
    pub(super) provision: Provision,
    pub(super) layout: Option<Layout>,
    pub(super) in_use: InUse,
}

/// The cache's entries that a sandbox's volumes are made of. They are not evicted while this lives.
#[derive(Default)]
pub(super) struct InUse {
    _image_folders: Option<ImageFolders>,
    _setup: Option<SetupResult>,
}

impl Plan {
    /// Plans the sandbox of `as_root`, which has no folder of the host's to write.
    pub(super) fn for_root(context: &ContainerContext<'_>, trust: Option<&Trust>) -> Self {
        Self {
            provision: root::provision::for_root(context.image, &context.grant, trust),
            layout: None,
            in_use: InUse::default(),
        }
    }

    /// Makes the folders and files of the sandbox that `spec` describes.
    pub(super) async fn new(
        context: &ContainerContext<'_>,
        maker: VolumeMaker<'_>,
        spec: SandboxSpec<'_>,
        trust: Option<&Trust>,
    ) -> Result<Self, Error> {
        let grant = &context.grant;
        let more = match &grant.as_service {
            Some(service) => service_folders(service, grant, context.image),
            None => MoreFolders::default(),
        };
        let image_folders = Box::pin(folders::copy_out_of_image(context, &more)).await?;

        let mut provision = Provision::new(context.image, grant);
        provision.env.extend(spec.variables);
        if let Some(layout) = &spec.workspace {
            provision.working_dir = WORKSPACE.to_owned();
            provision.folders.extend(layout.folders());
            provision.volumes.extend(layout.volumes().cloned());
            provision
                .folders
                .push((inbox_folder(spec.inbox, maker).await?, INBOX.to_owned()));
        }
        for folder in writable_folders(grant, &image_folders)? {
            let is_covered = podman::covers_an_overlay(context.profile, &folder.target);
            let maker = VolumeMaker {
                overlays: maker.overlays && !is_covered,
                ..maker
            };
            let making = make_volume(maker, folder, spec.setup);
            provision
                .volumes
                .push(context.sandbox.events.unless_ended(making).await?);
        }

        if let Some(trust) = trust {
            Box::pin(trust::install(context, trust, &mut provision)).await?;
        }
        home::install_policy_files(context, &provision).await?;
        provision.provided = spec.files;
        if let Some(program) = spec.extra_program {
            provision.add_program(program);
        }

        let in_use = InUse {
            _image_folders: Some(image_folders),
            _setup: spec.setup.cloned(),
        };
        Ok(Self {
            provision,
            layout: spec.workspace,
            in_use,
        })
    }
}

/// Returns the host's folder for `/inbox`, made readable for the sandbox's user.
async fn inbox_folder(inbox: Option<&Inbox>, maker: VolumeMaker<'_>) -> Result<PathBuf, Error> {
    let Some(inbox) = inbox else {
        return Ok(maker.empty(INBOX)?.written().to_owned());
    };
    let folder = inbox.folder().to_owned();
    blocking(move || Owner::of_sandboxes().give(&folder)).await?;
    Ok(inbox.folder().to_owned())
}

/// Makes a private view of what the image has in `folder`, with what the set-up added on top.
async fn make_volume(
    maker: VolumeMaker<'_>,
    folder: WritableFolder,
    setup: Option<&SetupResult>,
) -> Result<Volume, StateError> {
    let of_setup = setup.and_then(|setup| setup.layer(&folder.target));
    let layers = [of_setup, folder.content].into_iter().flatten().collect();
    let volume = maker.layered(&folder.target, layers).await?;
    if folder.target == TEMPORARY || OTHER_TEMPORARY.contains(&folder.target.as_str()) {
        fs::set_permissions(volume.written(), Permissions::from_mode(TEMPORARY_MODE))?;
    }
    Ok(volume)
}

/// Returns what a service may write, beside what its image calls for.
fn service_folders(service: &Service, grant: &Grant, image: &Image) -> MoreFolders {
    let mut more = MoreFolders::default();
    // Servers keep their sockets in /run.
    more.always.push("/run".to_owned());
    more.always.extend(image.volumes.iter().cloned());
    more.always
        .extend(service.writable.iter().map(|folder| folder.path()));

    if let Some(working_dir) = &image.working_dir {
        let working_dir = working_dir.trim_end_matches('/').to_owned();
        if grant.commands.is_some() {
            // `commands` runs nothing from a writable folder, and this one may hold the service's program.
            more.if_open.push(working_dir);
        } else {
            more.always.push(working_dir);
        }
    }
    more
}

/// Returns every writable folder but the workspace.
fn writable_folders(grant: &Grant, of_image: &ImageFolders) -> Result<Vec<WritableFolder>, Error> {
    let mut folders = vec![WritableFolder::empty(TEMPORARY)];
    if !has_target(&of_image.folders, HOME) {
        folders.push(WritableFolder::empty(HOME));
    }
    folders.extend(of_image.folders.iter().cloned());

    if let Some(service) = &grant.as_service {
        for wanted in &service.writable {
            if !has_target(&folders, &wanted.path()) {
                return Err(Error::ServiceFolder {
                    name: service.name(),
                    folder: wanted.to_string(),
                });
            }
        }
        return Ok(folders);
    }

    folders.push(WritableFolder::empty(OUTBOX));
    // A set-up command may fill a folder that is not writable otherwise.
    for path in grant.setup.iter().flat_map(|setup| setup.paths()) {
        let is_covered = folders
            .iter()
            .any(|folder| path.starts_with(&folder.target));
        if !is_covered && !path.starts_with(WORKSPACE) {
            folders.push(WritableFolder::empty(&path.to_string_lossy()));
        }
    }
    Ok(folders)
}

fn has_target(folders: &[WritableFolder], target: &str) -> bool {
    folders.iter().any(|folder| folder.target == target)
}
