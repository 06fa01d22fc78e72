//! Getting from a grant to a running sandbox.

use std::io;

use connect_policy::{Grant, RunBranch, Tool, Work};
use connect_protocol::{Layer, Reason, ReasonCode};
use connect_shim::{HOME, INBOX, OUTBOX};

use super::Attempt;
use super::agent::Agent;
use super::collect::Remains;
use super::egress::Egress;
use crate::config::Workspaces;
use crate::journal::{Event, Step, folder};
use crate::sandbox::{DiskWatch, Engine, Image, Provision, Sandbox, Spec, StartError};
use crate::store::{Backing, Owner, Scratch, Volume};
use crate::workspace::{Layout, Workspace};

/// A sandbox that runs, and what goes with it.
pub struct Stage {
    pub sandbox: Sandbox,
    pub agent: Option<Agent>,
    pub egress: Egress,
    pub remains: Remains,
}

pub fn unwritable(error: io::Error) -> Reason {
    crate::workspace::Error::Io(error).into()
}

impl Attempt<'_> {
    pub(super) async fn prepare_and_start(
        &mut self,
        grant: &Grant,
        branch: &RunBranch,
    ) -> Result<(Workspace, Stage), Reason> {
        self.machine.make_room().await?;
        // Ready once the engine has failed to mount an overlay, and until the machine restarts.
        let no_overlays = self.machine.cache.entry("no-overlays", &[]).map_err(unwritable)?;
        let setting = self.machine.config.workspaces;
        let overlays =
            setting == Workspaces::Overlay || (setting == Workspaces::Auto && !no_overlays.is_ready());
        let scratch = Scratch { root: self.journal.scratch(), overlays };
        folder::create_private(&scratch.root).map_err(unwritable)?;

        let image = async {
            let engine = self.machine.engine().await?;
            Ok((engine.image(&grant.image, self.events).await?, engine))
        };
        let both = async { tokio::try_join!(image, self.workspace(grant, branch, &scratch)) };
        let ((image, engine), (workspace, layout)) = self.unless_ended(both).await?;
        self.receipt.result.base = Some(workspace.base.clone());
        self.receipt.start_commit = Some(workspace.start().to_string());
        self.check_requirements(grant, &workspace).await?;

        let stage = match self.start(grant, &engine, &image, layout, &scratch).await {
            Err(StartError { overlay: true, reason }) if setting == Workspaces::Auto => {
                self.events.note(format!("using a plain checkout, because {}", reason.message));
                let scratch = Scratch { overlays: false, ..scratch };
                let layout = workspace.lay_out(self.machine.host(), &scratch, is_read_only(grant)).await?;
                let stage = self
                    .start(grant, &engine, &image, layout, &scratch)
                    .await
                    .map_err(|error| error.reason)?;
                if let Ok(Some(draft)) = no_overlays.draft().await {
                    drop(draft.finish().await);
                }
                stage
            }
            started => started.map_err(|error| error.reason)?,
        };
        self.started = true;
        self.receipt.image_digest = Some(image.id);
        Ok((workspace, stage))
    }

    async fn workspace(
        &self,
        grant: &Grant,
        branch: &RunBranch,
        scratch: &Scratch,
    ) -> Result<(Workspace, Layout), Reason> {
        let (host, mut may_rebuild) = (self.machine.host(), true);
        loop {
            let mut workspace =
                Workspace::find(host, scratch, &self.order.repository, self.order.base.as_ref(), branch)
                    .await?;
            let laid_out = async {
                workspace.fetch().await?;
                workspace.lay_out(host, scratch, is_read_only(grant)).await
            };
            match laid_out.await {
                Err(_) if std::mem::take(&mut may_rebuild) && workspace.discard_if_damaged().await => {
                    self.events.note("the mirror of the repository was damaged, and is fetched anew");
                }
                laid_out => return Ok((workspace, laid_out?)),
            }
        }
    }

    async fn check_requirements(&self, grant: &Grant, workspace: &Workspace) -> Result<(), Reason> {
        for requirement in &grant.requires {
            let (file, inbox) = (requirement.file.as_str(), self.journal.inbox());
            let mut earlier =
                std::fs::read_dir(&inbox).into_iter().flatten().flatten().map(|phase| phase.path());
            let is_artefact = inbox.join(file).exists() || earlier.any(|phase| phase.join(file).exists());
            if !is_artefact && !workspace.has(file.as_ref()).await {
                let fix = requirement.fix.as_deref().unwrap_or("add it to the repository");
                return Err(Reason::new(
                    ReasonCode::Requires,
                    format!("the phase requires {file}, which is missing; {fix}"),
                ));
            }
        }
        Ok(())
    }

    async fn start(
        &mut self,
        grant: &Grant,
        engine: &Engine,
        image: &Image,
        layout: Layout,
        scratch: &Scratch,
    ) -> Result<Stage, StartError> {
        let Self { machine, journal, events, .. } = *self;
        let mut provision = Provision::new(image, grant);
        let [outbox, home, tmp] =
            [OUTBOX, HOME, "/tmp"].map(|target| scratch.empty(target).map_err(unwritable));
        let outbox = outbox?;
        provision.volumes = vec![layout.volume.clone(), outbox.clone(), home?, tmp?];
        provision.folders.extend(layout.folders.iter().cloned().chain([(journal.inbox(), INBOX.to_owned())]));
        Owner::of_sandboxes().give(&journal.inbox()).map_err(unwritable)?;

        let egress = Egress::prepare(machine, grant, &self.order.repository, events, &mut provision)?;
        let is_agent = matches!(grant.work, Work::Agent { .. });
        let agent =
            is_agent.then(|| Agent::prepare(machine, grant, journal, events, &mut provision)).transpose()?;

        let written = provision.volumes.iter().map(|volume| volume.written().to_owned()).collect();
        self.disk = None;
        let disk = DiskWatch::new(
            &machine.config.state_dir,
            &scratch.root,
            written,
            grant.limits.disk,
            machine.config.min_free_disk,
        );
        let disk = disk.await.map_err(unwritable)?;

        events.end_reason().map_or(Ok(()), Err)?;
        self.step(Step::Start);
        self.containers = true;
        let spec = Spec {
            attempt: journal.id(),
            image,
            grant,
            provision: &provision,
            scratch,
            cache: &machine.cache,
        };
        let sandbox = Sandbox::start(engine, &spec, events).await?;
        events.emit(Event::Enforced(workspace_layer(&layout.volume)));
        events.emit(Event::Enforced(self.disk.insert(disk).layer()));
        Ok(Stage { sandbox, agent, egress, remains: Remains::new(layout, outbox, scratch.clone()) })
    }
}

fn is_read_only(grant: &Grant) -> bool {
    !grant.tools.contains(&Tool::Edit) && !grant.tools.contains(&Tool::Shell)
}

fn workspace_layer(volume: &Volume) -> Layer {
    let kind = if matches!(volume.backing, Backing::Overlay { .. }) { "overlay" } else { "checkout" };
    let access = if volume.read_only { "read-only" } else { "private" };
    Layer { name: "workspace".to_owned(), detail: format!("{access} {kind}") }
}
