//! Makes the sandboxes of one attempt: finds their images, lays out their files and starts them.

use std::sync::OnceLock;

use connect_policy::Tool;
use futures_util::FutureExt;
use futures_util::future::{OptionFuture, try_join_all};
use tokio::sync::OnceCell;

use super::cleanup::Cleanup;
use super::container::ContainerContext;
use super::engine::Engine;
use super::images::find::Image;
use super::images::pull::Puller;
use super::overlay_support::OverlaySupport;
use super::plan::Plan;
use super::profile::KnownProfile;
use super::running::RunningSandbox;
use super::setup::result::SetupResult;
use super::volume::VolumeMaker;
use super::workspace::{self, Layout, LayoutRequest, SetupLayers};
use crate::deadline::Deadline;
use crate::egress::Trust;
use crate::repo::{Repo, RepoContext, Trusted};
use crate::sandbox::context::SandboxContext;
use crate::sandbox::error::Error;
use crate::sandbox::role::Role;
use crate::sandbox::spec::SandboxSpec;
use crate::store::Entry;

/// The maker of one attempt's sandboxes. It reaches the engine only once something needs it.
///
/// Its methods give up by themselves when the attempt is ended. Do not drop their futures once the images
/// have been found, or a container may be left.
pub(crate) struct Sandboxes<'a> {
    context: SandboxContext<'a>,
    repo_context: RepoContext<'a>,
    cleanup: &'a Cleanup,
    images: OnceCell<Images>,
    /// What `as_root` made of the phase's image, with the cache's entry that keeps it.
    after_root: OnceLock<(Image, Entry)>,
    overlay_support: OverlaySupport,
}

/// The engine, and the images that it has for the attempt.
struct Images {
    engine: Engine,
    known: KnownProfile,
    /// The name of the OCI runtime.
    runtime: String,
    own: Image,
    /// In the order of the grant's services.
    of_services: Vec<Image>,
    /// In the order of the grant's MCP servers. One that speaks HTTP has none.
    of_servers: Vec<Option<Image>>,
}

impl<'a> Sandboxes<'a> {
    /// Returns a maker that tells `cleanup` what it leaves.
    pub(crate) fn new(
        context: SandboxContext<'a>,
        repo_context: RepoContext<'a>,
        cleanup: &'a Cleanup,
    ) -> Self {
        Self {
            context,
            repo_context,
            cleanup,
            images: OnceCell::new(),
            after_root: OnceLock::new(),
            overlay_support: OverlaySupport::default(),
        }
    }

