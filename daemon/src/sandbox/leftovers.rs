//! Removing a scratch folder. The kernel leaves files of root's in an overlay's work folder, and a
//! daemon that is not root has the engine remove those.

use std::path::{Path, PathBuf};
use std::{fs, io};

use bollard::query_parameters::CreateContainerOptions;
use connect_policy::{Id, ImageRef};
use connect_protocol::{Reason, ReasonCode};
use connect_shim::{LEFTOVERS, SHIM};

use super::engine::failed;
use super::{Engine, provided, settings};
use crate::journal::folder;
use crate::store::{Cache, Scratch, blocking};

/// Has no files. The engine makes no container without an image.
const EMPTY_IMAGE: &str = "localhost/connectd-empty";

/// No container may be using `scratch`.
pub async fn remove_scratch(state_dir: &Path, attempt: &Id, scratch: PathBuf) -> Result<(), Reason> {
    let work = scratch.join(Scratch::WORK);
    if !nix::unistd::geteuid().is_root() && fs::remove_dir_all(&work).is_err() && work.exists() {
        remove_as_root(state_dir, attempt, &work).await?;
    }
    blocking(move || folder::remove(&scratch)).await.map_err(unremovable)
}

/// The container sees the work folders alone, which no phase could write to.
async fn remove_as_root(state_dir: &Path, attempt: &Id, work: &Path) -> Result<(), Reason> {
    let engine = Engine::connect(state_dir).await?;
    let image: ImageRef = EMPTY_IMAGE.parse().expect("a valid name");
    if engine.find(&image).await?.is_none() {
        let archive = tar::Builder::new(Vec::new()).into_inner().map(Into::into);
        engine.import(&image, futures_util::stream::iter([archive])).await?;
    }
    let (_held, shim) = provided::shim_program(&Cache::new(state_dir)).await.map_err(unremovable)?;
    let mounts = vec![settings::bind(&shim, SHIM, true), settings::bind(work, LEFTOVERS, false)];
    let mut settings = settings::bare(EMPTY_IMAGE, "0:0".to_owned(), mounts);
    settings.cmd = Some(vec![LEFTOVERS.into()]);
    settings.labels = Some(engine.labels(attempt).into());
    settings.host_config.get_or_insert_default().cap_add = Some(vec!["DAC_OVERRIDE".into()]);

    let created = engine.docker.create_container(None::<CreateContainerOptions>, settings);
    let id = created.await.map_err(failed("clean up"))?.id;
    let ran = match engine.docker.start_container(&id, None).await {
        Ok(_) => engine.wait(&id).await,
        Err(error) => Err(failed("clean up")(error)),
    };
    engine.remove(&id).await.and(ran)
}

fn unremovable(error: io::Error) -> Reason {
    Reason::new(ReasonCode::Host, format!("cannot remove an attempt's files: {error}"))
}
