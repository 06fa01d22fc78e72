//! Reads the entries of trees from the output of `git diff-tree` and `git ls-tree`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::repo::error::Error;
use crate::repo::git::{Oid, records, split_at_tab};
use crate::repo::trees::{GITLINK, TreeEntry};

/// A path at which two trees differ.
#[derive(Debug, Clone)]
pub(crate) struct Difference {
    pub(crate) path: PathBuf,
    pub(in crate::repo) old: Option<TreeEntry>,
    pub(in crate::repo) new: Option<TreeEntry>,
}

impl Difference {
    /// Reads the output of `git diff-tree -r -z`.
    pub(super) fn parse_all(printed: &[u8]) -> Result<Vec<Self>, Error> {
        let mut differences = Vec::new();
        let mut records = records(printed);
        while let (Some(about), Some(path)) = (records.next(), records.next()) {
            differences.push(Self::parse(about, path)?);
        }
        Ok(differences)
    }

    /// `about` is `:OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS`.
    fn parse(about: &[u8], path: &[u8]) -> Result<Self, Error> {
        let about = String::from_utf8_lossy(about);
        let fields: Vec<_> = about.trim_start_matches(':').split(' ').collect();
        let [old_mode, new_mode, old_id, new_id, _status] = fields[..] else {
            return Err(Error::UnexpectedDiffLine(about.to_string()));
        };
        Ok(Self {
            path: OsStr::from_bytes(path).into(),
            old: entry(old_mode, old_id)?,
            new: entry(new_mode, new_id)?,
        })
    }

    /// Returns the content of the file or link that the first tree has.
    pub(in crate::repo) fn old_blob(&self) -> Option<&Oid> {
        self.old.as_ref().and_then(blob_of)
    }

    /// Returns the content of the file or link that the second tree has.
    pub(in crate::repo) fn new_blob(&self) -> Option<&Oid> {
        self.new.as_ref().and_then(blob_of)
    }

    /// Returns whether either tree has a submodule here.
    pub(in crate::repo) fn has_submodule(&self) -> bool {
        let mut versions = self.old.iter().chain(&self.new);
        versions.any(|version| version.mode == GITLINK)
    }
}

/// Returns the content of an entry. A submodule's names a commit of another repository, and has none here.
pub(super) fn blob_of(entry: &TreeEntry) -> Option<&Oid> {
    (entry.mode != GITLINK).then_some(&entry.oid)
}

/// Returns the entries in the output of `git ls-tree -r -z`.
pub(in crate::repo) fn listed(listing: &[u8]) -> impl Iterator<Item = (PathBuf, TreeEntry)> {
    records(listing).filter_map(|record| {
        let (fields, path) = split_at_tab(record)?;
        let mut fields = fields.split(' ');
        let mode = fields.next()?;
        let _kind = fields.next()?;
        let id = fields.next()?;
        Some((path.to_owned(), entry(mode, id).ok()??))
    })
}

/// Returns `None` for the mode 0, by which git says that there is no entry.
fn entry(mode: &str, id: &str) -> Result<Option<TreeEntry>, Error> {
    match u32::from_str_radix(mode, 8) {
        Ok(0) | Err(_) => Ok(None),
        Ok(mode) => {
            let oid = Oid::parse(id)?;
            Ok(Some(TreeEntry { mode, oid }))
        }
    }
}
