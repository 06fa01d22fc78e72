//! The machine's copy of a repository. It holds no branch of a run: what one run wrote is never
//! among the objects that another run's sandbox can read.

use std::collections::HashSet;
use std::fs;

use connect_policy::RepoUrl;

use super::Error;
use super::git::{Git, Oid};
use super::remote::Remote;
use crate::store::{Cache, Draft, Entry, digest};

pub struct Mirror {
    pub git: Git,
    entry: Entry,
}

impl Mirror {
    /// `like` is any object of the repository.
    pub async fn open(cache: &Cache, repository: &RepoUrl, like: &Oid) -> Result<Self, Error> {
        let entry = cache.entry("mirror", &[repository.url().as_str(), like.format()])?;
        if let Some(draft) = entry.draft().await? {
            Git::create(&entry.data(), like)?;
            draft.finish_for_good().await?;
        }
        Ok(Self { git: Git::at(&entry.data()), entry })
    }

    /// Fetches `source`, a ref or a commit, unless it is known at `listed`. Returns where it is now.
    pub async fn update(&self, remote: &Remote, source: &str, listed: &Oid) -> Result<Oid, Error> {
        // Under its own name, a branch could collide with one that has since been deleted.
        let local = format!("refs/bases/{}", digest(&[source]));
        let is_known = || self.refs().contains(&format!("{listed} {local}\n"));
        if is_known() {
            return Ok(listed.clone());
        }
        let draft = self.entry.edit().await?;
        if is_known() {
            return Ok(listed.clone());
        }
        self.remove_stale_locks();
        let tip = match remote.fetch(&self.git, source, &local, true).await {
            // A tag that was deleted can be in the way of a new one, for good.
            Err(error) if error.to_string().contains("refs/tags/") => {
                remote.fetch(&self.git, source, &local, false).await?
            }
            fetched => fetched?,
        };
        self.git.run(&["pack-refs", "--all"]).await?;
        // This keeps unreachable objects, so it is safe beside the attempts that read the mirror.
        if fs::read_dir(self.git.objects().join("pack"))?.count() > 60 {
            self.git.run(&["repack", "-d", "-q", "-n", "--geometric=2", "--no-write-bitmap-index"]).await?;
        }
        draft.finish_for_good().await?;
        Ok(tip)
    }

    /// Fetches those of `tags` that were made or moved after their commit came here.
    pub async fn add_tags(&self, remote: &Remote, tags: &[(String, Oid)]) -> Result<(), Error> {
        let refs = self.refs();
        let known: HashSet<&str> = refs.lines().collect();
        let missing = tags.iter().filter(|(name, tag)| !known.contains(format!("{tag} {name}").as_str()));
        let refspecs: Vec<_> = missing.map(|(name, _)| format!("+{name}:{name}")).collect();
        if refspecs.is_empty() {
            return Ok(());
        }
        let draft = self.entry.edit().await?;
        self.remove_stale_locks();
        for some in refspecs.chunks(1000) {
            // A tag that was deleted can be in the way of a new one.
            if let Err(error) = remote.fetch_refs(&self.git, &[], some).await
                && !error.to_string().contains("refs/tags/")
            {
                return Err(error);
            }
        }
        self.git.run(&["pack-refs", "--all"]).await?;
        Ok(draft.finish_for_good().await?)
    }

    /// Waits for the sole right to add to the mirror.
    pub async fn edit(&self) -> std::io::Result<Draft> {
        self.entry.edit().await
    }

    /// A git that was killed leaves these, and no other is writing now.
    fn remove_stale_locks(&self) {
        for file in walkdir::WalkDir::new(self.git.folder()).into_iter().flatten() {
            let name = file.file_name().to_string_lossy();
            if name.ends_with(".lock") || name.starts_with("tmp_") || name == "packed-refs.new" {
                drop(fs::remove_file(file.path()));
            }
        }
    }

    fn refs(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.git.folder().join("packed-refs")).unwrap_or_default())
            .into_owned()
    }

    /// The tags in the bases' history, as lines of `packed-refs`. Builds take their version from them.
    pub fn tags(&self) -> String {
        self.refs()
            .lines()
            .filter(|line| line.contains(" refs/tags/"))
            .map(|line| format!("{line}\n"))
            .collect()
    }

    /// Where history ends, if the remote is itself a shallow clone.
    pub fn shallow(&self) -> Option<Vec<u8>> {
        fs::read(self.git.folder().join("shallow")).ok()
    }

    /// The commit of `source` that was laid out last, which the next is likely to resemble.
    pub fn last_snapshot(&self, source: &str) -> Option<Oid> {
        Oid::parse(fs::read(self.git.folder().join(format!("snapshot-{}", digest(&[source])))).ok()?).ok()
    }

    pub fn set_last_snapshot(&self, source: &str, commit: &Oid) {
        if self.last_snapshot(source).as_ref() != Some(commit) {
            drop(fs::write(
                self.git.folder().join(format!("snapshot-{}", digest(&[source]))),
                commit.as_str(),
            ));
        }
    }

    /// After a failure: has the mirror made anew if it is damaged, and returns whether it was.
    pub async fn discard_if_damaged(&self) -> Result<bool, Error> {
        let _draft = self.entry.edit().await?;
        let damaged = self.git.run(&["fsck", "--no-dangling", "--no-progress"]).await.is_err_and(|error| {
            // Old histories have flaws of form, such as bad dates, that a new copy would have too.
            !error.to_string().contains("failed: error in ")
        });
        if damaged {
            self.entry.invalidate();
        }
        Ok(damaged)
    }
}
