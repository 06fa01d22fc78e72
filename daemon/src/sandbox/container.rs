//! A container's life: start, stop, remove.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bollard::query_parameters::CreateContainerOptionsBuilder;
use connect_policy::{Command, Grant, Id, Limits, Tool};
use connect_protocol::{Reason, ReasonCode};
use connect_shim::{FromShim, INBOX, Resource, ToShim};
use tokio::net::UnixStream;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::channel::{Channel, Frames, exceeded};
use super::engine::{describe, failed};
use super::provided::Provided;
use super::{Engine, Image, Provision, Shim, settings};
use crate::journal::Events;
use crate::store::{Cache, Scratch};

/// For a shim to greet the daemon, on a machine that is starting many containers.
const GREETING: Duration = Duration::from_secs(60);

/// For a shim to exit by itself once the daemon has hung up.
const GRACE: Duration = Duration::from_secs(1);

pub struct Spec<'a> {
    pub attempt: &'a Id,
    pub image: &'a Image,
    pub grant: &'a Grant,
    pub provision: &'a Provision,
    pub scratch: &'a Scratch,
    pub cache: &'a Cache,
    pub working_dir: &'a str,
    /// For a service: the sandbox whose loopback it shares.
    pub beside: Option<&'a Sandbox>,
}

pub struct StartError {
    pub reason: Reason,
    /// The engine could not mount an overlay. Plain folders may work.
    pub overlay: bool,
}

impl From<Reason> for StartError {
    fn from(reason: Reason) -> Self {
        Self { reason, overlay: false }
    }
}

pub struct Sandbox {
    engine: Engine,
    pub(super) name: String,
    shim: Shim,
    /// They hold the socket, and the shim exits when that closes.
    tasks: JoinSet<()>,
}

impl Sandbox {
    /// Must run to its end, or the engine could create a container that nobody removes.
    pub async fn start(engine: &Engine, spec: &Spec<'_>, events: &Events) -> Result<Self, StartError> {
        let name = format!("connectd-{}-{:08x}", spec.attempt, rand::random::<u32>());
        let started = Self::start_as(engine, &name, spec, events).await;
        if started.is_err() {
            drop(engine.remove(&name).await);
        }
        started
    }

    async fn start_as(
        engine: &Engine,
        name: &str,
        spec: &Spec<'_>,
        events: &Events,
    ) -> Result<Self, StartError> {
        let unusable = |error| Reason::new(ReasonCode::Host, format!("cannot write to `state_dir`: {error}"));
        let provided = Provided::create(&spec.scratch.fresh("files"), spec.cache, spec.provision)
            .await
            .map_err(unusable)?;
        let options = CreateContainerOptionsBuilder::new().name(name).build();
        let created =
            engine.docker.create_container(Some(options), settings::sandbox(engine, spec, &provided.mounts));
        let warnings = created.await.map_err(failed("create the container"))?.warnings;
        if let Some(warning) = warnings.iter().find(|warning| warning.contains("discarded")) {
            return Err(Reason::new(
                ReasonCode::Host,
                format!("this host cannot enforce the limits: {warning}"),
            )
            .into());
        }
        warnings.iter().for_each(|warning| events.note(format!("the engine warns: {warning}")));

        engine.docker.start_container(name, None).await.map_err(|error| StartError {
            overlay: describe(&error).contains("lowerdir"),
            reason: failed("start the container")(error),
        })?;
        let greeted = async {
            let accepted = tokio::select! {
                biased;
                accepted = provided.listener.accept() => accepted,
                _ = engine.wait(name) => Err(io::ErrorKind::UnexpectedEof.into()),
            };
            // From here on nothing can connect.
            std::fs::remove_file(&provided.socket)?;
            greet(accepted?.0, spec).await
        };
        let silent = |why: &dyn std::fmt::Display| {
            let fix =
                "the engine must be on this machine, not rootless, and see `state_dir` at the same path";
            Reason::new(ReasonCode::Host, format!("the sandbox did not answer ({why}); {fix}"))
        };
        let Greeted { channel, frames, mut tasks } = timeout(GREETING, greeted)
            .await
            .map_err(|late| silent(&late))?
            .map_err(|error| silent(&error))?
            .map_err(|why| Reason::new(ReasonCode::Host, why))?;

        let limits = spec.grant.limits.clone();
        tasks.spawn(listen(channel.clone(), frames, engine.clone(), name.to_owned(), events.clone(), limits));
        Ok(Self { engine: engine.clone(), name: name.to_owned(), shim: Shim(channel), tasks })
    }

