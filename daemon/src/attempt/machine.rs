//! Holds what all attempts on this machine share.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use connect_protocol::Reason;
use nix::unistd::{User, geteuid};
use tokio::sync::Notify;

use super::error::Error;
use super::trash::Trash;
use crate::attestation::SigningKey;
use crate::config::Config;
use crate::net::Net;
use crate::sandbox::{Engine, remove_evicted_images};
use crate::store::{Cache, blocking, folder, has_room};

/// The machine's settings, network and state folder.
pub(crate) struct Machine {
    pub config: Config,
    pub net: Net,
    pub cache: Cache,
    /// Told when a removal fails, so that a daemon tries again soon.
    pub untidy: Arc<Notify>,
    pub(super) trash: Trash,
}

impl Machine {
    /// Opens the state folder, and creates it if it is missing.
    pub(crate) fn new(mut config: Config) -> Result<Self, Reason> {
        config.state_dir = open_state_folder(&config.state_dir)?;
        let net = Net::new(&config).map_err(|error| Error::Network(error.to_string()))?;
        let cache = Cache::new(&config.state_dir);
        let untidy = Arc::new(Notify::new());
        let trash = Trash::new(&config, cache.clone(), untidy.clone());
        Ok(Self {
            config,
            net,
            cache,
            untidy,
            trash,
        })
    }

    /// Connects to the container engine.
    pub(crate) async fn engine(&self) -> Result<Engine, Reason> {
        Ok(Engine::connect(&self.config.state_dir).await?)
    }

    /// Asks the engine what it is, and fails if it can run no sandbox. Returns it, with a line that names it.
    pub(crate) async fn examine_engine(&self) -> Result<(Engine, String), Reason> {
        let engine = self.engine().await?;
        let description = engine.examine().await?;
        Ok((engine, description))
    }

    /// Reads the machine's signing key, and makes it if there is none.
    pub(crate) async fn signing_key(&self) -> Result<SigningKey, Reason> {
        let state_dir = self.config.state_dir.clone();
        Ok(blocking(move || SigningKey::open(&state_dir)).await?)
    }

    /// Fails unless an attempt could start now.
    pub(crate) async fn ready(&self) -> Result<(), Reason> {
        self.make_room().await?;
        self.engine().await?.usable_profile(&self.cache).await?;
        Ok(())
    }

    /// Fails unless `min_free_disk` is free. It evicts from the cache first, if that helps.
    pub(super) async fn make_room(&self) -> Result<(), Error> {
        let state_dir = self.config.state_dir.clone();
        let floor = self.config.min_free_disk;
        let is_enough = move || has_room(&state_dir, floor);
        if is_enough() {
            return Ok(());
        }
        let cache = self.cache.clone();
        let is_trimmed = blocking(move || cache.trim(|_| is_enough()).is_ok()).await;
        remove_evicted_images(&self.config.state_dir).await;
        if is_trimmed && has_room(&self.config.state_dir, floor) {
            Ok(())
        } else {
            Err(Error::DiskShort(floor))
        }
    }

    /// Waits for the removals in the background. Call it before the process exits.
    pub(crate) async fn finish_removals(&self) {
        self.trash.finish_removals().await;
    }
}

/// Returns the state folder's canonical path, by which the engine knows the daemon's files and containers.
fn open_state_folder(path: &Path) -> Result<PathBuf, Error> {
    let unusable = |source| Error::StateFolder {
        path: path.to_owned(),
        source,
    };
    folder::private_builder().create(path).map_err(unusable)?;
    let path = path.canonicalize().map_err(unusable)?;

    // Root's files in a service's folder would be of no use to the service, and in its way.
    let owner = fs::metadata(&path).map_err(unusable)?.uid();
    if owner == geteuid().as_raw() {
        return Ok(path);
    }
    let user = match User::from_uid(owner.into()) {
        Ok(Some(user)) => user.name,
        _ => format!("'#{owner}'"),
    };
    Err(Error::ForeignStateFolder { path, user })
}
