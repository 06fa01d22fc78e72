//! Deletes what attempts left on the machine, once it is older than `keep_for`.

use std::io;
use std::path::Path;
use std::time::Duration;

use fs_err::{self as fs, DirEntry};

use super::layout::{ATTESTATIONS, RECEIPTS, RESULTS, TASKS, TRANSCRIPTS};
use crate::store::folder;

/// Deletes receipts, attestations, transcripts, results and waiting tasks that are older than `age`.
pub(crate) fn expire(state_dir: &Path, age: Duration) -> io::Result<()> {
    for name in [RECEIPTS, ATTESTATIONS, TRANSCRIPTS, RESULTS, TASKS] {
        // Each folder exists only once it has been needed.
        let Ok(entries) = fs::read_dir(state_dir.join(name)) else {
            continue;
        };
        for entry in entries {
            remove_if_older(&entry?, age)?;
        }
    }
    Ok(())
}

fn remove_if_older(entry: &DirEntry, age: Duration) -> io::Result<()> {
    let metadata = entry.metadata()?;
    // A time in the future counts as now.
    let elapsed = metadata.modified()?.elapsed().unwrap_or_default();
    if elapsed <= age {
        Ok(())
    } else if metadata.is_dir() {
        folder::remove(&entry.path())
    } else {
        fs::remove_file(entry.path())
    }
}
