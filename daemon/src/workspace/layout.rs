//! The workspace's files: laid out before the phase, and read back after it.

use std::fs;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;

use connect_policy::Size;
use connect_shim::WORKSPACE;

use super::baseline::Baseline;
use super::checkout::{self, Difference};
use super::scan::Scan;
use super::scratch_git::ScratchGit;
use super::snapshot::{Snapshot, Snapshots};
use super::{Changes, Error, Host, Workspace, changes, full};
use crate::store::{Scratch, Volume, blocking};

pub struct Layout {
    pub volume: Volume,
    /// The host's folders to mount read-only, and where.
    pub folders: Vec<(PathBuf, String)>,
    baseline: Baseline,
    _in_use: Option<Snapshot>,
}

impl Workspace {
    pub async fn lay_out(&self, host: Host<'_>, scratch: &Scratch, read_only: bool) -> Result<Layout, Error> {
        let (volume, snapshot) = if scratch.overlays {
            let (source, repository) = (full(&self.base), &self.remote.repository);
            let snapshots = Snapshots { cache: host.cache, repository, git: &self.git };
            let snapshot = snapshots.of(&self.base_tip, self.mirror.last_snapshot(&source)).await?;
            self.mirror.set_last_snapshot(&source, &self.base_tip);
            (scratch.layered(WORKSPACE, self.layers(scratch, &snapshot).await?).await?, Some(snapshot))
        } else {
            let volume = scratch.empty(WORKSPACE)?;
            checkout::whole(&self.git, self.start(), volume.written()).await?;
            (volume, None)
        };
        let scratch_git = ScratchGit {
            mirror: &self.mirror,
            objects: [self.mirror.git.objects()]
                .into_iter()
                .chain(self.tip.as_ref().map(|_| self.git.objects()))
                .collect(),
            branch: Some(full(self.branch.name())),
            head: self.start(),
            refs: [full(&self.base), format!("refs/remotes/origin/{}", self.base)]
                .map(|name| (name, self.base_tip.clone()))
                .into(),
        };
        let folders = scratch_git.write(volume.written())?;
        let volume = Volume { read_only, ..volume };
        let (volume, baseline) =
            blocking(move || Baseline::of(&volume).map(|baseline| (volume, baseline))).await?;
        Ok(Layout { volume, folders, baseline, _in_use: snapshot })
    }

    /// What the run has done so far is a layer of the attempt's own, above the shared ones.
    async fn layers(&self, scratch: &Scratch, snapshot: &Snapshot) -> Result<Vec<PathBuf>, Error> {
        let (mut layers, own) = (snapshot.folders(), scratch.fresh("layer"));
        if snapshot.commit() == self.start() {
            return Ok(layers);
        }
        let difference = Difference::between(&self.git, snapshot.commit(), self.start()).await?;
        if difference.fits_a_layer()
            && difference.layer(&self.git, &layers[0], self.start(), &own).await.is_ok()
        {
            layers.insert(0, own);
            return Ok(layers);
        }
        let whole = scratch.fresh("layer");
        checkout::whole(&self.git, self.start(), &whole).await?;
        Ok(vec![whole])
    }

    /// `view` is the workspace as the sandbox saw it, opened before the phase began. An overlay stays
    /// mounted for as long as it is open.
    pub async fn changes(
        &self,
        layout: Layout,
        view: OwnedFd,
        scratch: &Scratch,
        limit: Size,
    ) -> Result<Changes, Error> {
        let staging = scratch.fresh("staging");
        fs::create_dir(&staging)?;
        let git = self.git.working_in(&staging, &scratch.fresh("index"));
        let (scanner, start) = (git.clone(), self.start().clone());
        let (before, found) = blocking(move || {
            let path = format!("/proc/self/fd/{}", view.as_raw_fd()).into();
            let found = Scan { view: path, staging, git: scanner, provided: Vec::new(), limit }
                .run(&start, &layout.baseline);
            drop((view, layout));
            found
        })
        .await?;
        let (tree, refused) = changes::tree_of(&git, &before, found).await?;
        Changes::between(&self.git, &before, tree, refused).await
    }
}
