//! Finding and importing images.

use std::time::Duration;

use bollard::errors::Error;
use bollard::query_parameters::{CreateImageOptionsBuilder, InspectImageOptions};
use bytes::Bytes;
use connect_policy::ImageRef;
use connect_protocol::Reason;
use futures_util::{Stream, TryStreamExt};

use super::Engine;
use super::engine::{failed, is_missing};

#[derive(Debug, Clone)]
pub struct Image {
    /// Containers are made from this, so a tag that moves meanwhile changes nothing.
    pub id: String,
    /// `NAME=value`
    pub env: Vec<String>,
    pub volumes: Vec<String>,
    /// These four matter to a service only.
    pub entrypoint: Vec<String>,
    pub command: Vec<String>,
    pub working_dir: Option<String>,
    pub ports: Vec<u16>,
}

impl Engine {
    pub async fn find(&self, image: &ImageRef) -> Result<Option<Image>, Reason> {
        // An image that was built or loaded here has no digest from a registry, so its id pins it.
        let names = match image.digest() {
            Some(digest) => vec![format!("{}@{digest}", image.name()), digest.to_owned()],
            None => vec![format!("{}:{}", image.name(), image.tag())],
        };
        for name in names {
            let found = match self.docker.inspect_image(&name, None::<InspectImageOptions>).await {
                Err(error) if is_missing(&error) => continue,
                found => found.map_err(failed("look for the image"))?,
            };
            let config = found.config.unwrap_or_default();
            let ports = config.exposed_ports.into_iter().flatten();
            return Ok(Some(Image {
                id: found.id.unwrap_or(name),
                env: config.env.unwrap_or_default(),
                volumes: config
                    .volumes
                    .into_iter()
                    .flatten()
                    .map(|path| path.trim_end_matches('/').to_owned())
                    .collect(),
                entrypoint: config.entrypoint.unwrap_or_default(),
                command: config.cmd.unwrap_or_default(),
                working_dir: config.working_dir.filter(|folder| !folder.is_empty()),
                ports: ports.filter_map(|port| port.trim_end_matches("/tcp").parse().ok()).collect(),
            }));
        }
        Ok(None)
    }

    /// Makes an image of a tar archive of its files. An error in the stream leaves no image.
    pub async fn import(
        &self,
        image: &ImageRef,
        archive: impl Stream<Item = std::io::Result<Bytes>> + Send + 'static,
    ) -> Result<(), Reason> {
        let options = CreateImageOptionsBuilder::new().from_src("-").repo(image.name()).tag(image.tag());
        let patient = self.docker.clone().with_timeout(Duration::from_secs(3600));
        let updates =
            patient.create_image(Some(options.build()), Some(bollard::body_try_stream(archive)), None);
        updates.try_for_each(async |_| Ok::<_, Error>(())).await.map_err(failed("import the image"))
    }
}
