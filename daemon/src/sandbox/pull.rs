//! Pulling an image that is missing or stale. The credential goes to the engine, never to a container.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use bollard::auth::DockerCredentials;
use bollard::query_parameters::CreateImageOptionsBuilder;
use bytesize::ByteSize;
use connect_policy::{DEFAULT_IMAGE, ImageRef, RepoUrl};
use connect_protocol::{Reason, ReasonCode};
use futures_util::TryStreamExt;
use secrecy::ExposeSecret;

use super::engine::describe;
use super::{Engine, Image};
use crate::config::Config;
use crate::journal::Events;
use crate::store::digest;

/// A pull that shows no progress for this long has failed.
const STALLED: Duration = Duration::from_secs(600);

#[derive(Clone, Copy)]
pub struct Pulling<'a> {
    pub engine: &'a Engine,
    pub config: &'a Config,
    /// The attempt's, which decides what credentials it may use.
    pub repository: &'a RepoUrl,
    pub events: &'a Events,
}

impl Pulling<'_> {
    pub async fn image(self, image: &ImageRef) -> Result<Image, Reason> {
        let missing =
            |fix: &str| Reason::new(ReasonCode::Host, format!("the image {image} is missing; {fix}"));
        match self.engine.find(image).await? {
            Some(found) if image.digest().is_some() || !self.is_due(image, &found) => return Ok(found),
            // A registry that is down must not stop work that has an image.
            Some(_) => self.pull(image).await.unwrap_or_else(|why| {
                self.events.note(format!("using the copy of {image} that is here: {why}"))
            }),
            None if image.name() == DEFAULT_IMAGE => {
                return Err(missing("build it with `connectd image build`"));
            }
            None if image.is_local() => {
                return Err(missing("build it on this machine: images under localhost/ are never pulled"));
            }
            None => {
                self.pull(image).await.map_err(|why| {
                    let fix = "check its name, and for a private one add [credentials.NAME] for the registry";
                    Reason::new(ReasonCode::Host, format!("cannot pull {image}: {why}; {fix}"))
                })?;
            }
        }
        let found = self.engine.find(image).await?.ok_or_else(|| missing("the registry sent another"))?;
        if image.digest().is_none() {
            let mark = self.mark(image);
            drop(
                fs::create_dir_all(mark.parent().unwrap_or(&mark)).and_then(|()| fs::write(&mark, &found.id)),
            );
        }
        Ok(found)
    }

    /// Holds the id that connectd last pulled for a tag. The engine cannot tell a pulled image from one built here.
    fn mark(self, image: &ImageRef) -> PathBuf {
        self.config.state_dir.join("pulled").join(digest(&[image.name(), image.tag()]))
    }

    /// Whether it is time to pull the tag again. If so, the next time is counted from now.
    fn is_due(self, image: &ImageRef, found: &Image) -> bool {
        let mark = self.mark(image);
        let age =
            fs::metadata(&mark).and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
        let is_due = fs::read_to_string(&mark).is_ok_and(|pulled| pulled == found.id)
            && age.is_none_or(|age| age >= self.config.refresh_images.0);
        if is_due {
            drop(fs::write(mark, &found.id));
        }
        is_due
    }

    fn login(self, image: &ImageRef) -> Result<Option<DockerCredentials>, String> {
        let registry = image.registry();
        let host = registry.rsplit_once(':').map_or(registry.as_str(), |(host, _port)| host);
        let Some((name, credential)) = self.config.credential_for(host, self.repository) else {
            return Ok(None);
        };
        let token = credential.source()?.read().map_err(|error| format!("[credentials.{name}]: {error}"))?;
        Ok(Some(DockerCredentials {
            username: Some(credential.username.clone().unwrap_or("x-access-token".to_owned())),
            password: Some(token.expose_secret().to_owned()),
            serveraddress: Some(registry.clone()),
            ..Default::default()
        }))
    }

    async fn pull(self, image: &ImageRef) -> Result<(), String> {
        self.events.note(format!("pulling {image}"));
        let options = CreateImageOptionsBuilder::new()
            .from_image(image.name())
            .tag(image.digest().unwrap_or(image.tag()));
        let mut updates = self.engine.docker.create_image(Some(options.build()), None, self.login(image)?);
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
                self.events.note(format!("pulling {image}: {done} of {all}"));
                told = Instant::now();
            }
        }
        self.events.note(format!("pulled {image}"));
        Ok(())
    }
}
