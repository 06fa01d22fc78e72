//! One repository, as an attempt has it on the host: the attempt's own, or a submodule.

use std::fs;
use std::path::Path;
use std::time::Duration;

use connect_policy::Size;
use connect_protocol::ReasonCode;

use super::git::{Git, Oid};
use super::mirror::Mirror;
use super::remote::Remote;
use super::trees::{Tracked, Trees};
use super::{Error, Host};
use crate::store::{blocking, has_room};

pub struct Source {
    pub remote: Remote,
    pub mirror: Mirror,
    /// The attempt's own repository. It borrows the mirror's objects, and takes all new ones.
    pub git: Git,
    min_free_disk: Size,
}

impl Source {
    /// `like` is any object of the repository.
    pub async fn open(host: Host<'_>, remote: Remote, like: &Oid) -> Result<Self, Error> {
        let mirror = Mirror::open(host.cache, &remote.repository, like).await?;
        let git = Git::create(&host.scratch.fresh("git"), like)?.borrowing(&mirror.git);
        Ok(Self { remote, mirror, git, min_free_disk: host.config.min_free_disk })
    }

    /// Gives up `work`, whose size the repository decides, before it fills the disk.
    pub async fn filling<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let short = async {
            while has_room(self.git.folder(), self.min_free_disk) {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::select! {
            biased;
            done = work => done,
            () = short => {
                let message = format!("{} does not fit with {} of disk kept free; free some space", self.remote.repository, self.min_free_disk);
                Err(Error::new(ReasonCode::Disk, message))
            }
        }
    }

    /// Brings `name`, a ref or a commit, into the mirror unless it is there at `listed`.
    pub async fn update(&self, name: &str, listed: &Oid) -> Result<Oid, Error> {
        let tip = self.filling(self.mirror.update(&self.remote, name, listed)).await?;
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