    pub fn shim(&self) -> &Shim {
        &self.shim
    }

    /// Returns once the engine says that every process is dead.
    pub async fn stop(&mut self) -> Result<(), Reason> {
        self.tasks.shutdown().await;
        self.shim.0.close();
        if let Ok(Ok(())) = timeout(GRACE, self.engine.wait(&self.name)).await {
            return Ok(());
        }
        // It may have stopped by now, which the wait shows.
        drop(self.engine.docker.kill_container(&self.name, None).await);
        let late = Reason::new(ReasonCode::Host, "the engine did not stop the container in 2 minutes");
        timeout(Duration::from_secs(120), self.engine.wait(&self.name)).await.unwrap_or(Err(late))
    }

    pub async fn remove(&self) -> Result<(), Reason> {
        self.engine.remove(&self.name).await
    }
}

struct Greeted {
    channel: Arc<Channel>,
    frames: Frames,
    tasks: JoinSet<()>,
}

/// The inner error is the shim's reason for not taking the grant.
async fn greet(socket: UnixStream, spec: &Spec<'_>) -> io::Result<Result<Greeted, String>> {
    let (reading, writing) = socket.into_split();
    let ((channel, writer), mut frames, mut tasks) =
        (Channel::new(writing), Frames::new(reading), JoinSet::new());
    tasks.spawn(writer);
    channel.tell(&ToShim::Start(shim_grant(spec)));
    match connect_shim::decode(&frames.next().await?)?.0 {
        FromShim::Ready => Ok(Ok(Greeted { channel, frames, tasks })),
        FromShim::Unfit { why } => Ok(Err(why)),
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}

fn shim_grant(Spec { grant, provision, beside, .. }: &Spec<'_>) -> connect_shim::Grant {
    let commands =
        provision.commands.as_ref().map(|listed| [listed.as_slice(), &provision.programs].concat());
    let is_interpreter =
        |entry: &String| entry.parse().is_ok_and(|command: Command| command.allows_any_code().is_some());
    connect_shim::Grant {
        read: grant.tools.contains(&Tool::Read),
        search: grant.tools.contains(&Tool::Search),
        edit: grant.tools.contains(&Tool::Edit),
        spawn: provision.spawns,
        any_code: commands.iter().flatten().any(is_interpreter),
        may_reserve: beside.is_some(),
        commands,
        writable: provision
            .volumes
            .iter()
            .map(|volume| volume.target.clone())
            .chain([INBOX.into()])
            .collect(),
        env: provision.env.clone().into_iter().collect(),
        memory: grant.limits.memory.0,
        processes: grant.limits.processes.into(),
    }
}

/// Ends the attempt if the shim ends first.
async fn listen(
    channel: Arc<Channel>,
    frames: Frames,
    engine: Engine,
    name: String,
    events: Events,
    limits: Limits,
) {
    let error = channel.listen(frames, &events, &limits).await;
    let reason = if error.kind() == io::ErrorKind::InvalidData {
        Reason::new(ReasonCode::Sandbox, format!("the shim broke its protocol: {error}"))
    } else {
        drop(timeout(Duration::from_secs(5), engine.wait(&name)).await);
        match engine.docker.inspect_container(&name, None).await.map(|found| found.state.unwrap_or_default())
        {
            Ok(state) if state.oom_killed == Some(true) => exceeded(Resource::Memory, &limits),
            Ok(state) => {
                let status = state.exit_code.unwrap_or_default();
                Reason::new(
                    ReasonCode::Sandbox,
                    format!("the container died with status {status}; run the phase again"),
                )
            }
            Err(error) => failed("keep the container")(error),
        }
    };
    events.end(reason);
    channel.close();
}
