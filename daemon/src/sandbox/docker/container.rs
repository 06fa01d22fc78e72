//! Creates, starts, stops and removes one container.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use bollard::query_parameters::CreateContainerOptionsBuilder;
use connect_policy::Grant;
use connect_shim::Resource;
use fs_err::File;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::engine::{self, Engine, see_through};
use super::handshake::{self, Connection};
use super::images::find::Image;
use super::mounts;
use super::processors::{self, Processors};
use super::profile::Profile;
use super::provided::Provided;
use super::provision::Provision;
use super::settings::{self, Request, SandboxSettings};
use crate::journal::Events;
use crate::sandbox::channel::{Channel, Frames};
use crate::sandbox::context::SandboxContext;
use crate::sandbox::error::Error;
use crate::sandbox::limits::LimitReasons;
use crate::sandbox::role::Role;
use crate::sandbox::shim::Shim;

/// The time for a shim to exit by itself once the daemon has hung up.
const EXIT_GRACE: Duration = Duration::from_secs(1);
/// The time for the engine to report a killed container as dead.
const KILL_TIME: Duration = Duration::from_secs(120);

/// All that it takes to create a container for one role.
pub(super) struct ContainerContext<'a> {
    /// Its events are labelled with the role.
    pub(super) sandbox: SandboxContext<'a>,
    pub(super) engine: &'a Engine,
    pub(super) profile: &'a Profile,
    /// The name of the OCI runtime.
    pub(super) runtime: &'a str,
    pub(super) image: &'a Image,
    pub(super) role: Role,
    /// The role's own part of the attempt's grant.
    pub(super) grant: Grant,
}

/// A container whose shim has taken its grant.
pub(super) struct Container {
    engine: Engine,
    names: Names,
    /// Its SELinux label or AppArmor profile, as the shim has found it.
    pub(super) label: Option<String>,
    shim: Shim,
    /// They hold the socket, and the shim exits when that closes.
    tasks: JoinSet<()>,
    /// `None` if it may use all that the host has.
    processors: Option<Processors>,
}

/// What the engine has of one container.
#[derive(Clone)]
struct Names {
    container: String,
    /// The volumes that do not go with the container.
    volumes: Vec<String>,
}

impl Names {
    async fn remove(&self, engine: &Engine) -> Result<(), Error> {
        engine.remove(&self.container).await?;
        for volume in &self.volumes {
            engine.remove_volume(volume).await?;
        }
        Ok(())
    }
}

impl Container {
    /// Starts a container, and checks its mounts. With `beside`, it shares that container's loopback.
    ///
    /// It gives up by itself when the attempt is ended. Do not drop the future, or the engine could create
    /// a container that nobody removes.
    pub(super) async fn start(
        context: &ContainerContext<'_>,
        provision: &Provision,
        beside: Option<&Self>,
    ) -> Result<Self, Error> {
        let attempt = context.sandbox.attempt;
        let mut names = Names {
            container: format!("connectd-{attempt}-{:08x}", rand::random::<u32>()),
            volumes: Vec::new(),
        };
        let started = Box::pin(Self::start_as(&mut names, context, provision, beside)).await;
        if started.is_err() {
            // The first error is the cause. What cannot be removed now goes with the scratch folder.
            drop(see_through(&context.sandbox.events, names.remove(context.engine)).await);
        }
        started
    }

    /// Does the work of [`Self::start`], and adds each volume to `names` before it is made.
    async fn start_as(
        names: &mut Names,
        context: &ContainerContext<'_>,
        provision: &Provision,
        beside: Option<&Self>,
    ) -> Result<Self, Error> {
        let events = &context.sandbox.events;
        let folder = context.sandbox.scratch.fresh("files");
        let mut provided = Provided::create(&folder, context.sandbox.cache, provision).await?;
        let pinning = match processors::shown(context.grant.limits.cpus) {
            Some(count) => Some((count, provided.replace_processor_list()?)),
            None => None,
        };
        let mounts = mounts::of_sandbox(
            context.profile.product,
            context.image,
            provision,
            &provided.mounts,
        );
        let request = settings::sandbox(SandboxSettings {
            name: &names.container,
            profile: context.profile,
            runtime: context.runtime,
            image: &context.image.id,
            grant: &context.grant,
            mounts: &mounts,
            entrypoint: &provided.entrypoint,
            working_dir: &provision.working_dir,
            as_root: provision.as_root,
            labels: context.engine.labels(context.sandbox.attempt),
            beside: beside.map(Self::name),
        })?;
        let volumes = request.volumes.iter();
        names.volumes = volumes.map(|volume| volume.name.clone()).collect();
        see_through(events, create(&names.container, context, request)).await?;

        let starting = async {
            let mut container = Self::boot(names, context, provision, &provided).await?;
            let survey = mounts::verify(&mounts, &container.shim).await?;
            container.label = survey.label;
            if let Some((count, list)) = pinning {
                container.pin(count, list).await?;
            }
            Ok(container)
        };
        tokio::select! {
            biased;
            reason = events.ended() => Err(reason.into()),
            started = starting => started,
        }
    }

