//! Runs a server in a sandbox of its own, and talks to it over its standard input and output.
//!
//! That sandbox has its own network and gateway, and no file of the phase's. Only the daemon has its pipes.

use std::io;
use std::sync::Mutex;

use connect_policy::{McpGrant, StdioServer};
use connect_protocol::{Layer, Reason, ReasonCode};
use connect_shim::Invocation;
use rmcp::RoleClient;
use rmcp::model::Tool;
use rmcp::transport::async_rw::AsyncRwTransport;
use secrecy::ExposeSecret;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::connection::{Connection, LARGEST_MESSAGE};
use super::credentials;
use super::error::{Fault, cause};
use super::quota::Quota;
use crate::deadline::Deadline;
use crate::journal::{Event, Events, one_line};
use crate::sandbox::{self, Role, SandboxContext, SandboxSpec, Sandboxes, Shim, shell};

/// How much is kept of the end of what a server writes to standard error.
const KEPT_BYTES: usize = 4096;

/// The daemon's ends of a server's standard input and output.
pub(super) struct Pipes {
    input: Sender,
    output: Receiver,
}

impl Pipes {
    /// Opens the talk with the server, and returns it with all its tools.
    pub(super) async fn open(
        self,
        grant: &McpGrant,
        events: &Events,
    ) -> Result<(Connection, Vec<Tool>), Fault> {
        let quota = Quota::new(&grant.server.name, events);
        let output = Box::pin(quota.watch(self.output));
        let transport = AsyncRwTransport::<RoleClient, _, _>::new(output, self.input);
        let transport = transport.with_max_line_length(LARGEST_MESSAGE);
        Connection::open(transport, grant, quota, events).await
    }
}

/// One server that is yet to run.
pub(super) struct Program<'a> {
    /// Its place among the grant's MCP servers.
    pub(super) index: usize,
    pub(super) grant: &'a McpGrant,
    pub(super) server: &'a StdioServer,
    /// Gets its pipes once it has started.
    pub(super) pipes: oneshot::Sender<Pipes>,
}

impl Program<'_> {
    /// Runs the server until `done`. If it cannot start, or ends before that, so does the attempt.
    pub(super) async fn run(
        self,
        sandboxes: &Sandboxes<'_>,
        deadline: &Deadline,
        done: &CancellationToken,
    ) {
        let events = &sandboxes.context().events;
        let name = &self.grant.server.name;
        let errors = Mutex::<Vec<u8>>::default();
        if let Err(reason) = self
            .run_in_sandbox(sandboxes, deadline, done, &errors)
            .await
            && !done.is_cancelled()
        {
            events.end(reason);
        }
        let errors = errors.into_inner().expect("no panic while it is held");
        if events
            .end_reason()
            .is_some_and(|it| it.code == ReasonCode::Mcp)
            && !errors.is_empty()
        {
            events.note(format!("the last output of the MCP server {name}:"));
            events.emit(Event::Output(&errors));
        }
    }

    async fn run_in_sandbox(
        self,
        sandboxes: &Sandboxes<'_>,
        deadline: &Deadline,
        done: &CancellationToken,
        errors: &Mutex<Vec<u8>>,
    ) -> Result<(), Reason> {
        let name = &self.grant.server.name;
        let role = Role::McpServer {
            index: self.index,
            name: name.clone(),
        };
        let context = sandboxes.context().in_role(&role);
        let secrets = read_secrets(self.server, &context).map_err(|fault| fault.of(name))?;
        let container = &self.server.container;
        let image = sandboxes.image_of(&role).await?;
        let argv = image.command_line(container.command.as_deref());
        if argv.is_empty() {
            return Err(Fault::NoCommand.of(name).into());
        }
        let detail = format!("{name}: {} ({})", container.image, image.id);
        context
            .events
            .emit(Event::Enforced(Layer::new("mcp container", detail)));

        let work = async |shim: Shim| {
            let running = drive(&shim, argv, secrets, self.pipes, errors);
            match done.run_until_cancelled(running).await {
                Some(fault) => Err(fault.of(name).into()),
                None => Ok(()),
            }
        };
        let spec = SandboxSpec::new(role);
        Box::pin(sandbox::run(sandboxes, spec, deadline, work))
            .await?
            .ending()
    }
}

/// Returns the variables that hold the server's secrets. They go through the shim, and so are in no setting of the
/// engine's.
fn read_secrets(
    server: &StdioServer,
    context: &SandboxContext<'_>,
) -> Result<Vec<(String, String)>, Fault> {
    let mut variables = Vec::new();
    for (variable, name) in &server.secrets {
        let credential = credentials::secret(context.config, name, Some(context.repository))?;
        let source = credential
            .token_source()
            .map_err(|error| Fault::Machine(cause(&error)))?;
        let token = source
            .read()
            .map_err(|error| Fault::Machine(cause(&error)))?;
        variables.push((variable.to_string(), token.expose_secret().to_owned()));
    }
    Ok(variables)
}

/// Starts the server's program, hands over its pipes, and returns why it is no longer running.
async fn drive(
    shim: &Shim,
    argv: Vec<String>,
    secrets: Vec<(String, String)>,
    hand_over: oneshot::Sender<Pipes>,
    kept: &Mutex<Vec<u8>>,
) -> Fault {
    let (pipes, mut errors) = match open_pipes(shim).await {
        Ok(opened) => opened,
        Err(error) => return Fault::NotStarted(cause(&error)),
    };
    // Nobody waits for them if another server has failed.
    drop(hand_over.send(pipes));

    let keep_errors = async {
        let mut piece = [0; KEPT_BYTES];
        while let Ok(length @ 1..) = errors.read(&mut piece).await {
            let mut kept = kept.lock().expect("no panic while it is held");
            kept.extend(&piece[..length]);
            let excess = kept.len().saturating_sub(KEPT_BYTES);
            kept.drain(..excess);
        }
        std::future::pending().await
    };
    tokio::select! {
        biased;
        never = keep_errors => never,
        ended = shell::run_on_streams(shim, Invocation::Piped(argv), secrets) => match ended {
            Ok(status) => Fault::Exited(status),
            Err(why) => Fault::NotStarted(one_line(&why, 300)),
        },
    }
}

/// Has the shim make the three pipes, and returns those for the talk and that for errors.
async fn open_pipes(shim: &Shim) -> io::Result<(Pipes, Receiver)> {
    let [input, output, errors] = shell::open_pipes(shim).await.map_err(io::Error::other)?;
    let pipes = Pipes {
        input: Sender::from_file(input)?,
        output: Receiver::from_file(output)?,
    };
    Ok((pipes, Receiver::from_file(errors)?))
}
