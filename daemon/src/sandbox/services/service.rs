//! Starts one service, and follows whether it is up.

use std::sync::atomic::{AtomicBool, Ordering};

use connect_protocol::Layer;
use connect_shim::Invocation;

use super::output::LastOutput;
use super::readiness::Readiness;
use crate::egress::Trust;
use crate::journal::{Event, Events};
use crate::sandbox::docker::running::RunningSandbox;
use crate::sandbox::docker::sandboxes::Sandboxes;
use crate::sandbox::error::Error;
use crate::sandbox::role::Role;
use crate::sandbox::spec::SandboxSpec;

/// A service whose container is running.
pub(super) struct Service {
    pub(super) name: String,
    pub(super) sandbox: RunningSandbox,
    /// Labelled with the service's name.
    events: Events,
    argv: Vec<String>,
    readiness: Readiness,
    output: LastOutput,
    is_up: AtomicBool,
}

impl Service {
    /// Starts the container of the service at `index` of the grant, on the loopback of `beside`.
    pub(super) async fn start(
        sandboxes: &Sandboxes<'_>,
        index: usize,
        trust: Option<&Trust>,
        beside: &RunningSandbox,
    ) -> Result<Self, Error> {
        let grant = sandboxes.context().grant;
        let wanted = &grant.services[index];
        let name = wanted.name();
        let role = Role::Service {
            index,
            name: name.clone(),
        };
        let image = sandboxes.image_of(&role).await?;
        let lacks = |what| Error::ServiceLacks {
            name: name.clone(),
            what,
        };

        let argv = image.command_line(wanted.command.as_deref());
        if argv.is_empty() {
            return Err(lacks("a `command`"));
        }
        let readiness = Readiness::of(wanted, image).ok_or_else(|| lacks("a `port`"))?;

        let events = sandboxes.context().in_role(&role).events;
        let limits = role.share_of(grant).limits;
        let sandbox = sandboxes
            .start(SandboxSpec::new(role), trust, Some(beside))
            .await?;
        let detail = format!(
            "{name}: {} ({}), memory {}, {} processes",
            wanted.image, image.id, limits.memory, limits.processes
        );
        events.emit(Event::Enforced(Layer::new("service", detail)));
        Ok(Self {
            name,
            sandbox,
            events,
            argv,
            readiness,
            output: LastOutput::default(),
            is_up: AtomicBool::new(false),
        })
    }

    /// Runs the service's program, and returns why it is no longer running.
    pub(super) async fn run(&self) -> Error {
        let invocation = Invocation::Argv(self.argv.clone());
        let ending = tokio::select! {
            ending = self.output.run(self.sandbox.shim(), invocation) => ending,
            error = self.sandbox.watch_disk() => return error,
        };
        self.is_up.store(false, Ordering::Relaxed);
        let how = match ending {
            Ok(status) => format!("exited with status {status}"),
            Err(why) => format!("did not start: {why}"),
        };
        Error::ServiceEnded {
            name: self.name.clone(),
            how,
        }
    }

    /// Waits until the service can be used.
    pub(super) async fn wait_until_ready(&self) -> Result<(), Error> {
        self.readiness
            .wait(&self.name, self.sandbox.shim(), &self.events)
            .await?;
        self.is_up.store(true, Ordering::Relaxed);
        self.events
            .note(format!("the service {} is ready", self.name));
        Ok(())
    }

    /// Returns whether the service has become ready, and has not exited since.
    pub(super) fn is_up(&self) -> bool {
        self.is_up.load(Ordering::Relaxed)
    }

    /// Logs the end of what the service printed, and its `ready` command.
    pub(super) fn log_output(&self) {
        let whose = format!("the service {}", self.name);
        self.output.log(&whose, &self.events);
        if self.readiness.has_command() {
            let output = &self.readiness.output;
            output.log(&format!("`ready` of {whose}"), &self.events);
        }
    }
}
