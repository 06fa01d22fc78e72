//! Pulls an image that is missing or stale. The credential goes to the engine, never to a container.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use bollard::auth::DockerCredentials;
use bollard::models::CreateImageInfo;
use bollard::query_parameters::{CreateImageOptions, CreateImageOptionsBuilder};
use bytesize::ByteSize;
use connect_policy::{DEFAULT_IMAGE, ImageRef};
use futures_util::TryStreamExt;
use secrecy::ExposeSecret;
use tokio::time::timeout;

use super::find::Image;
use super::records::PullRecords;
use crate::sandbox::context::SandboxContext;
use crate::sandbox::docker::engine::{Engine, describe, failed};
use crate::sandbox::error::Error;

/// A pull that shows no progress for this long has failed.
const STALLED: Duration = Duration::from_secs(600);

/// The least time between two lines of progress in the log.
const NOTE_EVERY: Duration = Duration::from_secs(2);

/// Gets the images of one attempt.
pub(in crate::sandbox::docker) struct Puller<'a> {
    engine: &'a Engine,
    context: &'a SandboxContext<'a>,
    records: PullRecords,
}

impl<'a> Puller<'a> {
    /// Returns a puller that uses the credentials of the attempt's repository.
    pub(in crate::sandbox::docker) fn new(
        engine: &'a Engine,
        context: &'a SandboxContext<'a>,
    ) -> Self {
        Self {
            engine,
            context,
            records: PullRecords::new(&context.config.state_dir),
        }
    }

    /// Returns the image to run. connectd does not remove it while the value lives.
    pub(in crate::sandbox::docker) async fn image(&self, name: &ImageRef) -> Result<Image, Error> {
        let image = if name.is_local() {
            self.engine
                .find(name)
                .await?
                .ok_or_else(|| not_built(name))?
        } else {
            Box::pin(self.find_or_pull(name)).await?
        };
        self.records.remove_replaced(self.engine).await;
        Ok(image)
    }

    async fn find_or_pull(&self, name: &ImageRef) -> Result<Image, Error> {
        let refresh_after = self.context.config.refresh_images.0;
        // It stays held until its successor is.
        let earlier = self.find_and_hold(name).await?;
        match &earlier {
            None => self.pull(name).await.map_err(|why| Error::Pull {
                image: name.clone(),
                why,
            })?,
            Some(image) if name.digest().is_some() => {
                self.record(name, image)?;
                return Ok(image.clone());
            }
            Some(image) if self.records.is_stale(name, &image.id, refresh_after) => {
                self.refresh(name, image).await?
            }
            Some(image) => return Ok(image.clone()),
        }

        let Some(image) = self.find_and_hold(name).await? else {
            return Err(sent_another(name));
        };
        self.record(name, &image)?;
        Ok(image)
    }

    /// Pulls a tag again. A registry that is down does not stop work that has an image.
    async fn refresh(&self, name: &ImageRef, stale: &Image) -> Result<(), Error> {
        // The next refresh is counted from now, whether or not this one works.
        self.record(name, stale)?;
        self.records
            .expect_replacement(name, stale)
            .map_err(Error::PullUnrecorded)?;
        if let Err(why) = self.pull(name).await {
            self.context
                .events
                .note(format!("using the copy of {name} that is here: {why}"));
        }
        Ok(())
    }

    fn record(&self, name: &ImageRef, image: &Image) -> Result<(), Error> {
        let recorded = match name.digest() {
            Some(_) => self.records.pin(image),
            None => self.records.record(name, &image.id),
        };
        recorded.map_err(Error::PullUnrecorded)
    }

    async fn find_and_hold(&self, name: &ImageRef) -> Result<Option<Image>, Error> {
        while let Some(image) = self.engine.find(name).await? {
            let lock = self
                .records
                .hold(&image.id)
                .await
                .map_err(Error::PullUnrecorded)?;
            // Another attempt may have replaced and removed it before the lock was taken.
            let again = self.engine.find(name).await?;
            if again.is_some_and(|again| again.id == image.id) {
                return Ok(Some(image.held_by(lock)));
            }
        }
        Ok(None)
    }

