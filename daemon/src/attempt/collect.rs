//! Reading what a phase left, once every process of it is dead.

use std::io::Seek;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use connect_policy::{Grant, Tool};
use connect_protocol::{Denial, DenialKind, Reason};
use connect_shim::OUTBOX;

use super::prepare::unwritable;
use super::{Attempt, stops};
use crate::journal::one_line;
use crate::outbox::PATCH;
use crate::store::{Volume, blocking};
use crate::workspace::{Changes, Host, Layout, Workspace};

/// The result lists this many of the paths whose changes were thrown away.
const MOST_DISCARDED: usize = 1000;

#[derive(Default)]
pub struct Collected {
    /// `None` if there is nothing to publish.
    pub changes: Option<Changes>,
    /// Those that the changes leave in the code.
    pub questions: Vec<String>,
}

impl Attempt<'_> {
    /// Stores the artefacts and the patch.
    /// `files` is `None` if the phase could not write the workspace.
    pub(super) async fn collect(
        &mut self,
        host: Host<'_>,
        grant: &Grant,
        workspace: &Workspace,
        volumes: &[Volume],
        files: Option<(Layout, Vec<OwnedFd>)>,
    ) -> Result<Collected, Reason> {
        let outbox = volumes
            .iter()
            .find(|volume| volume.target == OUTBOX)
            .expect("a phase has an outbox")
            .written()
            .to_owned();
        let (mut artefacts, events, limit) =
            (self.artefacts.clone(), self.events.clone(), grant.limits.outbox);
        let collected = blocking(move || (artefacts.collect(&outbox, limit, &events), artefacts));
        let changes = async {
            let Some((layout, views)) = files else { return Ok(None) };
            workspace.changes(host, layout, views, grant.limits.disk).await.map(Some)
        };
        let ((collected, artefacts), changes) = tokio::join!(collected, changes);
        self.artefacts = artefacts;
        self.receipt.result.verdict = self.artefacts.verdict();
        collected.map_err(unwritable)?;

        let Some(changes) = changes? else { return Ok(Collected::default()) };
        for path in &changes.refused {
            self.events.deny(Denial::new(
                DenialKind::Git,
                path.display(),
                "git does not allow this name in a commit",
            ));
        }
        let may_edit = grant.tools.contains(&Tool::Edit);
        let discarded: Vec<_> =
            changes.paths.iter().filter(|_| !may_edit).chain(&changes.in_submodules).collect();
        if !discarded.is_empty() {
            let why = if may_edit { "they are in submodules" } else { "the phase has no `edit`" };
            self.events.note(format!("changes to {} files are thrown away, because {why}", discarded.len()));
        }
        let shown = |path: &PathBuf| one_line(&path.to_string_lossy(), 300);
        if let Some(first) = changes.moved_to_ignored.first() {
            self.events.note(format!(
                "{} seems to have been moved, and is thrown away because .gitignore matches it; \
                 add a `!` rule for it, and for any other under `discarded`",
                shown(first)
            ));
        }
        let discarded = changes.moved_to_ignored.iter().chain(discarded);
        self.receipt.result.discarded = discarded.take(MOST_DISCARDED).map(shown).collect();
        if !may_edit || changes.paths.is_empty() {
            // A merge is published even if the phase had nothing to add to it.
            let changes = Some(changes).filter(|_| may_edit && workspace.conflicts().is_some());
            return Ok(Collected { changes, questions: Vec::new() });
        }

        let mut patch = changes.patch().await?;
        let read =
            move || stops::new_questions(&patch).and_then(|found| patch.rewind().map(|()| (found, patch)));
        let (questions, patch) = blocking(read).await.map_err(unwritable)?;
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
        Ok(Collected { changes: Some(changes), questions })
    }
}
