//! Writes and reads the files from which another process can finish an attempt. Each is replaced whole.

use std::io::{self, Write};
use std::path::Path;

use connect_policy::Id;
use connect_protocol::Receipt;
use fs_err::{self as fs, File};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use tokio::task::block_in_place;
use walkdir::WalkDir;

use super::folder::Journal;
use super::layout::{ATTEMPTS, CLAIM, DRAFT, RECEIPT, RECEIPTS, TALLY};
use super::tally::Tally;

/// The content of `claim.json`. It is one file, so that no result is owed without a receipt to finish.
#[derive(Serialize, Deserialize)]
struct ClaimFile<Claim, Blank> {
    claim: Claim,
    /// The receipt as it is before anything has happened.
    blank: Blank,
}

impl Journal {
    /// Records who is owed the result. From here on, records are on the disk before they count.
    pub(crate) fn save_claim(&mut self, claim: &impl Serialize, blank: &Receipt) -> io::Result<()> {
        self.is_owed = true;
        self.write_json(&self.folder().join(CLAIM), &ClaimFile { claim, blank })?;
        self.sync_if_owed(&self.state_dir.join(ATTEMPTS))
    }

    /// Reads what [`Self::save_claim`] recorded.
    pub(crate) fn claim<T: DeserializeOwned>(&self) -> Option<T> {
        let file: ClaimFile<T, IgnoredAny> = read_json(&self.folder().join(CLAIM))?;
        Some(file.claim)
    }

    /// Records the receipt so far. A draft that names a commit says that its push may have begun.
    pub(crate) fn save_draft(&self, draft: &Receipt) -> io::Result<()> {
        if draft.result.commit.is_some() {
            self.sync_output()?;
        }
        self.write_json(&self.folder().join(DRAFT), draft)
    }

    /// Reads the receipt so far.
    pub(crate) fn draft(&self) -> Option<Receipt> {
        read_draft(self.folder())
    }

    /// Records the end of the attempt, and keeps a copy of the receipt on the machine.
    pub(crate) fn finish(&self, receipt: &Receipt) -> io::Result<()> {
        self.sync_output()?;
        // The receipt is needed for the delivery, so it is written even if the copy fails.
        let json = receipt.to_file();
        let copied = self.keep_copy(&json);
        self.write(&self.folder().join(RECEIPT), &json)?;
        // There may be no draft, and one that stays is ignored beside a receipt.
        let _ = fs::remove_file(self.folder().join(DRAFT));
        copied
    }

    /// Reads the receipt, which exists once the attempt has finished.
    pub(crate) fn receipt(&self) -> Option<Receipt> {
        read_receipt(self.folder())
    }

    /// Reads the number of the last message that the agent was given while it ran.
    pub(crate) fn last_message(&self) -> Option<u32> {
        let entries = fs::read(self.folder().join(TALLY)).ok()?;
        Tally::replay(&entries).last_message
    }

    /// Whether the machine keeps the receipt of an attempt with this id.
    pub(crate) fn has_kept_receipt(state_dir: &Path, id: &Id) -> bool {
        state_dir.join(RECEIPTS).join(copy_name(id)).exists()
    }

    fn keep_copy(&self, receipt: &[u8]) -> io::Result<()> {
        let copy = self.kept_folder(RECEIPTS)?.join(copy_name(self.id()));
        self.write(&copy, receipt)
    }

    fn write_json(&self, path: &Path, value: &impl Serialize) -> io::Result<()> {
        self.write(path, &serde_json::to_vec(value)?)
    }

    /// Replaces a file atomically.
    fn write(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        let mut file = NamedTempFile::new_in(self.folder())?;
        file.write_all(content)?;
        self.sync_if_owed(file.path())?;
        file.persist(path)?;
        self.sync_if_owed(path.parent().expect("a record lies in a folder"))
    }

    /// Waits until all that a result refers to is on the disk, if the result is owed.
    fn sync_output(&self) -> io::Result<()> {
        if !self.is_owed {
            return Ok(());
        }
        block_in_place(|| {
            for entry in WalkDir::new(self.artefacts()).into_iter().flatten() {
                sync(entry.path())?;
            }
            sync(&self.log())?;
            sync(&self.folder().join(TALLY))
        })
    }

    fn sync_if_owed(&self, path: &Path) -> io::Result<()> {
        if !self.is_owed {
            return Ok(());
        }
        block_in_place(|| sync(path))
    }
}

/// Reads the receipt in a journal's folder.
pub(super) fn read_receipt(folder: &Path) -> Option<Receipt> {
    read_json(&folder.join(RECEIPT))
}

/// Reads the machine's copy of an attempt's receipt.
pub(super) fn read_kept_receipt(state_dir: &Path, id: &Id) -> Option<Receipt> {
    read_json(&state_dir.join(RECEIPTS).join(copy_name(id)))
}

/// Reads the draft in a journal's folder, or else the blank receipt that came with its claim.
pub(super) fn read_draft(folder: &Path) -> Option<Receipt> {
    if let Some(draft) = read_json(&folder.join(DRAFT)) {
        return Some(draft);
    }
    let file: ClaimFile<IgnoredAny, Receipt> = read_json(&folder.join(CLAIM))?;
    Some(file.blank)
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let json = fs::read(path).ok()?;
    serde_json::from_slice(&json).ok()
}

fn copy_name(id: &Id) -> String {
    format!("{id}.json")
}

fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
