//! Gives git work that belongs to no attempt a scratch folder, and removes it afterwards.

use connect_policy::{Id, Policy, RepoUrl};

use crate::attempt::Machine;
use crate::journal::Journal;
use crate::repo::{self, MirrorsInUse, RepoContext};
use crate::store::{Scratch, blocking};

/// The folder and the mirrors of one piece of such work.
pub(crate) struct GitJob {
    /// A journal, because a sweep removes one that a crash leaves behind.
    journal: Journal,
    scratch: Scratch,
    mirrors: MirrorsInUse,
}

impl GitJob {
    /// Returns a new id that starts with `purpose`, which is one word.
    pub(crate) fn new_id(purpose: &str) -> Id {
        let id = format!("{purpose}-{:012x}", rand::random::<u64>() >> 16);
        id.parse().expect("a word and digits are an id")
    }

    /// Creates the folder.
    pub(crate) async fn start(machine: &Machine, id: Id) -> Result<Self, repo::Error> {
        let state_dir = machine.config.state_dir.clone();
        let journal = blocking(move || Journal::create(&state_dir, &id)).await?;
        Ok(Self {
            scratch: Scratch::create(journal.folder().join("git"))?,
            journal,
            mirrors: MirrorsInUse::default(),
        })
    }

    /// Returns what git needs for work on `repository`.
    pub(crate) fn context<'a>(
        &'a self,
        machine: &'a Machine,
        policy: &'a Policy,
        repository: &'a RepoUrl,
    ) -> RepoContext<'a> {
        RepoContext {
            config: &machine.config,
            net: &machine.net,
            cache: &machine.cache,
            scratch: &self.scratch,
            mirrors: &self.mirrors,
            policy,
            repository,
        }
    }

    /// Removes the folder. If that fails, a sweep tries again.
    pub(crate) async fn end(self) {
        let journal = self.journal;
        drop(self.scratch);
        let _ = blocking(move || journal.remove()).await;
    }
}
