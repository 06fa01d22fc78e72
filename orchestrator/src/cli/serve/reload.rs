//! Reloads the settings on SIGHUP, or when a watched file changes. A file with a mistake changes nothing.

use std::io::{self, Write};
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sd_notify::NotifyState;
use tempfile::NamedTempFile;
use tokio::signal::unix::Signal;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::watch::Watch;
use crate::cli::check::sources::Sources;
use crate::config::{LoadError, Reload};
use crate::store::Store;

/// Why the last good settings stay in force.
#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error(transparent)]
    Mistakes(#[from] LoadError),
    #[error("cannot put the settings in force: {0}; reload again")]
    Store(#[from] crate::error::Error),
}

/// What a reload needs.
pub(super) struct Reloader {
    pub store: Arc<Store>,
    pub sources: Sources,
    /// Where the server listens.
    pub address: IpAddr,
    /// `--reload-report`.
    pub report_file: Option<PathBuf>,
    /// `--watch`.
    pub watches: bool,
}

impl Reloader {
    /// Reloads after each signal. Those that come during a reload, or before this call, bring one more.
    pub(super) async fn run(self, mut hangups: Signal, stopping: CancellationToken) {
        // The reload goes on whether or not systemd hears of it.
        let tell_systemd = |states: &[NotifyState]| {
            if !stopping.is_cancelled() {
                let _ = sd_notify::notify(states);
            }
        };
        let mut watch = Watch::new(self.sources.clone(), &self.store.config());
        loop {
            tokio::select! {
                _ = hangups.recv() => {}
                () = watch.changed(), if self.watches => {}
            }
            let mut reloading = vec![NotifyState::Reloading];
            reloading.extend(NotifyState::monotonic_usec_now());
            tell_systemd(&reloading);
            let mut report = String::new();
            if let Err(refusal) = self.reload().await {
                self.announce(&refusal).await;
                report = format!("{refusal}\n");
            }
            tell_systemd(&[NotifyState::Ready]);
            if let Some(file) = &self.report_file
                && let Err(error) = write_whole(file, &report)
            {
                tracing::error!("cannot write {}: {error}", file.display());
            }
        }
    }

    async fn reload(&self) -> Result<(), Refusal> {
        let earlier = self.store.config();
        let draft = block_in_place(|| self.sources.read());
        let Reload {
            config,
            needs_restart,
        } = draft.finish_reload(&earlier, self.address)?;
        let config = Arc::new(config);
        self.store
            .reload_config(config.clone(), &needs_restart)
            .await?;

        for key in needs_restart {
            tracing::warn!("this change of `{key}` needs a restart; the old value stays in force");
        }
        warn_of_unknown_designs(&self.store).await;
        let changes = config.fingerprint.changes_since(&earlier.fingerprint);
        let changed = Vec::from_iter(changes).join(", ");
        tracing::info!(changed, "reloaded the settings");
        Ok(())
    }

    /// Puts a refusal in the audit trail and in the log.
    async fn announce(&self, refusal: &Refusal) {
        if let Refusal::Mistakes(mistakes) = refusal
            && let Err(error) = self.store.record_refused_reload(mistakes).await
        {
            tracing::error!("cannot record a refused reload: {error}");
        }
        for line in refusal.to_string().lines() {
            tracing::error!("{line}");
        }
        tracing::error!("the last good settings stay in force");
    }
}

/// Warns of each `[[intake]]` rule whose design is not saved. That refuses no settings, because
/// only a running server can save one.
pub(super) async fn warn_of_unknown_designs(store: &Store) {
    match store.design_owners_and_names().await {
        Ok(saved) => {
            for finding in store.config().unknown_designs(&saved) {
                tracing::warn!("{}", finding.message);
            }
        }
        Err(error) => tracing::warn!("cannot look up the designs of [[intake]]: {error}"),
    }
}

/// Replaces a file, so that whoever waits for it never reads a part.
fn write_whole(path: &Path, text: &str) -> io::Result<()> {
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(text.as_bytes())?;
    file.persist(path)?;
    Ok(())
}
