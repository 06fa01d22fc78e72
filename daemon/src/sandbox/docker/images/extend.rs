//! Runs an operator's script as root in a container, and makes an image of the result. No attempt gets here.

use std::io::{self, Read};
use std::path::Path;

use bollard::errors::Error as ApiError;
use bollard::models::{ContainerConfig, ContainerCreateBody, HostConfig, HostConfigLogConfig};
use bollard::query_parameters::{
    AttachContainerOptionsBuilder, CommitContainerOptionsBuilder, CreateContainerOptionsBuilder,
    DownloadFromContainerOptionsBuilder, TagImageOptionsBuilder, UploadToContainerOptionsBuilder,
};
use bytes::Bytes;
use connect_policy::ImageRef;
use futures_util::{Stream, TryStreamExt};
use tokio_util::io::ReaderStream;

use super::find::{IMPORT_TIME, Image};
use super::import::write_to_file;
use crate::sandbox::docker::engine::{Engine, as_io_error, failed, is_missing};
use crate::sandbox::docker::profile::{Product, Profile};
use crate::sandbox::docker::{podman, ulimits};
use crate::sandbox::error::Error;

/// A container of an image, whose script has yet to run. Call [`Self::remove`] whatever happens.
pub(crate) struct Extension {
    engine: Engine,
    container: String,
    /// The image's own settings.
    settings: ContainerConfig,
}

/// What a script can reach.
pub(crate) enum Network {
    None,
    /// All that the host can. The variables, each `NAME=value`, tell it the way.
    Host {
        variables: Vec<String>,
    },
}

impl Extension {
    /// Creates the container.
    pub(crate) async fn create(
        engine: &Engine,
        image: &Image,
        script: &str,
        network: Network,
    ) -> Result<Self, Error> {
        let settings = settings_of(engine, image).await?;
        let profile = engine.ask_profile().await?;
        let mut request = for_script(&profile, image, &settings, script);
        if let Network::Host { variables } = network {
            request.env = Some(variables);
            request.host_config.get_or_insert_default().network_mode = Some("host".into());
        }

        let container = format!("connectd-build-{:08x}", rand::random::<u32>());
        let options = CreateContainerOptionsBuilder::new()
            .name(&container)
            .build();
        let created = engine.docker.create_container(Some(options), request).await;
        created.map_err(failed("create the container"))?;
        Ok(Self {
            engine: Engine {
                docker: engine.docker.clone().with_timeout(IMPORT_TIME),
                ..engine.clone()
            },
            container,
            settings,
        })
    }

    /// Returns the content of one of the image's files. `None` if it has no regular file there.
    pub(crate) async fn read(&self, path: &str) -> Result<Option<Vec<u8>>, Error> {
        let options = DownloadFromContainerOptionsBuilder::new()
            .path(path)
            .build();
        let docker = &self.engine.docker;
        let chunks = docker.download_from_container(&self.container, Some(options));
        let archive = match chunks.try_collect::<Vec<_>>().await {
            Ok(chunks) => chunks.concat(),
            Err(error) if is_missing(&error) => return Ok(None),
            Err(error) => return Err(failed("read the image")(error)),
        };
        first_file(&archive).map_err(|error| Error::Engine {
            action: "read the image",
            said: error.to_string(),
        })
    }

    /// Writes a tar archive of one of the container's folders to `file`.
    pub(crate) async fn download(&self, folder: &str, file: &Path) -> Result<(), Error> {
        let options = DownloadFromContainerOptionsBuilder::new()
            .path(folder)
            .build();
        let docker = &self.engine.docker;
        let chunks = docker.download_from_container(&self.container, Some(options));
        save(chunks, file).await
    }

    /// Unpacks a tar archive in the container's `folder`.
    pub(crate) async fn upload(&self, archive: &Path, folder: &str) -> Result<(), Error> {
        let archive = fs_err::tokio::File::open(archive).await;
        let content = ReaderStream::with_capacity(archive.map_err(Error::ImageUnsaved)?, 1 << 16);
        let options = UploadToContainerOptionsBuilder::new().path(folder).build();
        let body = bollard::body_try_stream(content);
        let docker = &self.engine.docker;
        let uploaded = docker.upload_to_container(&self.container, Some(options), body);
        uploaded.await.map_err(failed("copy into the container"))
    }