    /// Has the engine pull the image. An error is the end of a sentence about it.
    async fn pull(&self, name: &ImageRef) -> Result<(), String> {
        let events = &self.context.events;
        events.note(format!("pulling {name}"));
        let mut updates =
            self.engine
                .docker
                .create_image(Some(options_for(name)), None, self.login(name)?);

        let mut progress = Progress::default();
        let mut last_note = Instant::now();
        loop {
            let update = timeout(STALLED, updates.try_next())
                .await
                .map_err(|_| "it stalled")?;
            let Some(update) = update.map_err(|error| describe(&error))? else {
                break;
            };
            progress.add(update);
            if last_note.elapsed() > NOTE_EVERY {
                events.note(format!("pulling {name}: {}", progress.describe()));
                last_note = Instant::now();
            }
        }
        events.note(format!("pulled {name}"));
        Ok(())
    }

    /// Returns the credential for the image's registry, if the attempt's repository may use one.
    fn login(&self, name: &ImageRef) -> Result<Option<DockerCredentials>, String> {
        let registry = name.registry();
        let host = registry
            .rsplit_once(':')
            .map_or(registry.as_str(), |(host, _port)| host);
        let Some((table, credential)) = self
            .context
            .config
            .credential_for(host, self.context.repository)
        else {
            return Ok(None);
        };
        let source = credential
            .token_source()
            .map_err(|error| error.to_string())?;
        let token = source
            .read()
            .map_err(|error| format!("[credentials.{table}]: {error}"))?;
        let username = credential.username.as_deref().unwrap_or("x-access-token");
        Ok(Some(DockerCredentials {
            username: Some(username.to_owned()),
            password: Some(token.expose_secret().to_owned()),
            serveraddress: Some(registry.clone()),
            ..Default::default()
        }))
    }
}

impl Engine {
    /// Returns an image that needs no credential, and pulls it unless the machine has it.
    pub(crate) async fn find_or_pull_public(&self, name: &ImageRef) -> Result<Image, Error> {
        if let Some(image) = self.find(name).await? {
            return Ok(image);
        }
        if name.is_local() {
            return Err(not_built(name));
        }
        let updates = self
            .docker
            .create_image(Some(options_for(name)), None, None);
        let pulled = updates.try_for_each(async |_| Ok(())).await;
        pulled.map_err(failed("pull it"))?;
        self.find(name).await?.ok_or_else(|| sent_another(name))
    }
}

fn options_for(name: &ImageRef) -> CreateImageOptions {
    CreateImageOptionsBuilder::new()
        .from_image(&name.full_name())
        .tag(name.digest().unwrap_or(name.tag()))
        .build()
}

fn sent_another(name: &ImageRef) -> Error {
    Error::ImageMissing {
        image: name.clone(),
        fix: "the registry sent another",
    }
}

/// How far the download of each layer has come, by the layer's id.
#[derive(Default)]
struct Progress(HashMap<String, Download>);

struct Download {
    done: u64,
    total: u64,
}

impl Progress {
    fn add(&mut self, update: CreateImageInfo) {
        if update.status.as_deref() != Some("Downloading") {
            return;
        }
        if let (Some(layer), Some(detail)) = (update.id, update.progress_detail) {
            let done = detail.current.unwrap_or(0).unsigned_abs();
            let total = detail.total.unwrap_or(0).unsigned_abs();
            self.0.insert(layer, Download { done, total });
        }
    }

    fn describe(&self) -> String {
        let done = self.0.values().map(|layer| layer.done).sum();
        let total = self.0.values().map(|layer| layer.total).sum();
        format!("{} of {}", ByteSize(done), ByteSize(total))
    }
}

/// Returns the error for a missing image under `localhost/`.
fn not_built(name: &ImageRef) -> Error {
    let fix = if name.digest().is_some() {
        "no image of that name has this id, and an id counts only under the admitted name"
    } else if name.name() == DEFAULT_IMAGE {
        "build it with `connectd image build`"
    } else if name.is_of_devcontainer() {
        "the dev container needs a build, and an attempt never builds; \
         run `connectd init` in an up-to-date clone of the repository on this machine"
    } else {
        "build it on this machine: images under localhost/ are never pulled"
    };
    Error::ImageMissing {
        image: name.clone(),
        fix,
    }
}
