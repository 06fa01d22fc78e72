//! Keeps the data folder's `admin-token` and the database in agreement when the server starts.
//!
//! The file has the secret, and the database its hash. A file with a token that the database has
//! never seen replaces the admin's token.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use tempfile::NamedTempFile;

use crate::config::read_secret;
use crate::store::Store;
use crate::token;

/// Registers the token in `admin-token`, or makes one if the file is missing.
pub(super) async fn register_or_create(data_dir: &Path, store: &Store) -> anyhow::Result<()> {
    let path = data_dir.join("admin-token");
    if !path.exists() {
        return create(&path, data_dir, store).await;
    }
    register(&path, store).await
}

/// Registers the token in a file.
pub(super) async fn register(path: &Path, store: &Store) -> anyhow::Result<()> {
    let secret = read_secret(path)?;
    let is_current = store.offer_admin_token(&secret).await?;
    if !is_current {
        tracing::warn!("{} holds a token that has been replaced", path.display());
    }
    Ok(())
}

async fn create(path: &Path, data_dir: &Path, store: &Store) -> anyhow::Result<()> {
    let secret = token::new_secret("admin");
    // A temporary file has mode 0600 from the start, and its rename shows no half-written token.
    let mut draft = NamedTempFile::new_in(data_dir)?;
    writeln!(draft, "{secret}")?;
    draft.as_file().sync_all()?;

    if store.shared {
        // A new replica has no file either, and must not lock the admin out.
        let is_first = store.first_admin_token(&secret).await?;
        if !is_first {
            tracing::info!(
                "the admin's token is in the data folder of the replica that started first"
            );
            return Ok(());
        }
    } else {
        store.offer_admin_token(&secret).await?;
    }

    draft.persist(path)?;
    File::open(data_dir)?.sync_all()?;
    tracing::info!("wrote the admin's token to {}", path.display());
    Ok(())
}