    /// Runs the script, gives its output to `show`, and returns whether it succeeded.
    pub(crate) async fn run(&self, mut show: impl FnMut(&[u8])) -> Result<bool, Error> {
        let docker = &self.engine.docker;
        let watching = failed("watch the container");
        let options = AttachContainerOptionsBuilder::new()
            .stream(true)
            .stdout(true)
            .stderr(true)
            .build();
        let attached = docker.attach_container(&self.container, Some(options));
        let mut attached = attached.await.map_err(&watching)?;

        self.engine.start(&self.container).await?;
        while let Some(output) = attached.output.try_next().await.map_err(&watching)? {
            show(&output.into_bytes());
        }
        self.engine.wait(&self.container).await?;
        let found = docker.inspect_container(&self.container, None).await;
        let state = found.map_err(&watching)?.state.unwrap_or_default();
        Ok(state.exit_code == Some(0))
    }

    /// Makes the image `name` of the container's files, with the first image's settings.
    pub(crate) async fn commit(&self, name: &ImageRef) -> Result<(), Error> {
        let mut options = CommitContainerOptionsBuilder::new()
            .container(&self.container)
            .repo(name.name())
            .tag(name.tag());
        if Product::of(&self.engine.about) == Product::Podman {
            options = options.changes(&podman::changes_to_restore(&self.settings));
        }
        let docker = &self.engine.docker;
        let committed = docker.commit_container(options.build(), self.settings.clone());
        committed.await.map_err(failed("save the image"))?;
        Ok(())
    }

    /// Writes a tar archive of all the container's files to `file`.
    pub(crate) async fn export(&self, file: &Path) -> Result<(), Error> {
        save(self.engine.docker.export_container(&self.container), file).await
    }

    /// Removes the container.
    pub(crate) async fn remove(self) -> Result<(), Error> {
        self.engine.remove(&self.container).await
    }
}

impl Engine {
    /// Gives another name to `image`, which is an id or a name.
    pub(crate) async fn tag(&self, image: &str, name: &ImageRef) -> Result<(), Error> {
        let options = TagImageOptionsBuilder::new()
            .repo(name.name())
            .tag(name.tag())
            .build();
        let tagged = self.docker.tag_image(image, Some(options)).await;
        tagged.map_err(failed("name the image"))
    }
}

/// Returns an image's settings as a commit takes them.
async fn settings_of(engine: &Engine, image: &Image) -> Result<ContainerConfig, Error> {
    let found = engine.inspect(&image.id).await;
    let found = found.map_err(failed("look for the image"))?;
    let own = found.and_then(|found| found.config).unwrap_or_default();
    Ok(ContainerConfig {
        // An empty list, because the engine fills in a missing one from the container.
        entrypoint: Some(own.entrypoint.unwrap_or_default()),
        user: own.user,
        exposed_ports: own.exposed_ports,
        env: own.env,
        cmd: own.cmd,
        healthcheck: own.healthcheck,
        args_escaped: own.args_escaped,
        volumes: own.volumes,
        working_dir: own.working_dir,
        on_build: own.on_build,
        labels: own.labels,
        stop_signal: own.stop_signal,
        shell: own.shell,
        ..Default::default()
    })
}

/// Returns the settings of the container.
///
/// A commit keeps each of them that the image leaves unset, so there are no labels, variables or mounts.
fn for_script(
    profile: &Profile,
    image: &Image,
    own: &ContainerConfig,
    script: &str,
) -> ContainerCreateBody {
    let has_user = own.user.as_ref().is_some_and(|user| !user.is_empty());
    let host = HostConfig {
        network_mode: Some("none".into()),
        security_opt: Some(vec!["no-new-privileges".into()]),
        ulimits: Some(ulimits::for_engine(profile)),
        log_config: Some(HostConfigLogConfig {
            typ: Some("none".into()),
            config: None,
        }),
        ..Default::default()
    };
    ContainerCreateBody {
        image: Some(image.id.clone()),
        entrypoint: Some(["/bin/sh", "-ec", script].map(str::to_owned).into()),
        user: has_user.then(|| "0:0".to_owned()),
        host_config: Some(host),
        ..Default::default()
    }
}

async fn save(
    chunks: impl Stream<Item = Result<Bytes, ApiError>>,
    file: &Path,
) -> Result<(), Error> {
    let written = write_to_file(chunks.map_err(as_io_error), file).await;
    written.map_err(|error| Error::Engine {
        action: "copy out of the container",
        said: error.to_string(),
    })
}

fn first_file(archive: &[u8]) -> io::Result<Option<Vec<u8>>> {
    let mut archive = tar::Archive::new(archive);
    let Some(mut entry) = archive.entries()?.next().transpose()? else {
        return Ok(None);
    };
    if !entry.header().entry_type().is_file() {
        return Ok(None);
    }
    let mut content = Vec::new();
    entry.read_to_end(&mut content)?;
    Ok(Some(content))
}
