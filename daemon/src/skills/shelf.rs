//! Reads folders and files in the same way from a commit and from this machine's disk.

use std::io::{ErrorKind, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use fs_err as fs;

use super::error::SkillsError;
use crate::repo::{Browser, Node};

/// A place that holds skills.
pub(super) trait Shelf {
    /// Reads what `path` leads to, if that is a folder or a regular file. Of a file it reads at most `most_bytes`.
    fn read(&mut self, path: &Path, most_bytes: u64) -> Result<Option<Node>, SkillsError>;
}

impl Shelf for Browser {
    fn read(&mut self, path: &Path, most_bytes: u64) -> Result<Option<Node>, SkillsError> {
        Ok(Browser::read(self, path, most_bytes)?)
    }
}

/// This machine's files.
///
/// The policy's folder may be a clone of someone else's skills. So a link is followed only to a place inside that
/// folder, or a skill could bring any of the daemon's files into a sandbox.
pub(super) struct Disk {
    root: PathBuf,
}

impl Disk {
    /// Opens the files inside `folder`.
    pub(super) fn inside(folder: &Path) -> Result<Self, SkillsError> {
        fs::read_dir(folder)?;
        let root = fs::canonicalize(folder)?;
        Ok(Self { root })
    }
}

impl Shelf for Disk {
    fn read(&mut self, path: &Path, most_bytes: u64) -> Result<Option<Node>, SkillsError> {
        let path = match fs::canonicalize(path) {
            Ok(path) if path.starts_with(&self.root) => path,
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(error.into()),
            Ok(_) | Err(_) => return Ok(None),
        };
        let metadata = fs::metadata(&path)?;
        if metadata.is_dir() {
            let names = fs::read_dir(path)?.map(|entry| entry.map(|it| it.file_name()));
            return Ok(Some(Node::Folder(names.collect::<Result<_, _>>()?)));
        }
        if !metadata.is_file() {
            return Ok(None);
        }
        let mut content = Vec::new();
        fs::File::open(path)?
            .take(most_bytes)
            .read_to_end(&mut content)?;
        Ok(Some(Node::File {
            content,
            is_program: metadata.permissions().mode() & 0o100 != 0,
        }))
    }
}