    /// Starts the created container, and waits until its shim has taken the grant.
    async fn boot(
        names: &Names,
        context: &ContainerContext<'_>,
        provision: &Provision,
        provided: &Provided,
    ) -> Result<Self, Error> {
        let engine = context.engine;
        let name = &names.container;
        engine.start(name).await?;
        let Connection {
            channel,
            frames,
            mut tasks,
        } = handshake::connect(engine, name, provided, &context.grant, provision).await?;

        let listener = Listener {
            engine: engine.clone(),
            name: name.to_owned(),
            role: context.role.clone(),
            events: context.sandbox.events.clone(),
            limits: LimitReasons::new(&context.role, &context.grant),
        };
        tasks.spawn(listener.run(channel.clone(), frames));
        Ok(Self {
            engine: engine.clone(),
            names: names.clone(),
            label: None,
            shim: Shim::new(channel),
            tasks,
            processors: None,
        })
    }

    /// Keeps the container's programs on `count` processors, and writes their numbers to `list`.
    async fn pin(&mut self, count: usize, mut list: File) -> Result<(), Error> {
        let allowed = self.shim.processors().await.map_err(Error::Processors)?;
        let taken = Processors::take(&self.engine.state_dir, allowed, count)?;
        list.write_all(taken.list().as_bytes())?;
        self.shim
            .pin(&taken.numbers)
            .await
            .map_err(Error::Processors)?;
        self.processors = Some(taken);
        Ok(())
    }

    /// Returns the engine's name for the container.
    pub(super) fn name(&self) -> &str {
        &self.names.container
    }

    /// Returns the handle on the container's shim.
    pub(super) fn shim(&self) -> &Shim {
        &self.shim
    }

    /// Returns once the engine says that every process is dead.
    pub(super) async fn stop(&mut self) -> Result<(), Error> {
        self.tasks.shutdown().await;
        self.shim.close();
        self.processors = None;
        if let Ok(Ok(())) = timeout(EXIT_GRACE, self.engine.wait(self.name())).await {
            return Ok(());
        }
        // The kill fails if it has stopped by now, which the wait shows.
        drop(self.engine.docker.kill_container(self.name(), None).await);
        let waited = timeout(KILL_TIME, self.engine.wait(self.name())).await;
        waited.unwrap_or(Err(Error::NotStopped))
    }

    /// Returns a future that removes the container, and borrows nothing.
    pub(super) fn remove(&self) -> impl Future<Output = Result<(), Error>> + use<> {
        let engine = self.engine.clone();
        let names = self.names.clone();
        async move { names.remove(&engine).await }
    }

    /// Stops the container and removes it.
    pub(super) async fn discard(mut self) -> Result<(), Error> {
        self.stop().await?;
        self.remove().await
    }
}

/// Has the engine create the container. Fails if it will not enforce a limit.
async fn create(name: &str, context: &ContainerContext<'_>, request: Request) -> Result<(), Error> {
    for volume in &request.volumes {
        let attempt = context.sandbox.attempt;
        context.engine.create_volume(volume, attempt).await?;
    }
    let options = CreateContainerOptionsBuilder::new().name(name).build();
    let created = context
        .engine
        .docker
        .create_container(Some(options), request.container)
        .await;
    let warnings = created
        .map_err(engine::failed("create the container"))?
        .warnings;

    if let Some(warning) = warnings
        .iter()
        .find(|warning| engine::discards_a_limit(warning))
    {
        return Err(Error::LimitsDiscarded(warning.clone()));
    }
    for warning in warnings {
        context
            .sandbox
            .events
            .note(format!("the engine warns: {warning}"));
    }
    Ok(())
}

/// Hears a container's shim for as long as it runs.
struct Listener {
    engine: Engine,
    name: String,
    role: Role,
    events: Events,
    limits: LimitReasons,
}

impl Listener {
    /// Delivers the shim's messages, and ends the attempt if the shim ends first.
    async fn run(self, channel: Arc<Channel>, frames: Frames) {
        let error = channel.listen(frames, &self.events, &self.limits).await;
        let error = match error.kind() {
            io::ErrorKind::InvalidData => Error::Protocol(error),
            _ => self.cause_of_death().await,
        };
        self.events.end(error);
        channel.close();
    }

    async fn cause_of_death(&self) -> Error {
        match self.engine.death_of(&self.name).await {
            Ok(Some(death)) if death.ran_out_of_memory => self.limits.exceeded(Resource::Memory),
            Ok(Some(death)) => Error::Died {
                role: self.role.clone(),
                death,
            },
            Ok(None) => Error::Protocol(io::ErrorKind::UnexpectedEof.into()),
            Err(error) => error,
        }
    }
}
