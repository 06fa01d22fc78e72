//! Starts a sandbox, drives its work, stops it and has it removed.

use std::sync::Arc;

use connect_protocol::{Reason, ReasonCode};
use futures_util::future::join_all;

use super::context::SandboxContext;
use super::docker::disk::DiskWatch;
use super::docker::running::RunningSandbox;
use super::docker::sandboxes::Sandboxes;
use super::error::Error;
use super::gateway;
use super::role::Role;
use super::services::Services;
use super::shim::Shim;
use super::spec::SandboxSpec;
use super::stopped::Stopped;
use crate::deadline::Deadline;
use crate::egress::Gateway;
use crate::journal::{Event, Events, Step};

/// Runs `work` in a new sandbox, until it is done or a limit or a person ends it.
///
/// It fails if the sandbox could not be started, or is not known to be dead. How the work itself ended is
/// in the result. To cut it short, end the attempt; do not drop the future, or a container may be left.
pub(crate) async fn run<Work: Future<Output = Result<(), Reason>>>(
    sandboxes: &Sandboxes<'_>,
    spec: SandboxSpec<'_>,
    deadline: &Deadline,
    work: impl FnOnce(Shim) -> Work,
) -> Result<Stopped, Error> {
    let role = spec.role.clone();
    let context = sandboxes.context().in_role(&role);
    let events = &context.events;
    let announce = |step| {
        if role == Role::Phase {
            events.emit(Event::Step(step));
        }
    };

    announce(Step::Start);
    let starting = Group::start(sandboxes, &context, spec);
    let mut group = Deadline::of_fetching().enforce(events, starting).await?;

    announce(Step::Drive);
    let work = Box::pin(work(group.main.shim().clone()));
    let ending = group.drive(deadline, events, work).await;

    announce(Step::Stop);
    group.stop().await?;

    if role == Role::RootSetup && ending.is_ok() {
        // Its files are in its container, which goes once they have been saved.
        return Ok(Stopped::new(ending, group.main));
    }
    let removal = group.remove();
    if role == Role::Phase && context.grant.compared_tests().is_empty() {
        // No trial follows the phase, so the engine can work while its files are read.
        sandboxes.cleanup().finish_with(removal, group.disks());
    } else {
        removal.await?;
    }
    let ending = group.check_disk(ending).await;
    Ok(Stopped::new(ending, group.main))
}

/// A sandbox with what shares its loopback: its services and its egress gateway.
struct Group {
    main: RunningSandbox,
    services: Services,
    /// `None` once the group has been stopped.
    gateway: Option<Gateway>,
}

impl Group {
    /// Starts the containers, but no program in them.
    async fn start(
        sandboxes: &Sandboxes<'_>,
        context: &SandboxContext<'_>,
        spec: SandboxSpec<'_>,
    ) -> Result<Self, Error> {
        let gateway = gateway::open(context, &spec.role)?;
        let trust = gateway.trust()?;
        let role = spec.role.clone();
        let on_start = spec.on_start;

        let main = sandboxes.start(spec, trust.as_ref(), None).await?;
        if let Some(on_start) = on_start {
            on_start();
        }
        let mut group = Self {
            main,
            services: Services::default(),
            gateway: Some(gateway),
        };
        let finishing = async {
            context
                .events
                .unless_ended(group.main.open_views(&role))
                .await?;
            if role.has_services() {
                group
                    .services
                    .start(sandboxes, trust.as_ref(), &group.main)
                    .await?;
            }
            Ok(())
        };
        if let Err(error) = finishing.await {
            // The first error is the cause. What cannot be removed now goes with the scratch folder.
            drop(group.stop().await);
            drop(group.remove().await);
            return Err(error);
        }
        Ok(group)
    }

    /// Serves the sandbox's network, starts the services' programs, and then runs `work`.
    async fn drive(
        &self,
        deadline: &Deadline,
        events: &Events,
        work: impl Future<Output = Result<(), Reason>>,
    ) -> Result<(), Reason> {
        let work = async {
            if let Some(gateway) = &self.gateway {
                gateway::serve(gateway, self.main.shim()).await?;
            }
            self.services.serve(work).await
        };
        let ending = tokio::select! {
            ending = work => ending,
            reason = events.ended() => Err(reason),
            error = self.main.watch_disk() => Err(error.into()),
            reason = deadline.passed() => Err(reason),
        };
        // A limit that was hit is the cause of whatever else went wrong, or seemed to go well.
        let ending = match events.end_reason() {
            Some(reason) => Err(reason),
            None => ending,
        };
        ending.map_err(|reason| self.services.explain_timeout(reason))
    }

    /// Returns once every process is dead, those of the services too.
    async fn stop(&mut self) -> Result<(), Error> {
        self.services.log_output_of_failed();
        let sandboxes = self.services.sandboxes_mut().chain([&mut self.main]);
        let stopping: Vec<_> = sandboxes.map(RunningSandbox::stop).collect();
        let stopped = join_all(stopping).await;
        if let Some(gateway) = self.gateway.take() {
            gateway.finish().await;
        }
        stopped.into_iter().collect()
    }

    /// Returns a future that removes the containers, and borrows nothing.
    fn remove(&self) -> impl Future<Output = Result<(), Error>> + use<> {
        let services = self.services.sandboxes().map(RunningSandbox::remove);
        let services = join_all(services.collect::<Vec<_>>());
        let main = self.main.remove();
        async move {
            // Podman keeps a container for as long as another shares its network.
            let mut removed = services.await;
            removed.push(main.await);
            removed.into_iter().collect()
        }
    }

    /// Returns the watch on each sandbox's disk.
    fn disks(&self) -> Vec<Arc<DiskWatch>> {
        let sandboxes = self.services.sandboxes().chain([&self.main]);
        sandboxes.map(RunningSandbox::disk).collect()
    }

    /// Blames the disk limit if it was passed, because a command that fills its disk fails in some way of
    /// its own, or not at all.
    async fn check_disk(&self, ending: Result<(), Reason>) -> Result<(), Reason> {
        let has_other_cause = ending
            .as_ref()
            .is_err_and(|reason| reason.code != ReasonCode::Exit);
        if !has_other_cause {
            self.main.disk().check().await?;
        }
        ending
    }
}
