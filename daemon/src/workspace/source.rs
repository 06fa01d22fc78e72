//! One repository, as an attempt has it on the host: the attempt's own, or a submodule.

use std::fs;
use std::path::Path;

use super::git::{Git, Oid};
use super::mirror::Mirror;
use super::remote::Remote;
use super::trees::{Tracked, Trees};
use super::{Error, Host};
use crate::store::blocking;

pub struct Source {
    pub remote: Remote,
    pub mirror: Mirror,
    /// The attempt's own repository. It borrows the mirror's objects, and takes all new ones.
    pub git: Git,
}

impl Source {
    /// `like` is any object of the repository.
    pub async fn open(host: Host<'_>, remote: Remote, like: &Oid) -> Result<Self, Error> {
        let mirror = Mirror::open(host.cache, &remote.repository, like).await?;
        let git = Git::create(&host.scratch.fresh("git"), like)?.borrowing(&mirror.git);
        Ok(Self { remote, mirror, git })
    }

    /// Brings `name`, a ref or a commit, into the mirror unless it is there at `listed`.
    pub async fn update(&self, name: &str, listed: &Oid) -> Result<Oid, Error> {
        let tip = self.mirror.update(&self.remote, name, listed).await?;
        if let Some(shallow) = self.mirror.shallow() {
            fs::write(self.git.folder().join("shallow"), shallow)?;
        }
        Ok(tip)
    }

    /// What `commit` has at each of `paths`. Fails if the commit cannot be read.
    pub async fn look_up(
        &self,
        commit: &Oid,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Vec<Option<Tracked>>, Error> {
        let paths: Vec<_> = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
        let (git, commit) = (self.git.clone(), commit.clone());
        blocking(move || {
            let mut trees = Trees::new(&git)?;
            paths.iter().map(|path| trees.find(&commit, path)).collect()
        })
        .await
    }
}
