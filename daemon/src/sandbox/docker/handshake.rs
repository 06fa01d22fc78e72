//! Waits for a new container's shim to connect, and gives it its grant.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use connect_policy::{Command, Grant, Tool};
use connect_shim::{FromShim, INBOX, ToShim};
use tokio::net::UnixStream;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::engine::Engine;
use super::provided::Provided;
use super::provision::Provision;
use super::{settings, ulimits};
use crate::sandbox::channel::{Channel, Frames};
use crate::sandbox::error::Error;

/// The time for a shim to answer, on a machine that is starting many containers.
const ANSWER_TIME: Duration = Duration::from_secs(60);

/// The socket to a shim that has taken its grant.
pub(super) struct Connection {
    pub(super) channel: Arc<Channel>,
    pub(super) frames: Frames,
    /// Has the task that writes to the socket.
    pub(super) tasks: JoinSet<()>,
}

/// Returns once the shim of the started `container` says that it enforces the grant.
pub(super) async fn connect(
    engine: &Engine,
    container: &str,
    provided: &Provided,
    grant: &Grant,
    provision: &Provision,
) -> Result<Connection, Error> {
    let handshake = async {
        let socket = accept(engine, container, provided)
            .await
            .map_err(no_answer)?;
        give_grant(socket, for_shim(grant, provision)).await
    };
    let answered = timeout(ANSWER_TIME, handshake).await;
    match answered.unwrap_or_else(|_| Err(no_answer("it said nothing for a minute"))) {
        Err(silence @ Error::NoAnswer(_)) => {
            let death = engine.death_of(container).await?;
            Err(death.map_or(silence, Error::DiedAtStart))
        }
        answered => answered,
    }
}

async fn accept(engine: &Engine, container: &str, provided: &Provided) -> io::Result<UnixStream> {
    let accepted = tokio::select! {
        biased;
        accepted = provided.listener.accept() => accepted,
        _ = engine.wait(container) => Err(io::ErrorKind::UnexpectedEof.into()),
    };
    // From here on nothing can connect.
    fs_err::remove_file(&provided.socket)?;
    let (socket, _address) = accepted?;
    Ok(socket)
}

async fn give_grant(socket: UnixStream, grant: connect_shim::Grant) -> Result<Connection, Error> {
    let (reading, writing) = socket.into_split();
    let (channel, writer) = Channel::new(writing);
    let mut frames = Frames::new(reading);
    let mut tasks = JoinSet::new();
    tasks.spawn(writer);

    channel.tell(&ToShim::Start(grant));
    let frame = frames.next().await.map_err(no_answer)?;
    let (answer, _payload) = connect_shim::decode(&frame).map_err(no_answer)?;
    match answer {
        FromShim::Ready => Ok(Connection {
            channel,
            frames,
            tasks,
        }),
        FromShim::Unfit { why } => Err(Error::Unfit(why)),
        _ => Err(no_answer(io::ErrorKind::InvalidData)),
    }
}

fn no_answer(why: impl ToString) -> Error {
    Error::NoAnswer(why.to_string())
}

/// Returns the part of the grant that the shim enforces.
fn for_shim(grant: &Grant, provision: &Provision) -> connect_shim::Grant {
    let mut writable: Vec<_> = provision
        .volumes
        .iter()
        .map(|volume| volume.target.clone())
        .collect();
    writable.push(INBOX.to_owned());
    connect_shim::Grant {
        read: grant.tools.contains(&Tool::Read),
        search: grant.tools.contains(&Tool::Search),
        edit: grant.tools.contains(&Tool::Edit),
        spawn: provision.may_spawn,
        any_code: provision
            .commands
            .iter()
            .flatten()
            .any(|entry| is_interpreter(entry)),
        may_reserve: grant.is_service(),
        as_root: provision.as_root,
        commands: provision.commands.clone(),
        writable,
        env: provision.env.clone().into_iter().collect(),
        memory: grant.limits.memory.0,
        processes: grant.limits.processes.into(),
        cpu_quota: settings::cpu_quota(grant.limits.cpus).unsigned_abs(),
        open_files: ulimits::open_files(),
        may_dump_core: !ulimits::host_takes_core_dumps(),
    }
}

fn is_interpreter(entry: &str) -> bool {
    let command = entry.parse::<Command>();
    command.is_ok_and(|command| command.allows_any_code().is_some())
}
