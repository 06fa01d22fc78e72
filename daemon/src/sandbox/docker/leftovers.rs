//! Removes a scratch folder.
//!
//! The kernel leaves files of root's in an overlay's work folder. So does the engine in a volume, where an image's
//! link leads it to make a mount point there. A daemon that is not root has the engine remove those, in a
//! container that sees nothing else.

use std::io;
use std::path::{Path, PathBuf};

use bollard::query_parameters::CreateContainerOptions;
use connect_policy::{Id, ImageRef};
use connect_shim::{LEFTOVERS, SHIM};
use sha2::{Digest, Sha256};

use super::engine::{Engine, failed};
use super::images::find::Image;
use super::volume::OVERLAY_WORK;
use super::{mount_settings, provided, settings};
use crate::sandbox::error::Error;
use crate::store::{Cache, blocking, folder};

/// An image without files. The engine makes no container without an image.
const EMPTY_IMAGE: &str = "localhost/connectd-empty";

/// Removes an attempt's scratch folder. No container may be using it.
pub(crate) async fn remove_scratch(
    state_dir: &Path,
    attempt: &Id,
    scratch: PathBuf,
) -> Result<(), Error> {
    if !nix::unistd::geteuid().is_root() {
        let work = scratch.join(OVERLAY_WORK);
        let to_remove = work.clone();
        let removed = blocking(move || folder::remove(&to_remove)).await;
        if removed.is_err() && work.exists() {
            remove_as_root(state_dir, attempt, &work).await?;
        }
        let to_remove = scratch.clone();
        match blocking(move || folder::remove(&to_remove)).await {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                remove_as_root(state_dir, attempt, &scratch).await?;
            }
            removed => return removed.map_err(Error::Unremovable),
        }
    }
    blocking(move || folder::remove(&scratch))
        .await
        .map_err(Error::Unremovable)
}

/// Empties `leftovers` from a container that sees that folder alone.
async fn remove_as_root(state_dir: &Path, attempt: &Id, leftovers: &Path) -> Result<(), Error> {
    let engine = Engine::connect(state_dir).await?;
    let image = empty_image(&engine).await?;
    let cache = Cache::new(state_dir);
    let profile = engine.usable_profile(&cache).await?.profile;
    let shim = provided::shim_program(&cache)
        .await
        .map_err(Error::Unremovable)?;

    let mounts = vec![
        mount_settings::bind(&shim.path, SHIM, true),
        mount_settings::bind(leftovers, LEFTOVERS, false),
    ];
    let mut settings = settings::bare(
        &profile,
        &image.id,
        "0:0".to_owned(),
        mounts,
        engine.labels(attempt),
    );
    settings.cmd = Some(vec![LEFTOVERS.into()]);
    // The second is for a folder in which only a file's owner may remove it, such as /tmp.
    let capabilities = vec!["DAC_OVERRIDE".into(), "FOWNER".into()];
    settings.host_config.get_or_insert_default().cap_add = Some(capabilities);

    let created = engine
        .docker
        .create_container(None::<CreateContainerOptions>, settings)
        .await;
    let container = created.map_err(failed("clean up"))?.id;
    let ran = match engine.docker.start_container(&container, None).await {
        Ok(_) => engine.wait(&container).await,
        Err(error) => Err(failed("clean up")(error)),
    };
    engine.remove(&container).await?;
    ran
}

/// Returns the empty image, and makes it if its name is missing or has come to mean any other.
///
/// No policy admits this image, and its container runs as root, so it must really be empty.
async fn empty_image(engine: &Engine) -> Result<Image, Error> {
    let name: ImageRef = EMPTY_IMAGE.parse().expect("a valid name");
    let archive = tar::Builder::new(Vec::new())
        .into_inner()
        .map_err(Error::Unremovable)?;
    let layer = format!("sha256:{}", hex::encode(Sha256::digest(&archive)));
    let is_empty = |image: &Image| image.layers == [layer.as_str()] && image.volumes.is_empty();
    if let Some(image) = engine.find(&name).await?.filter(is_empty) {
        return Ok(image);
    }

    let content = futures_util::stream::iter([Ok(archive.into())]);
    engine.import(&name, content, &engine.state_dir).await?;
    let imported = engine.find(&name).await?.filter(is_empty);
    imported.ok_or_else(|| {
        Error::Unremovable(io::Error::other(format!(
            "{EMPTY_IMAGE} is not an empty image"
        )))
    })
}
