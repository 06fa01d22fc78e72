//! Reading what a phase left, once every process of it is dead.

use std::os::fd::OwnedFd;

use connect_policy::{Grant, Tool};
use connect_protocol::{Denial, DenialKind, Reason, ReasonCode};
use connect_shim::WORKSPACE;

use super::Attempt;
use super::prepare::unwritable;
use crate::journal::one_line;
use crate::outbox::PATCH;
use crate::sandbox::Shim;
use crate::store::{Scratch, Volume, blocking};
use crate::workspace::{Changes, Layout, Workspace};

/// The result lists this many of the paths whose changes were thrown away.
const MOST_DISCARDED: usize = 1000;

/// The folders that outlast the container.
pub struct Remains {
    layout: Layout,
    /// `None` if the phase could not write the workspace.
    view: Option<OwnedFd>,
    outbox: Volume,
    scratch: Scratch,
}

impl Remains {
    pub fn new(layout: Layout, outbox: Volume, scratch: Scratch) -> Self {
        Self { layout, view: None, outbox, scratch }
    }

    /// Before any program starts, while the shim's word is still the daemon's own.
    pub async fn open_view(&mut self, shim: &Shim) -> Result<(), Reason> {
        if !self.layout.volume.read_only {
            let failed = |why| Reason::new(ReasonCode::Sandbox, format!("cannot open the workspace: {why}"));
            self.view = Some(shim.open_folder(WORKSPACE).await.map_err(failed)?);
        }
        Ok(())
    }
}

impl Attempt<'_> {
    /// A command that filled its disk fails in some way of its own, or not at all. The cause is the disk.
    pub(super) async fn check_disk(&self, driven: Result<(), Reason>) -> Result<(), Reason> {
        match (&self.disk, &driven) {
            (Some(disk), Ok(()) | Err(Reason { code: ReasonCode::Exit, .. })) => {
                disk.check().await.and(driven)
            }
            _ => driven,
        }
    }

    /// Stores the artefacts and the patch, and returns the changes if there are any to publish.
    pub(super) async fn collect(
        &mut self,
        grant: &Grant,
        workspace: &Workspace,
        remains: Remains,
    ) -> Result<Option<Changes>, Reason> {
        let Remains { layout, view, outbox, scratch } = remains;
        let (mut artefacts, events, limit) =
            (self.artefacts.clone(), self.events.clone(), grant.limits.outbox);
        let collected = blocking(move || (artefacts.collect(outbox.written(), limit, &events), artefacts));
        let changes = async {
            let Some(view) = view else { return Ok(None) };
            workspace.changes(layout, view, &scratch, grant.limits.disk).await.map(Some)
        };
        let ((collected, artefacts), changes) = tokio::join!(collected, changes);
        self.artefacts = artefacts;
        self.receipt.result.verdict = self.artefacts.verdict();
        collected.map_err(unwritable)?;

        let Some(changes) = changes? else { return Ok(None) };
        for path in &changes.refused {
            self.events.deny(Denial::new(
                DenialKind::Git,
                path.display(),
                "git does not allow this name in a commit",
            ));
        }
        if changes.paths.is_empty() {
            return Ok(None);
        }
        if !grant.tools.contains(&Tool::Edit) {
            let paths = changes.paths.iter().take(MOST_DISCARDED);
            self.receipt.result.discarded =
                paths.map(|path| one_line(&path.to_string_lossy(), 300)).collect();
            self.events.note(format!(
                "the phase has no `edit`, so its changes are thrown away: {} files",
                changes.paths.len()
            ));
            return Ok(None);
        }

        let patch = changes.patch().await?;
        let bytes = patch.metadata().map_err(unwritable)?.len();
        if bytes > limit.0 {
            let rule = format!("its {bytes} bytes do not fit in `limits.outbox` ({limit})");
            self.events.deny(Denial::new(DenialKind::Outbox, PATCH, rule));
        } else {
            let mut artefacts = self.artefacts.clone();
            self.artefacts = blocking(move || artefacts.add(PATCH, patch).map(|()| artefacts))
                .await
                .map_err(unwritable)?;
        }
        Ok(Some(changes))
    }
}