    /// Returns what the sandboxes use of the machine and of the attempt.
    pub(crate) fn context(&self) -> &SandboxContext<'a> {
        &self.context
    }

    /// Finds or pulls every image of the grant, once, and returns the id of the one that the phase runs on.
    ///
    /// That changes once `as_root` has made its own.
    pub(crate) async fn find_images(&self) -> Result<&str, Error> {
        Ok(&self.image_of(&Role::Phase).await?.id)
    }

    /// Lays out the repository's files for the phase. They are read-only if it has no tool that writes.
    pub(crate) async fn lay_out_for_phase(
        &self,
        repo: &Repo,
        setup: Option<&SetupResult>,
    ) -> Result<Layout, Error> {
        let tools = &self.context.grant.tools;
        let may_write = tools.contains(&Tool::Edit) || tools.contains(&Tool::Shell);
        self.lay_out(repo, setup, !may_write).await
    }

    /// Lays out the repository's files for a command of which nothing is kept.
    pub(crate) async fn lay_out_to_discard(
        &self,
        repo: &Repo,
        setup: Option<&SetupResult>,
    ) -> Result<Layout, Error> {
        self.lay_out(repo, setup, false).await
    }

    /// Lays out a trusted commit for a set-up command.
    pub(crate) async fn lay_out_for_setup(&self, trusted: &Trusted) -> Result<Layout, Error> {
        let volumes = self.volumes().await?;
        let laying_out = workspace::lay_out_trusted(trusted, self.repo_context, volumes);
        Ok(Deadline::of_fetching()
            .abandon(&self.context.events, laying_out)
            .await?)
    }

    async fn lay_out(
        &self,
        repo: &Repo,
        setup: Option<&SetupResult>,
        read_only: bool,
    ) -> Result<Layout, Error> {
        let volumes = self.volumes().await?;
        let layer = |target: &str| setup?.layer(target);
        let setup_layers = setup.map(|setup| SetupLayers {
            trusted: &setup.trusted,
            pins: &setup.pins,
            layer: &layer,
            folders: &setup.folders,
        });
        let request = LayoutRequest {
            context: self.repo_context,
            volumes,
            setup: setup_layers.as_ref(),
            read_only,
        };
        let laying_out = workspace::lay_out(repo, request);
        Ok(Deadline::of_fetching()
            .abandon(&self.context.events, laying_out)
            .await?)
    }

    /// Starts a sandbox, but no program in it. A service is started `beside` the sandbox whose loopback it
    /// shares. `trust` is what programs need in order to trust the gateway on that loopback.
    pub(in crate::sandbox) async fn start(
        &self,
        spec: SandboxSpec<'_>,
        trust: Option<&Trust>,
        beside: Option<&RunningSandbox>,
    ) -> Result<RunningSandbox, Error> {
        let context = self.container_context(&spec.role).await?;
        let plan = if spec.role == Role::RootSetup {
            Plan::for_root(&context, trust)
        } else {
            let volumes = self.volumes().await?;
            Box::pin(Plan::new(&context, volumes, spec, trust)).await?
        };
        let started = Box::pin(RunningSandbox::start(&context, plan, beside)).await;
        if let Err(error) = &started {
            self.forget_what_failed(error);
        }
        started
    }

    /// Has the next attempt ask the engine again, after a container did not start.
    fn forget_what_failed(&self, error: &Error) {
        if error.is_about_an_overlay() {
            self.overlay_support.forget();
        }
        // Its settings may have changed since it was asked.
        if let Some(images) = self.images.get() {
            images.known.forget();
        }
    }

    /// Returns the image of the sandbox in `role`.
    pub(crate) async fn image_of(&self, role: &Role) -> Result<&Image, Error> {
        let images = self.images().await?;
        match role {
            Role::Service { index, .. } => Ok(&images.of_services[*index]),
            Role::McpServer { index, .. } => {
                let image = images.of_servers[*index].as_ref();
                Ok(image.expect("only a stdio server has a sandbox"))
            }
            Role::RootSetup => Ok(&images.own),
            Role::Phase | Role::Setup | Role::Prerequisite(_) | Role::Trial(_) => {
                let after_root = self.after_root.get();
                Ok(after_root.map_or(&images.own, |(image, _entry)| image))
            }
        }
    }

    /// Has all later sandboxes but the services run on `image`, which `entry` keeps. The first call stands.
    pub(super) fn use_after_root(&self, image: Image, entry: Entry) -> &Image {
        let (image, _entry) = self.after_root.get_or_init(|| (image, entry));
        image
    }

    /// Returns the connection to the engine.
    pub(super) async fn engine(&self) -> Result<&Engine, Error> {
        Ok(&self.images().await?.engine)
    }

    /// Returns the record of what the engine may still have of the attempt.
    pub(in crate::sandbox) fn cleanup(&self) -> &Cleanup {
        self.cleanup
    }

    /// Returns what the repository uses of the machine and of the attempt.
    pub(super) fn repo_context(&self) -> RepoContext<'a> {
        self.repo_context
    }

    /// Returns the maker of volumes. It waits for the images only if overlays have yet to be tried.
    async fn volumes(&self) -> Result<VolumeMaker<'a>, Error> {
        let for_probe = self.container_context(&Role::Phase);
        let overlays = Box::pin(self.overlay_support.get(&self.context, for_probe)).await;
        let overlays = overlays.inspect_err(|error| self.forget_what_failed(error))?;
        Ok(VolumeMaker {
            scratch: self.context.scratch,
            overlays,
        })
    }

    /// Returns all that it takes to create a container for `role`.
    async fn container_context(&self, role: &Role) -> Result<ContainerContext<'_>, Error> {
        let images = self.images().await?;
        let image = self.image_of(role).await?;
        self.cleanup.expect_containers();
        Ok(ContainerContext {
            sandbox: self.context.in_role(role),
            engine: &images.engine,
            profile: &images.known.profile,
            runtime: &images.runtime,
            image,
            role: role.clone(),
            grant: role.share_of(self.context.grant),
        })
    }

    async fn images(&self) -> Result<&Images, Error> {
        let find = || async {
            let deadline = Deadline::of_fetching();
            Ok(deadline
                .abandon(&self.context.events, self.find_or_pull_images())
                .await?)
        };
        self.images.get_or_try_init(find).await
    }

    async fn find_or_pull_images(&self) -> Result<Images, Error> {
        let grant = self.context.grant;
        let engine = Engine::connect(&self.context.config.state_dir).await?;
        let known = engine.usable_profile(self.context.cache).await?;
        let runtime = known.profile.runtime(grant.runtime.as_ref());
        let runtime = runtime.inspect_err(|_| known.forget())?;
        let puller = Puller::new(&engine, &self.context);
        let of_services: Vec<_> = grant
            .services
            .iter()
            .map(|service| puller.image(&service.image))
            .collect();
        let mut of_servers = Vec::new();
        for granted in &grant.mcp {
            let image = granted
                .server
                .stdio()
                .map(|it| puller.image(&it.container.image));
            of_servers.push(OptionFuture::from(image).map(Option::transpose));
        }
        let (own, of_services, of_servers) = tokio::try_join!(
            puller.image(&grant.image),
            try_join_all(of_services),
            try_join_all(of_servers)
        )?;
        Ok(Images {
            engine,
            known,
            runtime,
            own,
            of_services,
            of_servers,
        })
    }
}
