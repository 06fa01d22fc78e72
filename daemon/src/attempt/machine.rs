//! What all attempts on this machine share.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use connect_policy::Id;
use connect_protocol::{Reason, ReasonCode};
use nix::unistd::{User, geteuid};
use tokio_util::task::TaskTracker;

use crate::config::Config;
use crate::journal::{self, Journal, folder};
use crate::net::Net;
use crate::sandbox::{Engine, has_room, remove_scratch};
use crate::store::{Cache, blocking};

/// A journal that has a file of this name is owed to an orchestrator, so a sweep keeps it.
pub const CLAIM: &str = "claim.json";

pub struct Machine {
    pub config: Config,
    pub net: Net,
    pub cache: Cache,
    /// Removals that no attempt waits for.
    chores: TaskTracker,
}

impl Machine {
    pub fn new(mut config: Config) -> Result<Self, Reason> {
        // The engine is given these paths, and knows the daemon's containers by this one.
        config.state_dir = folder::create_private(&config.state_dir)
            .and_then(|()| config.state_dir.canonicalize())
            .map_err(|error| {
                let message = format!(
                    "cannot use {}: {error}; set `state_dir` to a folder of this user's",
                    config.state_dir.display()
                );
                Reason::new(ReasonCode::Host, message)
            })?;
        // Root's files in a service's folder would be of no use to the service, and in its way.
        let owner = fs::metadata(&config.state_dir)
            .map(|folder| folder.uid())
            .ok()
            .filter(|&uid| uid != geteuid().as_raw());
        if let Some(uid) = owner {
            let name =
                User::from_uid(uid.into()).ok().flatten().map_or(format!("'#{uid}'"), |user| user.name);
            let message = format!(
                "{} belongs to {name}; use `sudo -u {name}`, or set CONNECTD_STATE_DIR to another folder",
                config.state_dir.display()
            );
            return Err(Reason::new(ReasonCode::Host, message));
        }
        let net = Net::new(&config).map_err(|error| Reason::new(ReasonCode::Host, error))?;
        Ok(Self { cache: Cache::new(&config.state_dir), config, net, chores: TaskTracker::new() })
    }

    pub async fn engine(&self) -> Result<Engine, Reason> {
        Engine::connect(&self.config.state_dir).await
    }

    /// Whether an attempt could start now.
    pub async fn ready(&self) -> Result<(), Reason> {
        self.make_room().await?;
        self.engine().await.map(drop)
    }

    /// The cache gives way before an attempt is turned down.
    pub(super) async fn make_room(&self) -> Result<(), Reason> {
        let (state_dir, floor, cache) =
            (self.config.state_dir.clone(), self.config.min_free_disk, self.cache.clone());
        let enough = move || has_room(&state_dir, floor);
        if enough() || blocking(move || cache.trim(|_| enough()).is_ok() && enough()).await {
            return Ok(());
        }
        let message = format!(
            "less than {floor} of disk is free for `state_dir`; free some space, or lower `min_free_disk`"
        );
        Err(Reason::new(ReasonCode::Disk, message))
    }

    /// Takes the scratch folder out of the journal at once, and removes it in the background, after any
    /// container that the attempt may still have. If the engine is away, the folder is what tells a
    /// later sweep to try again.
    pub(super) fn discard_scratch(&self, journal: &Journal, containers: bool) {
        let moved = || {
            let held = File::open(journal.scratch())?;
            held.lock()?;
            let place = self.trash()?.join(journal.id().as_str());
            fs::rename(journal.scratch(), &place)?;
            Ok::<_, io::Error>((place, held))
        };
        // On a full disk it may have to be removed where it is.
        let (place, held) = moved().map_or((journal.scratch(), None), |(place, held)| (place, Some(held)));
        self.remove_later(journal.id().clone(), place, containers, held);
    }

    fn remove_later(&self, attempt: Id, scratch: PathBuf, containers: bool, held: Option<File>) {
        let (state_dir, cache, limit) =
            (self.config.state_dir.clone(), self.cache.clone(), self.config.cache_size);
        self.chores.spawn(async move {
            let removed = async {
                if containers {
                    Engine::connect(&state_dir).await?.remove_all(&attempt).await?;
                }
                remove_scratch(&state_dir, &attempt, scratch).await
            };
            if let Err(reason) = removed.await {
                tracing::warn!(%attempt, "{}", reason.message);
            }
            drop(held);
            if cache.has_grown()
                && let Err(error) = blocking(move || cache.trim(|total| total <= limit.0)).await
            {
                tracing::warn!("cannot trim the cache: {error}");
            }
        });
    }

    fn trash(&self) -> io::Result<PathBuf> {
        let trash = self.config.state_dir.join("trash");
        folder::create_private(&trash).map(|()| trash)
    }

    /// Waits for the removals in the background. Call it before the process exits.
    pub async fn settle(&self) {
        self.chores.close();
        self.chores.wait().await;
        self.chores.reopen();
    }
}

/// Removes what dead processes left: containers, volumes, folders and expired records.
/// Returns the journals that are still owed to an orchestrator.
pub async fn sweep(machine: &Machine) -> Vec<Journal> {
    let mut owed = Vec::new();
    if let Err(error) = try_sweep(machine, &mut owed).await {
        tracing::warn!("cannot clean up after earlier attempts: {error}");
    }
    owed
}

async fn try_sweep(machine: &Machine, owed: &mut Vec<Journal>) -> io::Result<()> {
    let (state_dir, age) = (machine.config.state_dir.clone(), machine.config.keep_for.0);
    let unheld = |folder: PathBuf| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.filter_map(|entry| {
            Some((File::open(entry.path()).ok().filter(|held| held.try_lock().is_ok())?, entry))
        })
    };
    for journal in Journal::abandoned(&state_dir)? {
        if journal.scratch().exists() {
            machine.discard_scratch(&journal, true);
        }
        if journal.folder().join(CLAIM).exists() { owed.push(journal) } else { journal.remove()? }
    }
    for (held, entry) in unheld(machine.trash()?) {
        if let Ok(attempt) = entry.file_name().to_string_lossy().parse() {
            machine.remove_later(attempt, entry.path(), true, Some(held));
        }
    }
    blocking(move || journal::expire(&state_dir, age)).await
}
