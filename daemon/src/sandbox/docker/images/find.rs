//! Finds images on the engine.

use std::sync::Arc;
use std::time::Duration;

use bollard::errors::Error as ApiError;
use bollard::models::ImageInspect;
use bollard::query_parameters::InspectImageOptions;
use connect_policy::ImageRef;
use fs_err::File;

use crate::sandbox::docker::engine::{Engine, failed, is_missing};
use crate::sandbox::error::Error;

/// The `PATH` of an image that sets none.
pub(in crate::sandbox::docker) const DEFAULT_PATH: &str =
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// The time for importing one image.
pub(in crate::sandbox::docker) const IMPORT_TIME: Duration = Duration::from_secs(3600);

/// An image that the engine has.
#[derive(Debug, Clone)]
pub(crate) struct Image {
    /// Containers are made from this, so a tag that moves meanwhile changes nothing.
    pub id: String,
    /// Each is `NAME=value`.
    env: Vec<String>,
    pub(in crate::sandbox) volumes: Vec<String>,
    /// This and the next three matter to a service only.
    pub(in crate::sandbox) entrypoint: Vec<String>,
    pub(in crate::sandbox) command: Vec<String>,
    pub(in crate::sandbox) working_dir: Option<String>,
    pub(in crate::sandbox) ports: Vec<u16>,
    /// The digests of its layers.
    pub(in crate::sandbox::docker) layers: Vec<String>,
    /// A lock that keeps connectd from removing the image while any copy of this value lives.
    _in_use: Option<Arc<File>>,
}

impl Image {
    /// Returns the entrypoint, followed by `command` or else by the image's own.
    pub(crate) fn command_line(&self, command: Option<&[String]>) -> Vec<String> {
        [&self.entrypoint, command.unwrap_or(&self.command)].concat()
    }

    fn new(found: ImageInspect) -> Self {
        let config = found.config.unwrap_or_default();
        let volumes = config.volumes.into_iter().flatten();
        let ports = config.exposed_ports.into_iter().flatten();
        Self {
            id: found.id.unwrap_or_default(),
            env: config.env.unwrap_or_default(),
            volumes: volumes
                .map(|path| path.trim_end_matches('/').to_owned())
                .collect(),
            entrypoint: config.entrypoint.unwrap_or_default(),
            command: config.cmd.unwrap_or_default(),
            working_dir: config.working_dir.filter(|folder| !folder.is_empty()),
            ports: ports
                .filter_map(|port| port.trim_end_matches("/tcp").parse().ok())
                .collect(),
            layers: found
                .root_fs
                .and_then(|files| files.layers)
                .unwrap_or_default(),
            _in_use: None,
        }
    }

    /// Returns the name and the value of each variable that the image sets.
    pub(crate) fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.env.iter().filter_map(|pair| pair.split_once('='))
    }

    /// Returns `files`, which is an image without settings, with the settings of this one.
    pub(in crate::sandbox::docker) fn with_files_of(&self, files: Self) -> Self {
        Self {
            id: files.id,
            layers: files.layers,
            ..self.clone()
        }
    }

    /// Returns the image with the lock that keeps it from being removed.
    pub(super) fn held_by(self, lock: File) -> Self {
        Self {
            _in_use: Some(Arc::new(lock)),
            ..self
        }
    }
}

impl Engine {
    /// Returns the image that has this name on the machine.
    pub(crate) async fn find(&self, image: &ImageRef) -> Result<Option<Image>, Error> {
        let name = image.full_name();
        let references = match image.digest() {
            // An image that was built or loaded here has no digest from a registry, so its id pins it.
            Some(digest) => vec![format!("{name}@{digest}"), digest.to_owned()],
            None => vec![format!("{name}:{}", image.tag())],
        };
        for reference in references {
            let found = self
                .inspect(&reference)
                .await
                .map_err(failed("look for the image"))?;
            if let Some(found) = found.filter(|found| is_named(found, image)) {
                return Ok(Some(Image::new(found)));
            }
        }
        Ok(None)
    }

    /// Returns what the engine knows of the image with this name or id.
    pub(super) async fn inspect(&self, reference: &str) -> Result<Option<ImageInspect>, ApiError> {
        match self
            .docker
            .inspect_image(reference, None::<InspectImageOptions>)
            .await
        {
            Ok(found) => Ok(Some(found)),
            Err(error) if is_missing(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// Returns every `NAME:TAG` and `NAME@DIGEST` that the engine knows an image by.
pub(super) fn names_of(found: &ImageInspect) -> impl Iterator<Item = ImageRef> {
    let names = found.repo_tags.iter().chain(&found.repo_digests).flatten();
    names.filter_map(|name| name.parse().ok())
}

/// Returns whether `found` is the image that `wanted` names.
///
/// An engine also answers to an id, to the start of one, and to a digest under any name, so that it found
/// something proves nothing.
fn is_named(found: &ImageInspect, wanted: &ImageRef) -> bool {
    let mut same_name = names_of(found).filter(|known| known.full_name() == wanted.full_name());
    let Some(digest) = wanted.digest() else {
        return same_name.any(|known| known.digest().is_none() && known.tag() == wanted.tag());
    };
    let is_its_id = found.id.as_deref() == Some(digest);
    same_name.any(|known| is_its_id || known.digest() == Some(digest))
}
