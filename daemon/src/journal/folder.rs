//! Creates, locks and removes a journal's folder.

use std::fs::TryLockError;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use connect_policy::Id;
use fs_err::{self as fs, DirEntry, File};

use super::layout::{ARTEFACTS, ATTEMPTS, CLAIM, DRAFT, LOG, RECEIPT, REMOVAL_MARKER, RESULTS};
use crate::store::folder;

/// One attempt's folder, locked for as long as this value lives.
#[derive(Debug)]
pub struct Journal {
    id: Id,
    pub(super) state_dir: PathBuf,
    folder: PathBuf,
    /// Whether an orchestrator is owed the result. Only then do writes wait for the disk, because
    /// `connectd run` hands its result over at once.
    pub(super) is_owed: bool,
    _lock: File,
}

impl Journal {
    /// Starts a journal, and fails if the machine already has one for `id`. It waits for a file lock.
    pub fn create(state_dir: &Path, id: &Id) -> io::Result<Self> {
        let attempts = open_attempts_folder(state_dir)?;
        // So that `abandoned` never sees the new folder before its own lock is taken.
        attempts.lock_shared()?;
        fs::create_dir(attempts.path().join(id.as_str()))?;
        let Some(journal) = Self::try_open(state_dir, id.clone())? else {
            return Err(ErrorKind::AlreadyExists.into());
        };
        fs::create_dir(journal.inbox())?;
        fs::create_dir(journal.artefacts())?;
        File::create(journal.log())?;
        Ok(journal)
    }

    /// Takes over the journals that no live process holds: their attempts were cut short, or never
    /// delivered. It waits for a file lock.
    pub(crate) fn abandoned(state_dir: &Path) -> io::Result<Vec<Self>> {
        let attempts = open_attempts_folder(state_dir)?;
        attempts.lock()?;
        let mut found = Vec::new();
        for entry in fs::read_dir(attempts.path())? {
            let Some(id) = attempt_id(&entry?) else {
                continue;
            };
            match Self::try_open(state_dir, id) {
                Ok(Some(journal)) => found.push(journal),
                Ok(None) => {}
                // Its process has just removed it.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        Ok(found)
    }

    /// Returns `None` if the journal is already held.
    fn try_open(state_dir: &Path, id: Id) -> io::Result<Option<Self>> {
        let folder = state_dir.join(ATTEMPTS).join(id.as_str());
        let lock = File::open(&folder)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        Ok(Some(Self {
            id,
            state_dir: state_dir.to_owned(),
            is_owed: folder.join(CLAIM).exists(),
            folder,
            _lock: lock,
        }))
    }

    /// Returns the attempt's id.
    pub(crate) fn id(&self) -> &Id {
        &self.id
    }

    /// Whether an orchestrator is owed the result.
    pub(crate) fn is_owed(&self) -> bool {
        self.is_owed
    }

    /// Returns the state folder that it is in.
    pub(crate) fn state_dir(&self) -> &Path {
        &self.state_dir
    }

    /// Returns the journal's own folder.
    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Returns the folder that is mounted at `/inbox`. The caller fills it before the attempt runs.
    pub(crate) fn inbox(&self) -> PathBuf {
        self.folder.join("inbox")
    }

    /// Returns the log's path. The log is masked, free of terminal escapes, and only ever appended to.
    pub(crate) fn log(&self) -> PathBuf {
        self.folder.join(LOG)
    }

    /// Returns the folder that holds exactly the artefacts that the receipt lists.
    pub(crate) fn artefacts(&self) -> PathBuf {
        self.folder.join(ARTEFACTS)
    }

    /// Returns the folder that holds everything that the sandbox can write.
    pub(crate) fn scratch(&self) -> PathBuf {
        self.folder.join("scratch")
    }

    /// Returns the place for `artefacts/`, `log` and `receipt.json` when nobody else takes them.
    pub(crate) fn result_folder(&self) -> io::Result<PathBuf> {
        Ok(self.kept_folder(RESULTS)?.join(self.id.as_str()))
    }

    /// Moves what nobody took to [`Self::result_folder`], deletes the rest, and returns that folder.
    pub(crate) fn set_aside(self) -> io::Result<PathBuf> {
        let kept = self.result_folder()?;
        folder::create_private(&kept)?;
        for name in [ARTEFACTS, LOG, RECEIPT] {
            let source = self.folder.join(name);
            let target = kept.join(name);
            if source.exists() && !target.exists() {
                fs::rename(source, target)?;
            }
        }
        self.remove()?;
        Ok(kept)
    }

    /// Deletes the journal, once its contents have been delivered.
    pub(crate) fn remove(self) -> io::Result<()> {
        // The records go first, so that half a journal is never taken for one to deliver. The claim is
        // only renamed, because a receipt without it looks like the result of a killed `connectd run`.
        // Any of the three may be absent.
        let _ = fs::rename(self.folder.join(CLAIM), self.folder.join(REMOVAL_MARKER));
        let _ = fs::remove_file(self.folder.join(DRAFT));
        let _ = fs::remove_file(self.folder.join(RECEIPT));
        folder::remove(&self.folder)
    }

    /// Whether the result is no longer owed, and only the journal's removal is unfinished.
    pub(crate) fn is_half_removed(&self) -> bool {
        self.folder.join(REMOVAL_MARKER).exists()
    }

    /// Creates and returns one of the state folder's folders whose files outlast their journals.
    pub(super) fn kept_folder(&self, name: &str) -> io::Result<PathBuf> {
        let path = self.state_dir.join(name);
        folder::create_private(&path)?;
        Ok(path)
    }
}

/// Opens the folder of journals, for its lock. It is created if it is missing.
pub(super) fn open_attempts_folder(state_dir: &Path) -> io::Result<File> {
    let attempts = state_dir.join(ATTEMPTS);
    folder::create_private(&attempts)?;
    File::open(attempts)
}

/// Returns the attempt that an entry in the folder of journals is named for.
pub(super) fn attempt_id(entry: &DirEntry) -> Option<Id> {
    entry.file_name().to_str()?.parse().ok()
}
