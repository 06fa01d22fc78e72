//! Makes an attempt's attestation, and keeps a copy on the machine for `keep_for`.
//!
//! The copy is written without waiting for the disk. If a power cut loses it before its delivery, the
//! receipt is signed again.

use std::io;
use std::path::{Path, PathBuf};

use connect_protocol::Receipt;
use connect_protocol::bundle::Bundle;

use super::envelope::seal;
use super::key::{KeyError, SigningKey};
use super::statement::Statement;
use crate::journal::layout::ATTESTATIONS;
use crate::store::folder;

/// Signs the statement of a finished attempt, and keeps it. `None` if the attempt has neither pushed
/// nor checked a commit.
pub fn attest(state_dir: &Path, receipt: &Receipt) -> Result<Option<Bundle>, KeyError> {
    let Some(statement) = Statement::of(receipt) else {
        return Ok(None);
    };
    let bundle = seal(&statement, &SigningKey::open(state_dir)?)?;
    // A full disk must not keep it from `--out` or the orchestrator.
    if let Err(error) = keep(state_dir, receipt, &bundle) {
        tracing::warn!("cannot keep a copy of the attestation: {error}");
    }
    Ok(Some(bundle))
}

/// Returns the attestation of a finished attempt, if it has one: the machine's copy, or else a new one.
pub fn kept_or_new(state_dir: &Path, receipt: &Receipt) -> Option<Bundle> {
    receipt.git_commit.as_ref()?;
    let kept = fs_err::read(path_of(state_dir, receipt)).unwrap_or_default();
    if let Ok(bundle) = serde_json::from_slice(&kept) {
        return Some(bundle);
    }
    attest(state_dir, receipt).unwrap_or_else(|error| {
        tracing::error!("the attempt has no attestation: {error}");
        None
    })
}

/// Returns the folder of the machine's copies.
pub(crate) fn kept_folder(state_dir: &Path) -> PathBuf {
    state_dir.join(ATTESTATIONS)
}

fn keep(state_dir: &Path, receipt: &Receipt, bundle: &Bundle) -> io::Result<()> {
    folder::create_private(&kept_folder(state_dir))?;
    fs_err::write(path_of(state_dir, receipt), bundle.to_file())
}

fn path_of(state_dir: &Path, receipt: &Receipt) -> PathBuf {
    kept_folder(state_dir).join(format!("{}.json", receipt.attempt))
}
