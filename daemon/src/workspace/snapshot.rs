//! Shared, read-only checkouts. A commit that follows one already laid out is a thin layer above it.

use std::fs;
use std::path::PathBuf;

use super::Error;
use super::checkout::{self, Difference};
use super::git::Oid;
use super::source::Source;
use crate::store::{Cache, Entry, Owner};

/// An overlay's options must fit in one page, and each layer adds a step to every lookup.
const MOST_LAYERS: usize = 10;

/// When the layers run out, a new one goes straight above the lowest, unless it would be larger than this.
const MOST_DRIFT: usize = 20_000;

/// A commit's files, as layers that are kept for as long as this lives. The topmost is first.
#[derive(Clone)]
pub struct Snapshot(Vec<(Oid, Entry)>);

pub struct Snapshots<'a> {
    pub cache: &'a Cache,
    pub source: &'a Source,
}

impl Snapshot {
    pub fn commit(&self) -> &Oid {
        &self.0[0].0
    }

    pub fn folders(&self) -> Vec<PathBuf> {
        self.entries().map(|entry| entry.data().join("tree")).collect()
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.0.iter().map(|(_, entry)| entry)
    }
}

impl Snapshots<'_> {
    /// `like` is a commit that may have a snapshot already.
    pub async fn of(&self, commit: &Oid, like: Option<Oid>) -> Result<Snapshot, Error> {
        if let Some(snapshot) = self.find(commit)? {
            return Ok(snapshot);
        }
        let entry = self.entry(commit)?;
        let draft = entry.edit().await?;
        if let Some(snapshot) = self.find(commit)? {
            return Ok(snapshot);
        }
        draft.clear().await?;
        let folder = entry.data().join("tree");
        let mut layers = vec![(commit.clone(), entry.clone())];
        let below = like.map(|like| self.find(&like)).transpose()?.flatten();
        if let Some((below, difference)) = self.to_build_on(below, commit).await
            && difference.layer(self.source, &below.folders()[0], commit, &folder).await.is_ok()
        {
            fs::write(entry.data().join("below"), below.commit().as_str())?;
            layers.extend(below.0);
        } else {
            draft.clear().await?;
            checkout::whole(self.source, commit, &folder).await?;
        }
        draft.finish().await?;
        Ok(Snapshot(layers))
    }

    async fn to_build_on(&self, below: Option<Snapshot>, commit: &Oid) -> Option<(Snapshot, Difference)> {
        let mut below = below?;
        if below.0.len() >= MOST_LAYERS {
            below.0.drain(..below.0.len() - 1);
        }
        let difference = Difference::between(&self.source.git, below.commit(), commit).await.ok()?;
        (difference.fits_a_layer() && difference.len() <= MOST_DRIFT).then_some((below, difference))
    }

    /// `None` unless every layer is there.
    pub fn find(&self, commit: &Oid) -> Result<Option<Snapshot>, Error> {
        let (mut layers, mut next) = (Vec::new(), Some(commit.clone()));
        while let Some(commit) = next {
            let entry = self.entry(&commit)?;
            if !entry.is_ready() || layers.len() >= MOST_LAYERS {
                return Ok(None);
            }
            next = fs::read(entry.data().join("below")).ok().map(Oid::parse).transpose()?;
            layers.push((commit, entry));
        }
        Ok(Some(Snapshot(layers)))
    }

    fn entry(&self, commit: &Oid) -> std::io::Result<Entry> {
        let owner = Owner::of_sandboxes().uid.to_string();
        self.cache.entry("snapshot", &[self.source.remote.repository.url().as_str(), commit.as_str(), &owner])
    }
}
