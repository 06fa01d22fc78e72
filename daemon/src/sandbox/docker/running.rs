//! Holds a started sandbox together: its container, its folders and the watch on its disk.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use connect_policy::Limits;
use connect_shim::OUTBOX;
use futures_util::future::try_join_all;

use super::capture::{CaptureRequest, capture};
use super::container::{Container, ContainerContext};
use super::disk::DiskWatch;
use super::layers;
use super::outbox::Outbox;
use super::plan::{InUse, Plan};
use super::root::disk::{Allowance, SystemWatch};
use super::volume::Volume;
use super::workspace::Layout;
use crate::journal::Event;
use crate::repo::{Changes, Repo};
use crate::sandbox::error::Error;
use crate::sandbox::role::Role;
use crate::sandbox::shim::Shim;
use crate::store::{Room, Scratch};

/// A sandbox that has been started. Its files outlast its container.
pub(in crate::sandbox) struct RunningSandbox {
    container: Container,
    disk: Arc<DiskWatch>,
    /// The watch on the container's own files, while a sandbox that may write them runs.
    system: Option<SystemWatch>,
    /// How large an image of those files may be, once it has been stopped.
    pub(super) allowance: Option<Allowance>,
    /// The CA certificate that they must not hold, as DER.
    pub(super) certificate: Option<Vec<u8>>,
    limits: Limits,
    /// What its programs start with.
    env: BTreeMap<String, String>,
    /// The workspace's volumes come first.
    pub(super) volumes: Vec<Volume>,
    /// The first few of `volumes` as the sandbox sees them: those that are read back afterwards. An overlay
    /// stays mounted for as long as it is open.
    pub(super) views: Vec<OwnedFd>,
    pub(super) layout: Option<Layout>,
    _in_use: InUse,
}

impl RunningSandbox {
    /// Starts the planned sandbox. A service is started `beside` the sandbox whose loopback it shares.
    pub(super) async fn start(
        context: &ContainerContext<'_>,
        plan: Plan,
        beside: Option<&Self>,
    ) -> Result<Self, Error> {
        let Plan {
            provision,
            layout,
            in_use,
        } = plan;
        let events = &context.sandbox.events;
        let disk = DiskWatch::new(context, &provision.volumes).await?;
        if let Some(reason) = events.end_reason() {
            return Err(reason.into());
        }

        let beside = beside.map(|sandbox| &sandbox.container);
        let container = Container::start(context, &provision, beside).await?;
        if context.role == Role::Phase {
            let label = container.label.as_deref();
            for layer in layers::enforced(context, &provision, label) {
                events.emit(Event::Enforced(layer));
            }
            events.emit(Event::Enforced(disk.layer()));
        }
        Ok(Self {
            container,
            disk: Arc::new(disk),
            system: None,
            allowance: None,
            certificate: provision.certificate,
            limits: context.grant.limits.clone(),
            env: provision.env,
            volumes: provision.volumes,
            views: Vec::new(),
            layout,
            _in_use: in_use,
        })
    }

    /// Opens the volumes that are read once the sandbox has stopped, as the sandbox sees them.
    ///
    /// No program may have started, so that the shim can be believed.
    pub(in crate::sandbox) async fn open_views(&mut self, role: &Role) -> Result<(), Error> {
        if *role == Role::RootSetup {
            self.system = Some(SystemWatch::start(self.disk(), self.shim()).await?);
        }
        let count = match (role, &self.layout) {
            (Role::Setup, _) => self.volumes.len(),
            (Role::Phase, Some(layout)) => {
                layout.volumes().filter(|volume| !volume.read_only).count()
            }
            _ => 0,
        };
        let shim = self.container.shim();
        let volumes = self.volumes.iter().take(count);
        let opening: Vec<_> = volumes
            .map(|volume| shim.open_folder(&volume.target))
            .collect();
        let views = try_join_all(opening).await;
        self.views = views.map_err(Error::of_shim("open the sandbox's folders"))?;
        Ok(())
    }

    /// Returns the engine's name for the sandbox's container.
    pub(super) fn container_name(&self) -> &str {
        self.container.name()
    }

    /// Returns the handle on the sandbox's shim.
    pub(in crate::sandbox) fn shim(&self) -> &Shim {
        self.container.shim()
    }

    /// Returns the watch on the sandbox's disk.
    pub(in crate::sandbox) fn disk(&self) -> Arc<DiskWatch> {
        self.disk.clone()
    }

    /// Returns when the sandbox must end because of what it has written.
    pub(in crate::sandbox) async fn watch_disk(&self) -> Error {
        match &self.system {
            Some(system) => system.watch(self.shim()).await,
            None => self.disk.watch(self.shim()).await,
        }
    }

    /// Returns once the engine says that every process is dead.
    pub(in crate::sandbox) async fn stop(&mut self) -> Result<(), Error> {
        if let Some(system) = self.system.take() {
            self.allowance = Some(system.finish());
        }
        self.container.stop().await
    }

    /// Returns a future that removes the container, and borrows nothing.
    pub(in crate::sandbox) fn remove(&self) -> impl Future<Output = Result<(), Error>> + use<> {
        self.container.remove()
    }

    /// Returns the outbox. Every process must be dead.
    pub(in crate::sandbox) fn outbox(&self) -> Outbox {
        let volume = self.volumes.iter().find(|volume| volume.target == OUTBOX);
        let volume = volume.expect("the phase has an outbox");
        Outbox {
            folder: volume.written().to_owned(),
            limit: self.limits.outbox,
        }
    }

    /// Reads the workspace back, once. `None` if it was read-only. Every process must be dead.
    pub(in crate::sandbox) async fn capture_changes(
        &mut self,
        repo: &mut Repo,
        scratch: &Scratch,
        room: &Room,
    ) -> Result<Option<Changes>, Error> {
        if self.views.is_empty() {
            return Ok(None);
        }
        let Some(layout) = self.layout.take() else {
            return Ok(None);
        };
        let request = CaptureRequest {
            layout,
            views: std::mem::take(&mut self.views),
            volumes: &self.volumes,
            env: &self.env,
            limits: &self.limits,
            scratch,
            room,
        };
        Ok(Some(capture(repo, request).await?))
    }
}
