//! Getting from a grant to a running sandbox.

use std::io;
use std::path::Path;

use connect_policy::{Grant, RunBranch, Tool, Work};
use connect_protocol::{Reason, ReasonCode};
use futures_util::future::try_join_all;

use super::agent::Agent;
use super::stage::{Site, Stage};
use super::{Attempt, layers, services, setup};
use crate::config::{PolicyFile, Workspaces};
use crate::journal::{Event, Step, folder};
use crate::sandbox::{Pulling, StartError};
use crate::store::Scratch;
use crate::workspace::{Host, Workspace};

pub fn unwritable(error: io::Error) -> Reason {
    crate::workspace::Error::Io(error).into()
}

pub struct Prepared {
    pub scratch: Scratch,
    pub workspace: Workspace,
    pub stage: Stage,
    pub agent: Option<Agent>,
}

impl<'a> Attempt<'a> {
    pub(super) fn host<'b>(&self, policy: &'b PolicyFile, scratch: &'b Scratch) -> Host<'b>
    where
        'a: 'b,
    {
        let (machine, repository) = (self.machine, &self.order.repository);
        Host {
            config: &machine.config,
            net: &machine.net,
            cache: &machine.cache,
            scratch,
            policy: &policy.policy,
            repository,
        }
    }

    /// Starts again, once each, if the mirror proves damaged or the engine cannot mount an overlay.
    pub(super) async fn prepare(
        &mut self,
        policy: &PolicyFile,
        grant: &Grant,
        branch: &RunBranch,
    ) -> Result<Prepared, Reason> {
        self.machine.make_room().await?;
        // Ready once the engine has failed to mount an overlay, and until the machine restarts.
        let no_overlays = self.machine.cache.entry("no-overlays", &[]).map_err(unwritable)?;
        let is_auto = self.machine.config.workspaces == Workspaces::Auto;
        let overlays = if is_auto {
            !no_overlays.is_ready()
        } else {
            self.machine.config.workspaces == Workspaces::Overlay
        };
        let (mut scratch, mut may_rebuild) = (Scratch { root: self.journal.scratch(), overlays }, true);
        folder::create_private(&scratch.root).map_err(unwritable)?;

        loop {
            let mut workspace = None;
            match (self.prepare_once(policy, grant, branch, &scratch, &mut workspace).await, workspace) {
                (Ok((stage, agent)), Some(workspace)) => {
                    if scratch.overlays != overlays
                        && let Ok(Some(draft)) = no_overlays.draft().await
                    {
                        drop(draft.finish().await);
                    }
                    return Ok(Prepared { scratch, workspace, stage, agent });
                }
                (Err(StartError { overlay: true, reason }), _) if is_auto && scratch.overlays => {
                    self.events.note(format!("using plain checkouts, because {}", reason.message));
                    scratch.overlays = false;
                }
                (Err(error), Some(workspace))
                    if error.reason.code == ReasonCode::Git && std::mem::take(&mut may_rebuild) =>
                {
                    if !workspace.discard_if_damaged().await {
                        return Err(error.reason);
                    }
                    self.events.note("the mirror of the repository was damaged, and is fetched anew");
                }
                (Err(error), _) => return Err(error.reason),
                (Ok(_), None) => unreachable!("a stage has a workspace"),
            }
        }
    }

    async fn prepare_once(
        &mut self,
        policy: &PolicyFile,
        grant: &Grant,
        branch: &RunBranch,
        scratch: &Scratch,
        found: &mut Option<Workspace>,
    ) -> Result<(Stage, Option<Agent>), StartError> {
        let Self { machine, order, journal, events, .. } = *self;
        let host = self.host(policy, scratch);
        let images = async {
            let engine = machine.engine().await?;
            let pulling =
                Pulling { engine: &engine, config: &machine.config, repository: &order.repository, events };
            let wanted =
                [&grant.image].into_iter().chain(grant.services.iter().map(|service| &service.image));
            Ok::<_, Reason>((try_join_all(wanted.map(|image| pulling.image(image))).await?, engine))
        };
        let read_only = !grant.tools.contains(&Tool::Edit) && !grant.tools.contains(&Tool::Shell);
        let files = async {
            let workspace = found.insert(Workspace::find(host, order.base.as_ref(), branch).await?);
            workspace.fetch().await?;
            if grant.merge_base {
                workspace.merge_base().await?;
            }
            check_requirements(grant, workspace, &journal.inbox()).await?;
            // With a set-up command the files depend on the image, which may not be here yet.
            let layout = match grant.setup {
                None => Some(workspace.lay_out(host, None, read_only).await?),
                Some(_) => None,
            };
            Ok((&*workspace, layout))
        };
        let ((images, engine), (workspace, layout)) =
            self.unless_ended(async { tokio::try_join!(images, files) }).await?;
        self.receipt.result.base = Some(workspace.base.clone());
        self.receipt.start_commit = Some(workspace.start().to_string());
        tell_of_conflicts(workspace, &journal.inbox()).map_err(unwritable)?;

        self.containers = true;
        let site = Site { machine, engine: &engine, policy, host, attempt: journal.id(), events };
        let warm = setup::warm(site, grant, &images[0], workspace).await?;
        let layout = match layout {
            Some(layout) => layout,
            None => self.unless_ended(setup::lay_out(site, workspace, warm.as_ref(), read_only)).await?,
        };

        let own = grant.beside_services();
        let mut plan = site.plan(&own, &images[0], Some((layout, journal.inbox())), warm).await?;
        let is_agent = matches!(grant.work, Work::Agent { .. });
        let agent = is_agent
            .then(|| Agent::prepare(machine, grant, journal, events, &mut plan.provision))
            .transpose()?;
        self.step(Step::Start);
        let enforced = layers::of(&own, &plan.provision);
        let mut stage = site.start(plan, None).await?;
        enforced
            .into_iter()
            .chain([stage.disk.layer()])
            .for_each(|layer| events.emit(Event::Enforced(layer)));

        self.started = true;
        self.receipt.image_digest = Some(images[0].id.clone());
        if let Err(error) = services::start(site, grant, &images[1..], &mut stage).await {
            drop(stage.stop().await);
            drop(stage.remove().await);
            return Err(error);
        }
        Ok((stage, agent))
    }
}

async fn check_requirements(grant: &Grant, workspace: &Workspace, inbox: &Path) -> Result<(), Reason> {
    for requirement in &grant.requires {
        let file = requirement.file.as_str();
        let mut earlier = std::fs::read_dir(inbox).into_iter().flatten().flatten().map(|phase| phase.path());
        let is_artefact = inbox.join(file).exists() || earlier.any(|phase| phase.join(file).exists());
        if !is_artefact && workspace.ids(workspace.content(), &[file]).await?[0].is_none() {
            let fix = requirement.fix.as_deref().unwrap_or("add it to the repository");
            return Err(Reason::new(
                ReasonCode::Requires,
                format!("the phase requires {file}, which is missing; {fix}"),
            ));
        }
    }
    Ok(())
}

fn tell_of_conflicts(workspace: &Workspace, inbox: &Path) -> io::Result<()> {
    let Some(conflicts) = workspace.conflicts().filter(|conflicts| !conflicts.is_empty()) else {
        return Ok(());
    };
    let list: String = conflicts.iter().map(|path| format!("- {}\n", path.display())).collect();
    let text = format!(
        "Merging origin/{} left conflicts in these files. Resolve each, and remove its markers.\n\n{list}",
        workspace.base
    );
    std::fs::write(inbox.join("conflicts.md"), text)
}
