//! Finding, pulling and importing images.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use bollard::errors::Error;
use bollard::query_parameters::{CreateImageOptionsBuilder, InspectImageOptions};
use bytes::Bytes;
use bytesize::ByteSize;
use connect_policy::{DEFAULT_IMAGE, ImageRef};
use connect_protocol::{Reason, ReasonCode};
use futures_util::{Stream, TryStreamExt};

use super::Engine;
use super::engine::{describe, failed, is_missing};
use crate::journal::Events;

/// A pull that shows no progress for this long has failed.
const STALLED: Duration = Duration::from_secs(600);

#[derive(Debug, Clone)]
pub struct Image {
    /// Containers are made from this, so a tag that moves meanwhile changes nothing.
    pub id: String,
    /// `NAME=value`
    pub env: Vec<String>,
    pub volumes: Vec<String>,
}

impl Engine {
    /// Pulls the image if the engine lacks it.
    pub async fn image(&self, image: &ImageRef, events: &Events) -> Result<Image, Reason> {
        if let Some(found) = self.find(image).await? {
            return Ok(found);
        }
        let missing =
            |fix: &str| Reason::new(ReasonCode::Host, format!("the image {image} is missing; {fix}"));
        if image.name() == DEFAULT_IMAGE {
            return Err(missing("build it with `connectd image build`"));
        }
        if image.is_local() {
            return Err(missing("build it on this machine: images under localhost/ are never pulled"));
        }
        self.pull(image, events).await.map_err(|why| {
            Reason::new(
                ReasonCode::Host,
                format!("cannot pull {image}: {why}; check the name, or load the image by hand"),
            )
        })?;
        self.find(image).await?.ok_or_else(|| missing("the registry sent another"))
    }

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
            let (env, volumes) = (config.env.unwrap_or_default(), config.volumes.unwrap_or_default());
            return Ok(Some(Image { id: found.id.unwrap_or(name), env, volumes }));
        }
        Ok(None)
    }

    async fn pull(&self, image: &ImageRef, events: &Events) -> Result<(), String> {
        events.note(format!("pulling {image}"));
        let options = CreateImageOptionsBuilder::new()
            .from_image(image.name())
            .tag(image.digest().unwrap_or(image.tag()));
        let mut updates = self.docker.create_image(Some(options.build()), None, None);
        let (mut layers, mut told) = (HashMap::new(), Instant::now());
        loop {
            let update = tokio::time::timeout(STALLED, updates.try_next()).await.map_err(|_| "it stalled")?;
            let Some(update) = update.map_err(|error| describe(&error))? else { break };
            if let (Some(layer), Some(progress), Some("Downloading")) =
                (update.id, update.progress_detail, update.status.as_deref())
            {
                layers.insert(
                    layer,
                    [progress.current, progress.total].map(|bytes| bytes.unwrap_or(0).unsigned_abs()),
                );
            }
            if told.elapsed() > Duration::from_secs(2) {
                let [done, all] =
                    [0, 1].map(|which| ByteSize(layers.values().map(|layer| layer[which]).sum()));
                events.note(format!("pulling {image}: {done} of {all}"));
                told = Instant::now();
            }
        }
        events.note(format!("pulled {image}"));
        Ok(())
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
